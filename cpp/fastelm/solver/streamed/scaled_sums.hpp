// One fold's models under expected dropout (dropout.hpp). Its sums hold each neuron's square, and
// scaling the neurons only scales the sums, so every rate and penalty shares one pass over the
// rows.
#pragma once

#include "fastelm/solver/streamed/models.hpp"

namespace fastelm::solver {

// As solve_models, for sums that are not whitened. Nothing also if a Gram matrix has lost a
// neuron's square to rounding. Throws HiddenOverflow if a square overflows.
std::optional<CheckedModels> solve_scaled_sums(Team& team, const Frame& frame,
                                               const Summary& training, View storage,
                                               ModelRequest request, double rate);

}  // namespace fastelm::solver
