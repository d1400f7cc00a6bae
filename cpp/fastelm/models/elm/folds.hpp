// The held-out outputs of many folds, from the fit to all their rows.
//
// Leaving a fold out changes the penalised Gram matrix A by the fold's own rows Z, so the fit to
// the other rows follows from the whole. With m rows in a fold, N in all and L neurons:
//
//   few rows     the fold's errors are (P_FF)^-1 (P T)_F, for P = (H H' + alpha I)^-1     N^2 L
//   small folds  they are (I - Z A^-1 Z')^-1 times its residuals (Woodbury's identity)    N L^2
//   large folds  A - Z'Z is factored afresh                                         N L^2 + L^3
//   each
#pragma once

#include "fastelm/solver/penalties/ridge.hpp"

namespace fastelm::elm {

// A partition of the examples' rows, fold after fold.
struct Folds {
  Indices rows, sizes;
};

// A model of the first `penalties.size()` neurons, with a penalty for each.
struct WholeFit {
  std::vector<double> penalties;
  solver::Solution solution;  // from all the rows
};

// For each model, the outputs (M x rows) of every row under the fit that leaves its fold out.
// Returns nothing if a penalty is too small for these formulas to be accurate.
std::optional<std::vector<Matrix>> fold_outputs(Team& team, const Examples& examples,
                                                const Evidence& evidence, const Folds& folds,
                                                std::span<const WholeFit> models,
                                                bool fit_intercept);

}  // namespace fastelm::elm
