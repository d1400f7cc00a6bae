// What each instruction set's build of rotation_kernels.cpp hands to the rest of the library.
#pragma once

#include <cstdint>

namespace fastelm::simd::rotation {

// A row of [R Z], with R upper triangular, is stored from the last multiple of this at or before
// its diagonal. Z starts at such a multiple, and the row ends at one. The padding must be finite.
inline constexpr std::int64_t kAlignment = 8;

// Givens rotations of one stored row with each of `count` new ones, which lie `stride` apart and
// lose their element at `pivot`.
struct Rotations {
  double *row, *others;
  std::int64_t length, pivot, count, stride;
};

// The steps of R B = Z for the stored rows that start at one column, and whose R has `square`
// elements. Rows of zeros follow the first `count`, up to kAlignment. `b` has `n_outputs` columns
// that lie `stride` apart, and are solved after these rows.
struct Substitution {
  const double* rows;
  double* b;
  std::int64_t length, square, count, n_outputs, stride;
};

struct Kernels {
  void (*rotate)(const Rotations&);
  void (*substitute)(const Substitution&);
};

extern const Kernels baseline, avx2, avx512;

}  // namespace fastelm::simd::rotation
