// Between the passes, one fold's models at every width; in the second pass, their outputs.
//
// A Gram matrix G is known only up to its rounding dG, which moves the weights by G^-1 dG beta. How
// much that matters depends on the held-out rows. So each model gets a few more columns of weights,
// which are that move for a random dG of the right size. The second pass turns them into errors in
// the outputs, and the caller keeps a fold's scores only if those are within the contract.
#pragma once

#include <optional>

#include "fastelm/solver/streamed/sums.hpp"

namespace fastelm::solver::streamed {

struct ModelRequest {
  Indices widths;  // ascending; the last is all the neurons
  double alpha;
  Index n_training_rows;
};

// For each width, a run of M columns of output weights and then the simulated errors.
struct Models {
  Matrix weights;     // with zeros past each width
  Matrix intercepts;  // a single row
  Matrix allowed;     // for each width, the largest simulated error over the largest output
};

// `parts` are as for Training. Nothing if this form of the sums is plainly too inaccurate, which a
// triangle never is. Cost: L^3 / 3 for a Gram matrix.
std::optional<Models> solve_models(Team& team, const Frame& frame,
                                   std::span<const ConstPacked> parts, const ModelRequest& request);

struct ModelView {
  ConstView weights, intercepts;
};

struct Outputs {
  Matrix values;  // M x (rows x widths x models), the rows changing fastest
  Matrix sizes;   // 2 x (widths x models): the largest output and the largest simulated error
};

// H is made once for all the models, a few rows at a time.
Outputs model_outputs(Team& team, const MappedRows& mapped, Indices rows, Indices widths,
                      std::span<const ModelView> models);

}  // namespace fastelm::solver::streamed
