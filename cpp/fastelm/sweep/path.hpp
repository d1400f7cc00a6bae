// The cross-validated path over widths: for each width and fold, H_test pinv(H_train) T_train, or
// the ridge fit's outputs. docs/sweep.md states the contract and outlines the routes.
#pragma once

#include "fastelm/sweep/trace.hpp"

namespace fastelm::sweep {

struct PathRequest {
  ConstView t;       // N x M, finite
  Indices sizes;     // ascending, and at most the columns of H
  Indices fold_ids;  // each row's fold from 0, or -1 for a row that always trains
  double alpha = 0;
};

struct Path {
  // Column s * N + i has the M outputs of row i at sizes[s], or NaN if the row is never held out.
  Matrix outputs;
  std::vector<Step> trace;
};

// H (N x L) must be finite.
Path cv_path(Team& team, Hidden h, const PathRequest& request);

// About the most bytes that cv_path holds at once, H and the outputs included. A double cannot
// overflow, however large the request.
double path_bytes(double rows, double widest, double n_sizes, double targets);

}  // namespace fastelm::sweep
