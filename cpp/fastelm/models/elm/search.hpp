// Held-out outputs of every width and penalty of one hidden layer.
//
// Narrower layers are prefixes of the widest, so H and its moments are computed once: their
// leading blocks serve each width. Within a width, penalties share decompositions (fit.hpp).
#pragma once

#include "fastelm/models/elm/fit.hpp"
#include "fastelm/models/elm/folds.hpp"

namespace fastelm::elm {

struct Trial {
  std::vector<double> alphas;  // one for all the outputs, or one for each
  Link link;
  Matrix outputs;  // M x held-out rows
};

struct Trials {
  std::vector<Trial> trials;  // by width, then by penalty
  // If rows were left out one at a time: which, and the weight that each one's score has.
  std::vector<Index> rows;
  std::vector<double> weights;
};

// Trains on `examples` and predicts `test_rows` of `mapped`, or if there are none, leaves out one
// distinct row at a time. `widths` ascend to the layer's own.
Trials try_layer(Team& team, const MappedRows& mapped, const Examples& examples, Indices test_rows,
                 Indices widths, std::span<const Penalty> penalties, Task task);

// The outputs of all the folds' rows, from one pass over them. The folds share what is learnt from
// all rows at once: an automatic penalty, the penalty of expected dropout, and the link. Returns
// nothing where each fold needs its own `try_layer`: to be accurate, or because the targets
// have different penalties.
std::optional<Trials> try_folds(Team& team, const Examples& examples, const Folds& folds,
                                Indices widths, std::span<const Penalty> penalties,
                                const Task& task);

// About the most memory that `try_layer` holds at once. No test rows stands for leave-one-out.
double trial_bytes(const FitShape& shape, Index n_trials, Index n_test_rows);

}  // namespace fastelm::elm
