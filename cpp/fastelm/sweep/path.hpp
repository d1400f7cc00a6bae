// The cross-validated path over widths: for each width and fold, H_test pinv(H_train) T_train, or
// the ridge fit's outputs. docs/sweep.md states the contract and outlines the routes.
#pragma once

#include "fastelm/runtime/team.hpp"

namespace fastelm {

// H (N x L) and T (N x M) must be finite, and `sizes` ascending and at most L. `fold_ids` gives
// each row's fold from 0, or -1 for a row that always trains. Column s * N + i of `out` (M rows)
// gets the outputs of row i at sizes[s], or NaN if the row is never held out.
//
// A caller that is done with H passes its memory as `spare`, which saves a copy.
void cv_path(Team& team, ConstView h, ConstView t, Indices sizes, Indices fold_ids, double alpha,
             View out, double* spare = nullptr);

}  // namespace fastelm
