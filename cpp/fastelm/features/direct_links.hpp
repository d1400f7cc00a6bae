// The inputs themselves as columns of H, which makes an ELM a random vector functional link
// network.
#pragma once

#include <cmath>

#include "fastelm/features/neurons.hpp"

namespace fastelm {

class DirectLinks final : public Neurons {
 public:
  explicit DirectLinks(Index n_inputs) : n_inputs_(n_inputs) {}

  Index n_inputs() const override { return n_inputs_; }
  Index count() const override { return n_inputs_; }

  void fill(ConstView x, View out) const override {
    if (!std::isfinite(max_abs(x))) throw HiddenOverflow("a scaled feature is not finite");
    copy(x, out);
  }

 private:
  Index n_inputs_;
};

}  // namespace fastelm
