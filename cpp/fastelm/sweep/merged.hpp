// The problem in terms of distinct rows, for models that interpolate them.
#pragma once

#include "fastelm/sweep/distinct_rows.hpp"
#include "fastelm/sweep/problem.hpp"

namespace fastelm::sweep {

// A fold in terms of distinct rows. One with a copy outside the fold still trains, on the mean
// target of those copies, so its error is known beforehand.
struct MergedFold {
  std::vector<Index> groups;  // those held out entirely come first
  Index unknown = 0;          // how many they are
  Matrix known_errors;        // of the others
  std::vector<Index> places;  // in `groups`, of each row of the fold; -1 for a zero row
};

// The problem on distinct rows, whose targets are the means of their copies'.
struct Merged {
  Merged(const Problem& original, DistinctRows distinct);

  const Problem& problem;
  std::vector<Index> rows;   // of H, one for each distinct row
  std::vector<Index> group;  // each row's place in `rows`; -1 for a zero row
  Matrix targets;
  std::vector<MergedFold> folds;

  Matrix columns(Team& team, Index first, Index end) const {
    return gather_rows(team, problem.h.columns(first, end - first), rows);
  }
};

}  // namespace fastelm::sweep
