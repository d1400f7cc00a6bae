// The weighted sum of the members that does best on the held-out rows.
//
//   output = intercept + sum_m factor_m o_m,   factor_m >= 0
//
// For classes the sum is a logit and the loss is the log loss, so the blend also calibrates. For
// numbers the loss is taken through the response.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct Blend {
  std::vector<double> factors;
  std::vector<double> shares;  // the factors of the members once each is calibrated by itself
  std::vector<double> intercept;
};

Blend blend(const Data& data, std::span<const Member> members);

// For `count` of the held-out rows from `first` on, before any response.
Matrix blended_outputs(const Blend& blended, std::span<const Member> members, Index first,
                       Index count);

// The members' held-out outputs are counted here.
Footprint blend_footprint(const Shape& shape, double n_members);

}  // namespace fastelm::guided
