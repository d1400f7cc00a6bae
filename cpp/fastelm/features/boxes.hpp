// Box neurons, which are 1 inside a box with soft walls and 0 outside it.
//
// A wall is a ramp in one input j: r(x) = (x_j - threshold) slope, clipped to [0, 1]. A nest is a
// list of walls. Its k-th neuron is the product of its first k walls, so each box lies in the last.
#pragma once

#include "fastelm/features/neurons.hpp"

namespace fastelm {

// The arrays are n_nests x depth, and must outlive the neurons. Neurons are in the arrays' order:
// the first of every nest, then the second of every nest, and so on.
class BoxNeurons final : public Neurons {
 public:
  BoxNeurons(Index n_inputs, BasicView<const Index> inputs, ConstView thresholds, ConstView slopes);

  Index n_inputs() const override { return n_inputs_; }
  Index count() const override { return inputs_.rows * inputs_.cols; }
  void fill(ConstView x, View out) const override;

  BasicView<const Index> inputs() const { return inputs_; }
  ConstView thresholds() const { return thresholds_; }
  ConstView slopes() const { return slopes_; }

  // Calls visit(first, h) for a few neurons at a time, where h has a row for each column of `x`.
  // There can be so many that a reader is several times faster if it never holds them all.
  void for_tiles(ConstView x, const std::function<void(Index, ConstView)>& visit) const;

 private:
  Index n_inputs_;
  BasicView<const Index> inputs_;
  ConstView thresholds_, slopes_;
};

}  // namespace fastelm
