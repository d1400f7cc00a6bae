// Which members are fitted to the splits, and how large they grow.
#pragma once

#include "fastelm/models/guided/members/blend.hpp"

namespace fastelm::guided {

struct Ensemble {
  std::vector<Member> members;
  Blend blend;
};

// `reserve` is told of each growth that `ensemble_footprint` leaves out.
Ensemble fit_ensemble(const Data& data, const Shape& shape,
                      const std::function<void(double bytes)>& reserve, Random random);
Footprint ensemble_footprint(const Shape& shape);

}  // namespace fastelm::guided
