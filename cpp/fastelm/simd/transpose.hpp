// Transposing a square of values that is held in registers.
#pragma once

#include <utility>

#include "fastelm/simd/vector.hpp"

namespace fastelm::simd {
namespace {

// a[first], b[first], a[first + 1], b[first + 1] and so on.
template <int kFirst, class T, int... kLane>
Vector<T> interleave(Vector<T> a, Vector<T> b, std::integer_sequence<int, kLane...>) {
  using V = Vector<T>;
#if defined(__clang__)
  return __builtin_shufflevector(a.lanes, b.lanes, (kFirst + kLane / 2 + kLane % 2 * V::kLanes)...);
#else
  return __builtin_shuffle(a.lanes, b.lanes,
                           typename V::Mask{(kFirst + kLane / 2 + kLane % 2 * V::kLanes)...});
#endif
}

// A perfect shuffle rotates the bits of each value's place by one. After as many as a lane's number
// has bits, rows and lanes have changed places.
template <class T, int kLanes>
[[gnu::always_inline]] inline void transpose(Vector<T> (&rows)[kLanes]) {
  constexpr std::make_integer_sequence<int, kLanes> lanes;
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(kLanes); ++round) {
    Vector<T> shuffled[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      shuffled[2 * i] = interleave<0>(rows[i], rows[i + kLanes / 2], lanes);
      shuffled[2 * i + 1] = interleave<kLanes / 2>(rows[i], rows[i + kLanes / 2], lanes);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = shuffled[i];
  }
}

}  // namespace
}  // namespace fastelm::simd
