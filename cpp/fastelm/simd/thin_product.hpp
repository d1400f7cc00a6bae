// C = alpha op(A) B + beta C, for a B of a few columns and an A that is in the cache. Copying A
// into strips would take as long as the product, so it is read where it lies.
#pragma once

#include "fastelm/simd/strip_kernels.hpp"
#include "fastelm/simd/vector.hpp"

namespace fastelm::simd::strips {
namespace {

// The rows of C from i on: `kParts` vectors of them, of which each has `count`.
template <int kParts, int kColumns>
void combine_columns(const ThinProduct& p, std::int64_t i, std::int64_t j, int count) {
  using V = Vector<double>;
  V sums[kParts * kColumns] = {};
  for (std::int64_t k = 0; k < p.depth; ++k) {
#pragma GCC unroll 16
    for (int n = 0; n < kParts * kColumns; ++n) {
      const V part = V::load(p.a + i + n % kParts * V::kLanes + k * p.a_stride, count);
      sums[n] = mul_add(part, V(p.b[k + (j + n / kParts) * p.b_stride]), sums[n]);
    }
  }
#pragma GCC unroll 16
  for (int n = 0; n < kParts * kColumns; ++n) {
    double* place = p.c + i + n % kParts * V::kLanes + (j + n / kParts) * p.c_stride;
    const V old = p.beta == 0 ? V(0) : V::load(place, count) * p.beta;
    mul_add(V(p.alpha), sums[n], old).store(place, count);
  }
}

// `kParts` rows of C from i on, each element of which is a dot product of two columns.
template <int kParts, int kColumns>
void dot_columns(const ThinProduct& p, std::int64_t i, std::int64_t j) {
  using V = Vector<double>;
  V sums[kParts * kColumns] = {};
  const auto step = [&](std::int64_t k, int count) {
#pragma GCC unroll 16
    for (int n = 0; n < kParts * kColumns; ++n) {
      sums[n] = mul_add(V::load(p.a + k + (i + n % kParts) * p.a_stride, count),
                        V::load(p.b + k + (j + n / kParts) * p.b_stride, count), sums[n]);
    }
  };
  std::int64_t k = 0;
  for (; k + V::kLanes <= p.depth; k += V::kLanes) step(k, V::kLanes);
  if (k < p.depth) step(k, int(p.depth - k));
  double lanes[kParts * kColumns][V::kLanes];
#pragma GCC unroll 16
  for (int n = 0; n < kParts * kColumns; ++n) sums[n].store(lanes[n]);
  for (int n = 0; n < kParts * kColumns; ++n) {
    double sum = 0, &place = p.c[i + n % kParts + (j + n / kParts) * p.c_stride];
    for (double lane : lanes[n]) sum += lane;
    place = p.alpha * sum + (p.beta == 0 ? 0 : p.beta * place);
  }
}

// The columns of C from j on, `kColumns` at a time while there are that many. With three parts, the
// sums of four fill 12 of AVX2's 16 registers.
template <int kColumns = 4>
[[gnu::flatten]] void multiply_thin(const ThinProduct p, std::int64_t j) {
  constexpr int kParts = 3, kLanes = Vector<double>::kLanes;
  for (; j + kColumns <= p.cols; j += kColumns) {
    std::int64_t i = 0;
    if (p.transposes_a) {
      for (; i + kParts <= p.rows; i += kParts) dot_columns<kParts, kColumns>(p, i, j);
      for (; i < p.rows; ++i) dot_columns<1, kColumns>(p, i, j);
      continue;
    }
    for (; i + kParts * kLanes <= p.rows; i += kParts * kLanes) {
      combine_columns<kParts, kColumns>(p, i, j, kLanes);
    }
    for (; i < p.rows; i += kLanes) {
      combine_columns<1, kColumns>(p, i, j, p.rows - i < kLanes ? int(p.rows - i) : kLanes);
    }
  }
  if constexpr (kColumns > 1) multiply_thin<kColumns - 1>(p, j);
}

}  // namespace
}  // namespace fastelm::simd::strips
