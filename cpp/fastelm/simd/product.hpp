// The matrix product X W of a hidden layer.
//
// BLAS is no faster at these shapes, and sums the edges of a matrix in another order than its
// middle, so equal rows of X could give unequal rows of H. Here every entry is the same chain of
// multiply-adds, first feature to last. It therefore depends on its own row and neuron alone, not
// on the batch, the layer's width, the storage order or the blocking.
#pragma once

#include "fastelm/simd/kernel.hpp"
#include "fastelm/simd/vector.hpp"

namespace fastelm::simd {
namespace {

// A patch of the result stays in registers: 6 x 4 of 32 registers, or 6 x 2 of 16.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kPatchVectors = 4;
#else
constexpr int kPatchVectors = 2;
#endif
constexpr int kPatchLines = 6;
// A panel of the right factor, one patch wide, stays in the first-level cache.
constexpr int kPanelDepth = 24 * 1024 / (kPatchVectors * kVectorBytes);

// Rows [first, first + depth) and columns [column, column + width) of the right factor.
template <class T>
struct Panel {
  const T* data;
  std::int64_t stride, first, column;
  int depth, width;
};

template <int kLines, int kVectors, class T>
void multiply_patch(const Product<T>& product, const Panel<T>& panel, std::int64_t line) {
  using V = Vector<T>;
  const Factor<T> left = product.left;
  const std::int64_t out_stride = product.out_stride;
  const T* factors = left.data + line * left.row_stride + panel.first * left.column_stride;
  T* out = product.out + line * out_stride + panel.column;
  const int last_count = panel.width - (kVectors - 1) * V::kLanes;
  const auto count = [&](int v) { return v + 1 < kVectors ? V::kLanes : last_count; };

  V sums[kLines][kVectors];
#pragma GCC unroll 32
  for (int n = 0; n < kLines * kVectors; ++n) {
    const int l = n / kVectors, v = n % kVectors;
    sums[l][v] = panel.first ? V::load(out + l * out_stride + v * V::kLanes, count(v)) : V(0);
  }
  for (int k = 0; k < panel.depth; ++k) {
#pragma GCC unroll 32
    for (int n = 0; n < kLines * kVectors; ++n) {
      const int l = n / kVectors, v = n % kVectors;
      sums[l][v] = mul_add(V(factors[l * left.row_stride + k * left.column_stride]),
                           V::load(panel.data + k * panel.stride + v * V::kLanes), sums[l][v]);
    }
  }
#pragma GCC unroll 32
  for (int n = 0; n < kLines * kVectors; ++n) {
    const int l = n / kVectors, v = n % kVectors;
    sums[l][v].store(out + l * out_stride + v * V::kLanes, count(v));
  }
}

template <int kVectors, class T>
[[gnu::flatten]] void multiply_panel(const Product<T>& product, const Panel<T>& panel) {
  if constexpr (kVectors > 1) {
    if (panel.width <= (kVectors - 1) * Vector<T>::kLanes) {
      return multiply_panel<kVectors - 1>(product, panel);
    }
  }
  std::int64_t line = 0;
  for (; line + kPatchLines <= product.lines; line += kPatchLines) {
    multiply_patch<kPatchLines, kVectors>(product, panel, line);
  }
  for (; line + 2 <= product.lines; line += 2) multiply_patch<2, kVectors>(product, panel, line);
  if (line < product.lines) multiply_patch<1, kVectors>(product, panel, line);
}

// Moves a panel into `buffer`, padded with zeros to whole vectors.
template <class T>
void pack(Panel<T>& panel, std::int64_t column_stride, T* buffer) {
  using V = Vector<T>;
  constexpr int kWidth = kPatchVectors * V::kLanes;
  for (int k = 0; k < panel.depth; ++k) {
    const T* source = panel.data + k * panel.stride;
    T* target = buffer + k * kWidth;
    if (column_stride == 1 && panel.width == kWidth) {
      for (int i = 0; i < kWidth; i += V::kLanes) V::load(source + i).store(target + i);
    } else {
      V(0).store(target + (panel.width - 1) / V::kLanes * V::kLanes);
      for (int i = 0; i < panel.width; ++i) target[i] = source[i * column_stride];
    }
  }
  panel.data = buffer;
  panel.stride = kWidth;
}

template <class T>
void multiply(const Product<T>& product) {
  constexpr int kWidth = kPatchVectors * Vector<T>::kLanes;
  alignas(64) T buffer[kPanelDepth * kWidth];
  const Factor<T> right = product.right;
  const auto up_to = [](std::int64_t n, int most) { return n < most ? static_cast<int>(n) : most; };
  for (std::int64_t first = 0; first < product.depth; first += kPanelDepth) {
    for (std::int64_t column = 0; column < product.length; column += kWidth) {
      Panel<T> panel{right.data + first * right.row_stride + column * right.column_stride,
                     right.row_stride,
                     first,
                     column,
                     up_to(product.depth - first, kPanelDepth),
                     up_to(product.length - column, kWidth)};
      const bool readable_in_place = right.column_stride == 1 && panel.width == kWidth;
      if (product.lines > kPatchLines || !readable_in_place) {
        pack(panel, right.column_stride, buffer);
      }
      multiply_panel<kPatchVectors>(product, panel);
    }
  }
}

}  // namespace
}  // namespace fastelm::simd
