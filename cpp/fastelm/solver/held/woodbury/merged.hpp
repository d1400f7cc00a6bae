// The problem in terms of distinct rows. A model that can fit them all exactly gives each the mean
// target of its copies.
#pragma once

#include "fastelm/solver/held/distinct_rows.hpp"
#include "fastelm/solver/problem.hpp"

namespace fastelm::solver {

// A distinct row that has a copy outside the fold still trains, on the mean target of those copies,
// so its held-out error is known beforehand.
struct MergedFold {
  std::vector<Index> groups;  // its distinct rows; those with no copy outside come first
  Index unknown = 0;          // how many have no copy outside
  Matrix known_errors;        // the errors of the others
  std::vector<Index> places;  // each row's place in `groups`; -1 for a row of zeros
};

struct Merged {
  Merged(const Problem& original, DistinctRows distinct);

  const Problem& problem;
  std::vector<Index> rows;   // of H, one for each distinct row
  std::vector<Index> group;  // each row's place in `rows`; -1 for a zero row
  Matrix targets;            // the mean over the copies of each distinct row
  std::vector<MergedFold> folds;

  Matrix columns(Team& team, Index first, Index end) const {
    return gather_rows(team, problem.h.columns(first, end - first), rows);
  }
};

}  // namespace fastelm::solver
