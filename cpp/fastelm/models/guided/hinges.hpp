// Rounds of softplus neurons, each drawn along the directions that mattered in the round before.
//
// The mean outer product G of a fitted model's gradients with respect to its input says which
// features, and which combinations of them, it depends on. This is the idea of recursive feature
// machines. No weight follows a gradient: G only shapes the distribution that they are drawn from.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct Hinges {
  Member member;                // the mean of the later rounds
  std::vector<Matrix> metrics;  // for each split, the mean G of those rounds, with trace 1
};

Hinges fit_hinges(const Data& data, Random random);
Footprint hinges_footprint(const Shape& shape);

}  // namespace fastelm::guided
