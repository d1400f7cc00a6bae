// Wild cells: slips of the hand and codes for "missing", which lie far from the rest of a column.
//
// The outermost cells on one side of a column are wild if all of this holds:
//
//   - A void parts them from the other cells, the tame ones, of over kVoidRanges times their range.
//   - They are few, or else a somewhat larger number that hold one value, as a code does.
//   - The tail of the tame cells does not lead one to expect such a void. With d the distance from
//     the median, the steps of log d between the outermost cells of a heavy tail are about
//     exponential, and Hill's estimator (1975) gives their mean. So incomes and claims stay tame.
//
// The answer depends on neither the order of the rows nor the unit and origin of the column.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

inline constexpr double kVoidRanges = 5;
// Fewer rows than this say too little of a column's range to call any value wild.
inline constexpr Index kLeastRowsForWild = 10;

// The most of a column's rows that may be wild on one side. Two rows always may.
struct WildShares {
  double scattered;
  double one_value;
};

struct WildColumn {
  Index column;
  double low, high, median;  // of the tame cells
  Index n_below, n_above;    // the wild ones
};

// The columns that have wild cells, among the rows of positive weight (all, if there are no
// `weights`). `minimum` and `maximum` are each column's over those rows.
std::vector<WildColumn> wild_columns(Team& team, const UserMatrix& x,
                                     std::span<const double> weights,
                                     std::span<const double> minimum,
                                     std::span<const double> maximum, WildShares shares);

}  // namespace fastelm
