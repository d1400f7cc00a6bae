// Quantiles of values that may each stand for several observations.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm {

struct Counted {
  double value;
  double count = 1;  // at least 1, and not necessarily whole
};

// The value that has `share` of the observations below it, interpolated between neighbours as in
// NumPy's `quantile`. It reorders the values, of which there must be some. Cost: linear.
double quantile(std::span<Counted> values, double share);

inline double median(std::span<Counted> values) { return quantile(values, 0.5); }

}  // namespace fastelm
