// The parts of a fitted AutoELM as Python takes them. Each is described where it is bound.
#pragma once

#include "fastelm/models/guided/fit.hpp"
#include "features.hpp"

namespace fastelm::python {

template <class T>
py::array_t<T> to_vector(const std::vector<T>& values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

py::dict describe(guided::Model model);
py::dict describe(guided::ErrorModel errors);
py::object describe(std::span<const guided::Response> responses);

}  // namespace fastelm::python
