// A group of neurons of one kind. A feature map puts any number of groups side by side.
#pragma once

#include "fastelm/features/hidden.hpp"

namespace fastelm {

class Neurons {
 public:
  virtual ~Neurons() = default;

  virtual Index n_inputs() const = 0;
  virtual Index count() const = 0;

  // The outputs (count x n) for the scaled rows `x` (n_inputs x n), where n is about a hundred.
  // Runs on the calling thread, and on several at once. A row's outputs must not depend on the
  // other rows. Throws HiddenOverflow if an output is not finite.
  virtual void fill(ConstView x, View out) const = 0;

  // The layer, if the outputs are just f(x W + b). Sparse rows, float32 rows and predictions then
  // take shorter ways than `fill`.
  virtual const Layer<double>* as_layer() const { return nullptr; }
};

// The neurons of the classic ELM, f(x W + b). The layer's arrays must outlive them.
class LayerNeurons final : public Neurons {
 public:
  explicit LayerNeurons(const Layer<double>& layer) : layer_(layer) {}

  Index n_inputs() const override { return layer_.n_features(); }
  Index count() const override { return layer_.n_neurons(); }
  const Layer<double>* as_layer() const override { return &layer_; }

  void fill(ConstView x, View out) const override {
    constexpr Index kTile = 256;  // neurons whose outputs stay in the second-level cache
    for (Index first = 0; first < count(); first += kTile) {
      const Index size = std::min(kTile, count() - first);
      hidden_block<double>(layer_.neurons(first, size), x, HiddenOrder::kColumnPerSample,
                           out.row_range(first, size));
    }
  }

 private:
  Layer<double> layer_;
};

}  // namespace fastelm
