// Held-out outputs of every width and penalty of one hidden layer.
//
// Narrower layers are prefixes of the widest, so H and its moments are computed once: their
// leading blocks serve each width. Within a width, penalties share decompositions (penalty.hpp).
#pragma once

#include "fastelm/models/elm/fit.hpp"

namespace fastelm::elm {

struct Trial {
  std::vector<double> alphas;  // one for all the outputs, or one for each
  Link link;
  Matrix outputs;  // M x held-out rows
};

struct Trials {
  std::vector<Trial> trials;  // by width, then by penalty
  // Unless the caller gave the held-out rows: which they are, and the weight of each one's score.
  std::vector<Index> rows;
  std::vector<double> weights;
  Trace trace;
};

// Trains on `examples` and predicts `test_rows` of `mapped`, or if there are none, leaves out one
// distinct row at a time. `widths` ascend to the layer's own.
Trials try_layer(Team& team, const MappedRows& mapped, const Examples& examples, Indices test_rows,
                 Indices widths, std::span<const Penalty> penalties, Task task);

// Whether folds that partition the rows, and can share their feature map, should go to `try_folds`.
// Otherwise each takes its own `try_layer`, and learns everything from its own training rows.
bool shares_folds(Index n_folds, Index n_outputs, std::span<const Penalty> penalties,
                  double mask_rate, const Task& task);

// The outputs of each weighted row under the fit without its fold, fold after fold. `fold_ids` has
// a fold from 0 for each row of X, and each fold needs some weight. The folds share what is learnt
// from all the rows at once: an automatic penalty, the penalty of expected dropout, and the link.
Trials try_folds(Team& team, const Examples& examples, Indices fold_ids, Indices widths,
                 std::span<const Penalty> penalties, const Task& task);

// About the most memory that each of the two holds at once. No test rows stands for leave-one-out.
double try_layer_bytes(const FitShape& shape, Index n_widths, Index n_penalties, Index n_test_rows);
double try_folds_bytes(const FitShape& shape, Indices widths, Index n_penalties, Indices fold_sizes,
                       int threads);

}  // namespace fastelm::elm
