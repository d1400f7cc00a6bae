// Arrays with a value for each row or column of X, on their way to and from the core.
#pragma once

#include "features.hpp"

namespace fastelm::python {

template <class T>
std::span<const T> each_of(Index count, const Array<T>& values) {
  require(values.size() == count && count > 0, "expected one value for each row or column of X");
  return elements(values);
}

// Empty for Python's None.
template <class T>
std::span<const T> each_of(Index count, const std::optional<Array<T>>& values) {
  return values ? each_of(count, *values) : std::span<const T>();
}

template <class T>
Array<T> vector_array(const std::vector<T>& values) {
  return Array<T>(std::ssize(values), values.data());
}

}  // namespace fastelm::python
