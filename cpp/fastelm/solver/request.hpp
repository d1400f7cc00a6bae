// What is asked of a cross-validation, and how its answer arrives.
//
// For each penalty, width and fold, the model minimises sum_i w_i |h_i B + c - t_i|^2 + alpha |B|^2
// on the other rows, with B of least norm. Expected dropout adds to each neuron's alpha
// (dropout.hpp). docs/sweep.md states the contract.
#pragma once

#include <functional>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::solver {

// What the planner chooses among.
enum class Routes {
  kCheapest,  // all the routes, but a tall H is never held
  kAny,       // all of them, for an H that is in memory anyway
  kHeld,      // only those that hold H
  kStreamed,  // only those that do not
};

// The rows for which each fold's models give their outputs.
enum class Scored { kHeldOut, kTraining };

// Hears of each share of some work that is done, on the thread that asked for the work.
using Advance = std::function<void(double)>;

struct Request {
  Indices widths;  // ascending; the last is all the neurons
  std::span<const double> alphas;
  bool fit_intercept = false;  // whether c is free, or zero
  // Whether all of a fold's outputs must arrive before those of the next fold begin. That bounds
  // the memory of a receiver that keeps them, and costs a cluster a pass for each fold.
  bool fold_by_fold = false;
  Routes routes = Routes::kCheapest;
  Advance advance = [](double) {};
  std::span<const double> dropout = {};  // a rate beside each alpha, or empty for none
  Scored scored = Scored::kHeldOut;

  double rate(Index penalty) const { return dropout.empty() ? 0 : dropout[penalty]; }
  // Folds that share a factor must have one penalty, and they get only their held-out outputs.
  bool fits_each_fold(Index penalty) const {
    return rate(penalty) > 0 || scored == Scored::kTraining;
  }
};

// The sizes that decide the routes and their memory.
struct Shape {
  Index n_rows = 0;               // with those that always train
  std::vector<Index> fold_sizes;  // none is zero
  Index n_neurons = 0, n_outputs = 0;

  Index n_folds() const { return std::ssize(fold_sizes); }
  Index most_training_rows() const { return n_rows - std::ranges::min(fold_sizes); }
  Index least_training_rows() const { return n_rows - std::ranges::max(fold_sizes); }
};

// Throws unless each fold from 0 up has rows to hold out, and rows to train on.
Shape shape_of(Indices fold_ids, Index n_neurons, Index n_outputs);

// The outputs of some scored rows: part of one fold, or all the folds whole, one after another.
// If a route then finds a penalty too inaccurate, all its outputs come again, and replace these.
struct HeldOut {
  std::vector<Index> penalties;  // as places in the request's list
  std::vector<Index> places;     // of the rows, in the list that has their folds
  Matrix outputs;                // M x (rows x widths x penalties), the rows changing fastest
  Index trained_fold = -1;       // for training rows, the fold whose models they trained
};

// It is called on the thread that asked for the work.
using Receiver = std::function<void(HeldOut)>;

}  // namespace fastelm::solver
