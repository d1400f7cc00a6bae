// An incremental ELM of box neurons, which find thresholds and the rules that combine them.
//
// Each round draws a few nests, and solves their readout as one ridge-penalised Newton step of the
// loss, given the rounds before. For classes the loss is the log loss, so the outputs are logits.
// A share of the step is taken. The rounds stop when the held-out rows no longer gain.
#pragma once

#include "fastelm/models/guided/member.hpp"
#include "fastelm/models/guided/members/nests.hpp"

namespace fastelm::guided {

struct Boxes {
  Member member;
  std::vector<std::vector<Wall>> walls;  // of each split
};

Boxes fit_boxes(const Data& data, Random random);

// Without the walls and their terms, since only the fit finds how many rounds are worth keeping.
Footprint boxes_footprint(const Shape& shape);
// Of finishing the member with this many walls in each split.
Footprint box_terms_footprint(const Shape& shape, double n_walls);

}  // namespace fastelm::guided
