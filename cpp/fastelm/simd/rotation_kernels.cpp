// The two passes over a triangle that gains a few rows: rotating them in, and solving.
#include "fastelm/simd/rotation_kernels.hpp"

#include "fastelm/simd/vector.hpp"

namespace fastelm::simd::rotation {
namespace {

using V = Vector<double>;

void rotate(const Rotations& job) {
  const auto [first, to, others, length, pivot, count, stride] = job;
  const double* from = first;
  double diagonal = from[pivot];
  for (std::int64_t k = 0; k < count; ++k, from = to) {
    double* other = others + k * stride;
    const double norm = __builtin_sqrt(diagonal * diagonal + other[pivot] * other[pivot]);
    const V cosine = diagonal / norm, sine = other[pivot] / norm;
    for (std::int64_t j = 0; j < length; j += V::kLanes) {
      const V r = V::load(from + j), x = V::load(other + j);
      mul_add(cosine, r, sine * x).store(to + j);
      mul_add(-sine, r, cosine * x).store(other + j);
    }
    diagonal = norm;
  }
  to[pivot] = diagonal;
}

// The sums run from the far end, so that they wait least for the elements that were solved last.
template <int kOutputs>
void substitute_some(const Substitution& job, std::int64_t first) {
  constexpr int kParts = kAlignment / V::kLanes;
  const double* row = job.row;
  double* b = job.b + first * job.stride;
  V sums[kOutputs][kParts];
  for (int n = 0; n < kOutputs * kParts; ++n) sums[n / kParts][n % kParts] = 0;
  for (std::int64_t j = job.length - kAlignment; j >= 0; j -= kAlignment) {
#pragma GCC unroll 16
    for (int n = 0; n < kOutputs * kParts; ++n) {
      const std::int64_t at = j + n % kParts * V::kLanes;
      V& sum = sums[n / kParts][n % kParts];
      sum = mul_add(V::load(row + at), V::load(b + n / kParts * job.stride + at), sum);
    }
  }
  const double inverse = 1 / row[job.pivot];
#pragma GCC unroll 8
  for (int m = 0; m < kOutputs; ++m) {
    const auto s = [&](int i) { return sums[m][i / V::kLanes].lanes[i % V::kLanes]; };
    const double sum = ((s(0) + s(4)) + (s(2) + s(6))) + ((s(1) + s(5)) + (s(3) + s(7)));
    b[m * job.stride + job.pivot] = (row[job.length + first + m] - sum) * inverse;
  }
}

void substitute(const Substitution& job) {
  std::int64_t m = 0;
  for (; m + 5 <= job.n_outputs; m += 5) substitute_some<5>(job, m);
  for (; m + 2 <= job.n_outputs; m += 2) substitute_some<2>(job, m);
  if (m < job.n_outputs) substitute_some<1>(job, m);
}

}  // namespace

constinit const Kernels FASTELM_CATALOGUE = {rotate, substitute};

}  // namespace fastelm::simd::rotation
