// Between the passes: one fold's models at every width, from one factor.
//
// A Gram matrix G is known only up to its rounding dG, which moves the weights by G^-1 dG beta. How
// much that matters depends on the held-out rows. So the models come with a few more columns of
// weights, which are that move for a random dG of the right size. The last pass turns them into
// errors in the outputs, and the route keeps the models only if those are within the contract.
#pragma once

#include <optional>

#include "fastelm/solver/streamed/training.hpp"

namespace fastelm::solver {

struct ModelRequest {
  Indices widths;  // ascending; the last is all the neurons
  double alpha;
  Index n_training_rows;
};

// A width is accurate if `error_size` times the largest simulated error at the `error_place`-th
// width of errors is at most `allowed` times its own largest output.
struct AccuracyCheck {
  Index error_place;
  double error_size, allowed;
};

struct CheckedModels {
  NestedModels fitted, errors;
  std::vector<AccuracyCheck> checks;  // for each width; none for a triangle, which is accurate
};

// `storage` is as for Training, at the widest width. Nothing if a Gram matrix is plainly too
// inaccurate. Cost: L^3 / 3 for a Gram matrix.
std::optional<CheckedModels> solve_models(Team& team, const Frame& frame, const Summary& training,
                                          View storage, const ModelRequest& request);

// `largest` is what Blocks::hold_out found for one FoldModels.
bool passes(std::span<const AccuracyCheck> checks, std::span<const double> largest);

}  // namespace fastelm::solver
