// Neurons that see their inputs through a piecewise linear function of each.
#pragma once

#include "fastelm/features/neurons.hpp"

namespace fastelm {

// Output j is input columns[j], interpolated between the points (knots(k, j), levels(k, j)) and
// constant beyond them. It is therefore bounded, whatever the input. Knots ascend, and may repeat.
struct Warp {
  Indices columns;
  ConstView knots, levels;

  Index n_outputs() const { return knots.cols; }

  double at(Index j, double x) const {
    const double *knot = knots.column(j), *level = levels.column(j);
    const Index last = knots.rows - 1;
    if (x >= knot[last]) return level[last];
    if (x <= knot[0]) return level[0];
    Index k = 0;  // ends as the last knot that is not above x
    for (Index span = last; span > 1; span -= span / 2) k += knot[k + span / 2] <= x ? span / 2 : 0;
    return level[k] + (x - knot[k]) / (knot[k + 1] - knot[k]) * (level[k + 1] - level[k]);
  }
};

// If these are not empty, output j of a warp is that of x[columns[j]] - factors[j] x[others[j]].
struct Subtraction {
  Indices others;
  std::span<const double> factors;
};

struct SparseHinges;

// The arrays of the warp and the subtraction must outlive them.
class WarpedNeurons final : public Neurons {
 public:
  WarpedNeurons(Index n_inputs, const Warp& warp, const Subtraction& subtraction,
                std::shared_ptr<const Neurons> inner);

  Index n_inputs() const override { return n_inputs_; }
  Index count() const override { return inner_->count(); }
  void fill(ConstView x, View out) const override { inner_->fill(warped(x), out); }

  const Warp& warp() const { return warp_; }
  const Subtraction& subtraction() const { return subtraction_; }
  const Neurons& inner() const { return *inner_; }
  // The inner neurons without their zero weights, if they are a layer of softplus neurons.
  const SparseHinges* hinges() const { return hinges_.get(); }
  // What the inner neurons see, with a column for each of x.
  Matrix warped(ConstView x) const;

 private:
  Index n_inputs_;
  Warp warp_;
  Subtraction subtraction_;
  std::shared_ptr<const Neurons> inner_;
  std::shared_ptr<const SparseHinges> hinges_;
};

}  // namespace fastelm
