// Columns of like and bounded spread, whatever their units, tails and outliers.
#pragma once

#include "fastelm/features/warp.hpp"
#include "fastelm/models/guided/footprint.hpp"
#include "fastelm/models/guided/rows.hpp"
#include "fastelm/rows/ranks.hpp"

namespace fastelm::guided {

// Two warps over the same knots, which lie at quantiles of a column's distinct values.
//
//   straight   proportional to the value, except that a wide empty gap is narrowed
//   squashed   linear near the median and logarithmic in the tails
//
// Both have mean 0 and about unit variance. A column of two values is centred but not standardised,
// or else a rare category would be the loudest feature.
struct Columns {
  // Among the inputs. Those that never vary are left out, unless none varies.
  std::vector<Index> sources;
  std::vector<Index> starts;  // where the sources of each origin begin, and the last ones end
  Matrix knots, straight, squashed;

  Index count() const { return std::ssize(sources); }
  bool is_indicator(Index j) const { return knots(1, j) == knots(knots.rows - 1, j); }
  Columns copy() const {
    return {sources, starts, copy_of(knots), copy_of(straight), copy_of(squashed)};
  }
  Warp warp(ConstView levels) const { return {sources, knots, levels}; }
};

struct Range {
  double low = std::numeric_limits<double>::infinity(), high = -low;
  Index n_nonzero = 0;

  // Whether it is more than rounding, and not too small to divide by.
  bool varies() const {
    return high - low >
           std::max(kDoubleRounding * std::abs(low), std::numeric_limits<double>::min());
  }
};

// Of each input, over the given rows.
std::vector<Range> column_ranges(const WidenedTable& table, std::span<const Row> rows);

// `guides` are the rows whose targets may be used to choose among too many columns. Without any,
// the columns with the fewest zeros are kept.
Columns learn_columns(Team& team, const WidenedTable& table, std::span<const Row> rows,
                      std::span<const Row> guides, Random random);

// With further inputs after the table's, whose values for the rows are the columns of `more`.
Columns widened(const Columns& columns, const WidenedTable& table, ConstFloats more, Random random);

// The warp's outputs, with a column for each row, and through `round` if that is given.
FloatMatrix warped_rows(Team& team, const WidenedTable& table, std::span<const Row> rows,
                        const Warp& warp, double (*round)(double) = nullptr, ConstFloats more = {});

// Of each split's columns, and its rows through one of their warps.
Footprint columns_footprint(const Shape& shape);

}  // namespace fastelm::guided
