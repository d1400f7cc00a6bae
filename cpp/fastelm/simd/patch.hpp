// The innermost loop of every product of strips (strip_kernels.hpp): a patch of the result, which
// stays in registers while one column of its factors after another is multiplied into it.
#pragma once

#include "fastelm/simd/vector.hpp"

namespace fastelm::simd {
namespace {

// A patch is up to three strips high and this many columns wide, which keeps 24 of AVX-512's 32
// registers summing, or 12 of AVX2's 16.
constexpr int kPatchColumns = kVectorBytes / 8;

// sums[c * kStrips + s] += sum_k (column k of strip s of `left`) * right[k * lanes + c]. The strips
// lie `apart`, and so does the strip of `right` that the next patch will want.
template <int kStrips, class T>
void sum_patch(const T* left, const T* right, std::int64_t apart, std::int64_t depth,
               Vector<T> (&sums)[kStrips * kPatchColumns]) {
  using V = Vector<T>;
#if !defined(__AVX512F__)
#pragma GCC unroll 2  // a step is only six cycles long
#endif
  for (std::int64_t k = 0; k < depth * V::kLanes; k += V::kLanes) {
    __builtin_prefetch(right + apart + k, 0, 2);
#pragma GCC unroll 32
    for (int n = 0; n < kStrips * kPatchColumns; ++n) {
      const V rows = V::load(left + n % kStrips * apart + k);
      sums[n] = mul_add(V(right[k + n / kStrips]), rows, sums[n]);
    }
  }
}

// Calls patch.operator()<strips>(first strip) to cover the strips from `first` to `end`. A patch of
// one strip is slow, so four are taken as two and two.
template <class Patch>
void for_patches(std::int64_t first, std::int64_t end, const Patch& patch) {
  for (; end - first >= 3 && end - first != 4; first += 3) patch.template operator()<3>(first);
  for (; end - first >= 2; first += 2) patch.template operator()<2>(first);
  if (first < end) patch.template operator()<1>(first);
}

}  // namespace
}  // namespace fastelm::simd
