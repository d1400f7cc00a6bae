// The weighted sum of the members that does best on the held-out rows.
//
//   output = intercept + sum_m factor_m o_m,   factor_m >= 0
//
// For classes the sum is a logit and the loss is the log loss, so the blend also calibrates.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct Blend {
  std::vector<double> factors;
  std::vector<double> shares;  // the factors of the members once each is calibrated by itself
  std::vector<double> intercept;
  Matrix residuals;  // targets less outputs, n_outputs x n_held_out, for numeric targets
};

Blend blend(const Data& data, std::span<const Member> members);

// The members' held-out outputs are counted here.
Footprint blend_footprint(const Shape& shape, double n_members);

}  // namespace fastelm::guided
