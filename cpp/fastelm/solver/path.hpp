// The cross-validated path over widths: for each width and fold, H_test pinv(H_train) T_train, or
// the outputs of the model that minimises sum_i w_i |h_i B + c - t_i|^2 + alpha |B|^2 on the
// training rows. docs/sweep.md states the contract and outlines the routes.
#pragma once

#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

struct PathRequest {
  ConstView t;       // N x M, finite
  Indices sizes;     // ascending, and at most the columns of H
  Indices fold_ids;  // each row's fold from 0, or -1 for a row that always trains
  std::span<const double> alphas;
  std::span<const double> weights = {};  // of the rows, finite and not negative; empty for ones
  bool fit_intercept = false;            // whether c is free, or zero
};

struct Path {
  // Column (a * sizes + s) * N + i has the M outputs of row i at alphas[a] and sizes[s], or NaN if
  // the row is never held out.
  Matrix outputs;
  std::vector<Step> trace;
};

// H (N x L) must be finite.
Path cv_path(Team& team, Hidden h, const PathRequest& request);

// About the most bytes that cv_path holds at once, H and the outputs included. A double cannot
// overflow, however large the request.
double path_bytes(double rows, double widest, double n_sizes, double targets, double n_alphas);

}  // namespace fastelm::solver
