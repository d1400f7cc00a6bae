// The products that reduce a matrix to a band, and substitution with its factor. In that, the
// recurrences of many vectors advance together, one in each lane.
#include "fastelm/simd/band_kernels.hpp"

#include "fastelm/simd/vector.hpp"

namespace fastelm::simd::band {
namespace {

using V = Vector<double>;
using Int = std::int64_t;
constexpr int kVectors = 8;  // enough independent sums to hide the latency of a multiply-add
constexpr Int kRows = kVectors * V::kLanes;

struct Column {
  V parts[kVectors];

  explicit Column(const double* from) {
#pragma GCC unroll 8
    for (int s = 0; s < kVectors; ++s) parts[s] = V::load(from + s * V::kLanes);
  }
  void add(V factor, const double* from) {
#pragma GCC unroll 8
    for (int s = 0; s < kVectors; ++s) {
      parts[s] = mul_add(factor, V::load(from + s * V::kLanes), parts[s]);
    }
  }
  void store(double* to) const {
#pragma GCC unroll 8
    for (int s = 0; s < kVectors; ++s) parts[s].store(to + s * V::kLanes);
  }
};

// Entry j of L^-1 z, which is also written to `place(j)`, where the earlier ones are read.
template <class Place>
Column forward_step(const Factor& f, Int j, const double* strip, const Place& place) {
  Column y(strip + j * kRows);
  for (Int lag = j < f.width ? j : f.width; lag > 0; --lag) {
    y.add(f.columns[(j - lag) * (f.width + 1) + lag], place(j - lag));
  }
  y.store(place(j));
  return y;
}

[[gnu::flatten]] void solve(const Factor& f, double* strip) {
  const auto place = [=](Int j) { return strip + j * kRows; };
  for (Int j = 0; j < f.order; ++j) forward_step(f, j, strip, place);
  for (Int j = f.order - 1; j >= 0; --j) {
    const double* own = f.columns + j * (f.width + 1);
    Column x(place(j));
#pragma GCC unroll 8
    for (int s = 0; s < kVectors; ++s) x.parts[s] = x.parts[s] * own[0];
    for (Int lag = j + f.width < f.order ? f.width : f.order - 1 - j; lag > 0; --lag) {
      x.add(own[lag], place(j + lag));
    }
    x.store(place(j));
  }
}

// y' T^-1 z = sum_j (L^-1 y)_j (L^-1 z)_j / D_j, for the first `kCount` registers of the strip.
template <int kCount>
[[gnu::flatten]] void sum_forms(const Factor f, const double* strip, double* out) {
  alignas(64) double latest[kMostWidth * kRows];
  const auto place = [&](Int j) { return latest + std::uint64_t(j) % kMostWidth * kRows; };
  V sums[kCount];
  for (V& sum : sums) sum = 0;
  for (Int j = 0; j < f.order; ++j) {
    const Column y = forward_step(f, j, strip, place);
    const V inverse_pivot = f.columns[j * (f.width + 1)];
#pragma GCC unroll 8
    for (int s = 0; s < kCount; ++s) {
      sums[s] = mul_add(y.parts[s] * inverse_pivot, y.parts[s + kVectors - kCount], sums[s]);
    }
  }
  for (int s = 0; s < kCount; ++s) sums[s].store(out + s * V::kLanes);
}

void forms(const Factor& f, const double* strip, bool paired, double* out) {
  (paired ? sum_forms<kVectors / 2> : sum_forms<kVectors>)(f, strip, out);
}

// A patch of C stays in registers: 4 x 6 of 32, or 2 x 6 of 16.
constexpr int kPatchVectors = V::kLanes == 8 ? 4 : 2, kPatchColumns = 6;

template <int kColumns>
void add_patches(const ThinProduct& p, Int j) {
  constexpr int kSums = kPatchVectors * kColumns;
  const Int depth_step = p.depth_step, column_step = p.column_step;
  for (Int top = 0; top < kMostWidth; top += kPatchVectors * V::kLanes) {
    const auto place = [corner = p.c + j * kMostWidth + top](int n) {
      return corner + n / kPatchVectors * kMostWidth + n % kPatchVectors * V::kLanes;
    };
    V sums[kSums];
#pragma GCC unroll 32
    for (int n = 0; n < kSums; ++n) sums[n] = V::load(place(n));
    const double *a = p.a + top, *b = p.b + j * column_step;
    for (Int k = 0; k < p.depth; ++k, a += kMostWidth, b += depth_step) {
      // The next patch's part of B, a cache line at a time.
      __builtin_prefetch(b + (kColumns + (depth_step == 1 ? k % 8 : 2)) * column_step);
#pragma GCC unroll 32
      for (int n = 0; n < kSums; ++n) {
        sums[n] = mul_add(V(b[n / kPatchVectors * column_step]),
                          V::load(a + n % kPatchVectors * V::kLanes), sums[n]);
      }
    }
#pragma GCC unroll 32
    for (int n = 0; n < kSums; ++n) sums[n].store(place(n));
  }
}

[[gnu::flatten]] void add_product(const ThinProduct& p) {
  Int j = 0;
  for (; j + kPatchColumns <= p.cols; j += kPatchColumns) add_patches<kPatchColumns>(p, j);
  for (; j < p.cols; ++j) add_patches<1>(p, j);
}

}  // namespace

constinit const Kernels FASTELM_CATALOGUE = {kRows, solve, forms, add_product};

}  // namespace fastelm::simd::band
