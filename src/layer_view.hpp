// A hidden layer's arrays as the core's Layer, for every binding that takes one.
#pragma once

#include <pybind11/stl.h>

#include <optional>

#include "bindings.hpp"
#include "fastelm/features/hidden.hpp"

namespace fastelm::python {

template <class T>
Layer<T> layer_view(const Array<T>& weights_transposed, const Array<T>& biases,
                    const std::optional<Array<T>>& slopes, const Activation& activation) {
  const BasicView<const T> weights = view(weights_transposed);
  if (biases.size() != weights.rows || (slopes && slopes->size() != weights.rows)) {
    throw std::invalid_argument("a layer needs one bias, and one slope if any, per neuron");
  }
  return {weights, biases.data(), slopes ? slopes->data() : nullptr, activation};
}

}  // namespace fastelm::python
