// Finds the repeated rows of H. They make HH' singular at every width, while the distinct rows
// alone can be independent.
#pragma once

#include "fastelm/solver/problem.hpp"

namespace fastelm::solver {

struct DistinctRows {
  std::vector<Index> rows;   // one row of H for each group, in order of first appearance
  std::vector<Index> group;  // of each row of H; -1 for a row of zeros, which no fit depends on
};

// Groups the rows that agree to rounding at every width from `narrowest` up.
DistinctRows merge_repeated_rows(Team& team, ConstView h, Index narrowest);

// Each row as a group of its own.
inline DistinctRows every_row(Index count) { return {first_indices(count), first_indices(count)}; }

}  // namespace fastelm::solver
