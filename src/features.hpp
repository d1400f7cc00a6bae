// X and layers as the bindings take them. Each borrows its arrays and keeps them alive, so an array
// of the wrong type or order is refused instead of converted.
#pragma once

#include <pybind11/stl.h>

#include <optional>

#include "bindings.hpp"
#include "fastelm/features/feature_map.hpp"

namespace fastelm::python {

using namespace py::literals;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T>
Layer<T> layer_view(const Array<T>& weights_transposed, const Array<T>& biases,
                    const std::optional<Array<T>>& slopes, const Activation& activation) {
  const BasicView<const T> weights = view(weights_transposed);
  require(biases.size() == weights.rows && (!slopes || slopes->size() == weights.rows),
          "a layer needs one bias, and one slope if any, per neuron");
  return {weights, biases.data(), slopes ? slopes->data() : nullptr, activation};
}

// The numbers of some rows of X. Python's None stands for all of them.
inline std::vector<Index> chosen_rows(const UserMatrix& x,
                                      const std::optional<Array<Index>>& rows) {
  if (!rows) return first_indices(x.n_rows);
  const Indices chosen = elements(*rows);
  for (Index row : chosen) require(row >= 0 && row < x.n_rows, "a chosen row is not in X");
  return {chosen.begin(), chosen.end()};
}

}  // namespace fastelm::python
