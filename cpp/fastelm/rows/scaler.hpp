// The scalings of X, and how they are learnt from weighted rows.
#pragma once

#include "fastelm/features/feature_map.hpp"
#include "fastelm/rows/statistics.hpp"

namespace fastelm {

enum class Scale {
  kNone,
  kStandard,  // by the mean and the standard deviation
  kMinMax,    // onto [0, 1]
  kRobust,    // by the median and the interquartile range, with soft tails
  kL2,        // each row to unit length
};

// It owns the arrays that a feature map's `Scaling` borrows.
struct Scaler {
  Scale scale;
  std::vector<double> offset, spread;

  // One that learns nothing from the rows.
  static Scaler fixed(Index n_columns, Scale scale = Scale::kNone);

  // Constant columns map to zero. `indicators`, if given, marks the 0/1 columns of categories. For
  // kRobust the statistics must hold the medians and ranges in place of the means and deviations.
  static Scaler of_statistics(const ColumnStatistics& statistics, Scale scale,
                              std::span<const bool> indicators = {});

  static Scaler fit(Team& team, const UserMatrix& x, std::span<const double> weights, Scale scale,
                    std::span<const bool> indicators = {});

  Scaling scaling() const { return {offset, spread, scale == Scale::kL2, scale == Scale::kRobust}; }
};

// Whether the scaling depends on the rows, and so takes away the units of their columns.
constexpr bool is_learnt(Scale scale) { return scale != Scale::kNone && scale != Scale::kL2; }

}  // namespace fastelm
