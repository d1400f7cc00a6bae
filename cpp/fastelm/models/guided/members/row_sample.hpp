// A sample of the rows that tell most about a quadratic model of the loss.
//
// A row with residual g and curvature h is taken with a chance p in proportion to |g| + c h, up to
// 1, and then counts 1 / p times. Every sum over the sample is thus unbiased, and varies far less
// than over as many rows taken evenly, since those that are already fitted well add little to it.
#pragma once

#include "fastelm/models/guided/random.hpp"

namespace fastelm::guided {

// Minus the first derivative of each row's loss, and the second.
struct Derivatives {
  const float *residuals, *curvatures;
  Index n_rows;
};

struct RowSample {
  std::vector<std::int32_t> rows;
  std::vector<float> residuals, curvatures;  // divided by the rows' chances

  Index count() const { return std::ssize(rows); }
  void resize(Index n) {
    rows.resize(n);
    residuals.resize(n);
    curvatures.resize(n);
  }
};

struct Chances {
  float per_residual, per_curvature;

  // From 1 on, the row is sure to be taken.
  float of(float residual, float curvature) const {
    return std::abs(residual) * per_residual + curvature * per_curvature;
  }
};

// The chances that add up to `count`, if none exceeded 1.
Chances chances_for(const Derivatives& all, double count);

RowSample sample_rows(const Derivatives& all, Chances chances, Random& random);

}  // namespace fastelm::guided
