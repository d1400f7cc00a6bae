// The upper triangle of a square matrix, stored column after column without the other half. Each
// fold keeps one, so halving them halves the streamed sweep's memory.
#pragma once

#include <cmath>
#include <stdexcept>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::solver::streamed {

constexpr Index packed_size(Index order) { return order * (order + 1) / 2; }

template <class T>
struct BasicPacked {
  BasicPacked() = default;
  explicit BasicPacked(std::span<T> elements)
      : data(elements.data()), order(Index(std::sqrt(2 * double(elements.size())))) {
    if (packed_size(order) != std::ssize(elements)) {
      throw std::invalid_argument("a packed triangle has n (n + 1) / 2 elements");
    }
  }

  // The first `count` elements of column j, which has j + 1.
  BasicView<T> column(Index j, Index count) const {
    return {data + packed_size(j), count, 1, count};
  }
  BasicView<T> column(Index j) const { return column(j, j + 1); }
  T& operator()(Index i, Index j) const { return data[packed_size(j) + i]; }

  T* data = nullptr;
  Index order = 0;
};

using Packed = BasicPacked<double>;
using ConstPacked = BasicPacked<const double>;

}  // namespace fastelm::solver::streamed
