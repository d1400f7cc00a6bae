// A layer's weights without their zeros. Most of AutoELM's softplus neurons see only a few inputs.
#pragma once

#include "fastelm/features/hidden.hpp"
#include "fastelm/simd/fused.hpp"

namespace fastelm {

// The layer's biases must outlive it.
struct SparseHinges {
  explicit SparseHinges(const Layer<double>& layer) : biases(layer.biases) {
    for (Index k = 0; k < layer.n_neurons(); ++k) {
      for (Index j = 0; j < layer.n_features(); ++j) {
        if (layer.weights_transposed(k, j) == 0) continue;
        inputs.push_back(std::int32_t(j));
        weights.push_back(layer.weights_transposed(k, j));
      }
      starts.push_back(std::ssize(inputs));
    }
  }

  simd::fused::Hinges view() const {
    return {starts.data(), inputs.data(), weights.data(), biases, std::ssize(starts) - 1};
  }

  std::vector<Index> starts{0};
  std::vector<std::int32_t> inputs;
  std::vector<double> weights;
  const double* biases;
};

}  // namespace fastelm
