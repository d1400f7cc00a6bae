// The Gram matrix of a stream of hidden outputs, for AVX-512.
//
// BLAS's syrk copies its operand twice more after the rows are centred and weighted. Here that one
// pass leaves them in strips, from which both factors of the product are read.
#pragma once

#include "fastelm/simd/kernel.hpp"
#include "fastelm/simd/vector.hpp"

namespace fastelm::simd {
namespace {

#if defined(__AVX512F__)
using Strip = Vector<double>;
static_assert(Strip::kLanes == kStripRows);

void pack_strips(const Columns& from, const Strips& to) {
  for (std::int64_t i = 0; i < from.rows; i += kStripRows) {
    const Strip origin = Strip::load(from.origin + i);
    double* strip = to.data + i / kStripRows * to.stride;
    for (std::int64_t k = 0; k < to.depth; ++k) {
      const Strip shifted = Strip::load(from.data + k * from.rows + i) - origin;
      (shifted * from.factors[k]).store(strip + k * kStripRows);
    }
  }
}

// Three strips against one keep 24 of the 32 registers summing.
template <int kStrips>
void add_patch(const Strips& a, std::int64_t i, std::int64_t j, double* sum, std::int64_t stride) {
  const double *left = a.data + i * a.stride, *right = a.data + j * a.stride;
  const std::int64_t depth = a.depth, apart = a.stride;
  double* const corner = sum + (i + j * stride) * kStripRows;
  const auto place = [=](int n) {
    return corner + n / kStrips * stride + n % kStrips * kStripRows;
  };
  Strip sums[kStrips * kStripRows];
#pragma GCC unroll 32
  for (int n = 0; n < kStrips * kStripRows; ++n) {
    sums[n] = 0;
    __builtin_prefetch(place(n), 1, 2);
  }
  for (std::int64_t k = 0; k < depth * kStripRows; k += kStripRows) {
    __builtin_prefetch(right + apart + k, 0, 2);  // the next patch column's strip
#pragma GCC unroll 32
    for (int n = 0; n < kStrips * kStripRows; ++n) {
      const Strip rows = Strip::load(left + n % kStrips * apart + k);
      sums[n] = mul_add(Strip(right[k + n / kStrips]), rows, sums[n]);
    }
  }
#pragma GCC unroll 32
  for (int n = 0; n < kStrips * kStripRows; ++n) (Strip::load(place(n)) + sums[n]).store(place(n));
}

[[gnu::flatten]] void add_gram_tile(const Strips& a, const GramTile& tile) {
  for (std::int64_t j = tile.first_column; j < tile.end_column; ++j) {
    const std::int64_t end = tile.end_row <= j ? tile.end_row : j + 1;
    std::int64_t i = tile.first_row;
    for (; end - i >= 3 && end - i != 4; i += 3) add_patch<3>(a, i, j, tile.sum, tile.stride);
    for (; end - i >= 2; i += 2) add_patch<2>(a, i, j, tile.sum, tile.stride);
    if (i < end) add_patch<1>(a, i, j, tile.sum, tile.stride);
  }
}

constexpr GramKernels kGramKernels{pack_strips, add_gram_tile};
#else
constexpr GramKernels kGramKernels{};
#endif

}  // namespace
}  // namespace fastelm::simd
