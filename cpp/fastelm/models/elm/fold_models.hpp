// The held-out outputs of a list of models, put to the solver in few requests.
//
// A request has one scaling of the neurons, and gives every pair of its widths and penalties. So
// models share one if their penalties are of one group (penalty.hpp), and few pairs go to waste.
#pragma once

#include "fastelm/evidence/row_source.hpp"
#include "fastelm/models/elm/penalty.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::elm {

struct FoldModel {
  Index width;
  double alpha, expected_dropout;
};

struct FoldedRows {
  const RowSource& source;
  Indices rows, fold_ids;  // a fold from 0 for each of the rows; none is empty
};

// For each model, the outputs (M x rows) of every row under the fit that leaves its fold out.
// `squares` holds sum_i w_i h_ij^2 for each neuron j.
std::vector<Matrix> fold_outputs(Team& team, const FoldedRows& folded,
                                 std::span<const FoldModel> models, std::span<const double> squares,
                                 bool fit_intercept, solver::Trace& trace);

}  // namespace fastelm::elm
