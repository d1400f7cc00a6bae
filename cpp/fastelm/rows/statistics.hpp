// What a scaling needs to know of each column of X. Blocks of rows may be summarised apart.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

// A weight of 2 counts as a repeated row, and 0 as an absent one.
struct ColumnStatistics {
  std::vector<double> mean, deviation, minimum, maximum;
  std::vector<double> nonzero;  // the share of the weight that is not on zeros
  double weight = 0;            // of all the rows

  Index n_columns() const { return std::ssize(mean); }
};

ColumnStatistics column_statistics(Team& team, const UserMatrix& features,
                                   std::span<const double> weights);

// Of both sets of rows. The variance is the mean of theirs plus the variance of their means.
ColumnStatistics merged(ColumnStatistics a, const ColumnStatistics& b);

// Of the rows that are not in `part`, to the few digits that subtracting leaves. The minima and
// maxima stay those of the whole.
ColumnStatistics without(ColumnStatistics whole, const ColumnStatistics& part);

// The core's matrices often hold an observation in each column. This reads one as rows of an X.
inline UserMatrix columns_as_rows(ConstView a) {
  return {a.cols, a.rows, a.data, nullptr, a.stride, 1};
}

}  // namespace fastelm
