// The whole model as one split's guiding rows alone give it. To it the held-out rows are new, so
// importances and intervals are measured on them.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct Trial {
  const Split& split;
  Model model;  // in the user's terms, like the finished one
  // n_outputs x n_held_out: the model's outputs, and the numeric targets, of which classes have
  // none.
  Matrix outputs, targets;

  std::span<const Row> held_out() const { return std::span(split.rows).subspan(split.n_guides); }
};

}  // namespace fastelm::guided
