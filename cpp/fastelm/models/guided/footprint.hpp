// What the stages of a fit allocate. Each has a twin that says so, and their answers add up.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided {

// The sizes that decide it. They are doubles, since their products may pass any integer.
struct Shape {
  double n_rows, n_guides, n_splits;  // the first two are those of one split
  double n_inputs, n_columns;         // all of them, and those that are held densely
  double n_outputs, n_model_outputs;  // of this fit, and of the model that it is to join
  double effort, n_threads;

  double n_held_out() const { return n_splits * (n_rows - n_guides); }
  double splits_at_once() const { return std::min(n_splits, n_threads); }

  // The bytes of one term's warp and output weights, which are copied once on joining the model.
  double term_bytes(double n_warped, double n_neurons) const {
    return 2 * sizeof(double) * (tuning::kKnots * n_warped + n_neurons * n_model_outputs);
  }
};

// In bytes.
struct Footprint {
  double kept = 0;     // until the fit ends
  double passing = 0;  // besides that, while the stage runs
  double terms = 0;    // its share of the model

  double total() const { return kept + passing + terms; }
};

// Of two stages that run one after the other.
inline Footprint in_turn(const Footprint& a, const Footprint& b) {
  return {a.kept + b.kept, std::max(a.passing, b.passing), a.terms + b.terms};
}

// Of two stages that run at the same time, if there are the threads.
inline Footprint side_by_side(const Shape& shape, const Footprint& a, const Footprint& b) {
  Footprint both = in_turn(a, b);
  if (shape.n_threads > 1) both.passing = a.passing + b.passing;
  return both;
}

}  // namespace fastelm::guided
