// Layers one above another, each taking the outputs of the one below as its inputs.
#pragma once

#include <vector>

#include "fastelm/features/neurons.hpp"

namespace fastelm {

// The outputs are those of the top layer, or with `shows_all` those of every layer, bottom first.
class StackedNeurons final : public Neurons {
 public:
  StackedNeurons(std::vector<std::shared_ptr<const Neurons>> layers, bool shows_all);

  Index n_inputs() const override { return layers_.front()->n_inputs(); }
  Index count() const override { return shows_all_ ? total_ : layers_.back()->count(); }
  void fill(ConstView x, View out) const override;

 private:
  std::vector<std::shared_ptr<const Neurons>> layers_;
  bool shows_all_;
  Index total_ = 0;
};

}  // namespace fastelm
