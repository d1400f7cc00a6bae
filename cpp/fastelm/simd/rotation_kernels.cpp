// The two passes over a triangle that gains a few rows: rotating them in, and solving.
#include "fastelm/simd/rotation_kernels.hpp"

#include "fastelm/simd/vector.hpp"

namespace fastelm::simd::rotation {
namespace {

using V = Vector<double>;

void rotate(const Rotations& job) {
  const auto [row, others, length, pivot, count, stride] = job;
  double diagonal = row[pivot];
  for (std::int64_t k = 0; k < count; ++k) {
    double* other = others + k * stride;
    const double norm = __builtin_sqrt(diagonal * diagonal + other[pivot] * other[pivot]);
    const V cosine = diagonal / norm, sine = other[pivot] / norm;
    for (std::int64_t j = 0; j < length; j += V::kLanes) {
      const V r = V::load(row + j), x = V::load(other + j);
      mul_add(cosine, r, sine * x).store(row + j);
      mul_add(-sine, r, cosine * x).store(other + j);
    }
    diagonal = norm;
  }
  row[pivot] = diagonal;
}

double sum_of_lanes(V v) {
#if defined(__AVX512F__)
  return _mm512_reduce_add_pd(v.lanes);
#elif defined(__AVX2__)
  const __m128d half = _mm256_castpd256_pd128(v.lanes) + _mm256_extractf128_pd(v.lanes, 1);
  return half[0] + half[1];
#else
  return v.lanes[0] + v.lanes[1];
#endif
}

// For some outputs from `m` on, B = Z - (what the solved rows of B account for).
template <int kRows, int kOutputs>
void take_solved(const Substitution& job, std::int64_t m) {
  const auto [rows, all_b, length, square, count, n_outputs, stride] = job;
  double* b = all_b + m * stride;
  for (std::int64_t i = 0; i < kAlignment; i += kRows) {
    const double* row = rows + i * length;
    V sums[kRows * kOutputs];
#pragma GCC unroll 32
    for (V& sum : sums) sum = 0;
    for (std::int64_t j = kAlignment; j < square; j += V::kLanes) {
#pragma GCC unroll 32
      for (int n = 0; n < kRows * kOutputs; ++n) {
        sums[n] = mul_add(V::load(row + n % kRows * length + j),
                          V::load(b + n / kRows * stride + j), sums[n]);
      }
    }
#pragma GCC unroll 32
    for (int n = 0; n < kRows * kOutputs; ++n) {
      b[n / kRows * stride + i + n % kRows] =
          row[n % kRows * length + square + m + n / kRows] - sum_of_lanes(sums[n]);
    }
  }
}

void substitute(const Substitution& job) {
  constexpr int kRows = V::kLanes == 8 ? 4 : 2;  // as many as the registers hold beside 5 outputs
  std::int64_t m = 0;
  for (; m + 5 <= job.n_outputs; m += 5) take_solved<kRows, 5>(job, m);
  for (; m + 2 <= job.n_outputs; m += 2) take_solved<4, 2>(job, m);
  if (m < job.n_outputs) take_solved<8, 1>(job, m);
  double inverses[kAlignment];
  for (int i = 0; i < kAlignment; ++i) {
    inverses[i] = i < job.count ? 1 / job.rows[i * job.length + i] : 0;
  }
  for (double* b = job.b; b < job.b + job.n_outputs * job.stride; b += job.stride) {
    double solved[kAlignment];
#pragma GCC unroll 8
    for (int i = kAlignment - 1; i >= 0; --i) {
      double rest = b[i];
#pragma GCC unroll 8
      for (int j = kAlignment - 1; j > i; --j) rest -= job.rows[i * job.length + j] * solved[j];
      b[i] = solved[i] = rest * inverses[i];
    }
  }
}

}  // namespace

constinit const Kernels FASTELM_CATALOGUE = {rotate, substitute};

}  // namespace fastelm::simd::rotation
