// What each instruction set's build of band_kernels.cpp hands to the rest of the library.
#pragma once

#include <cstdint>

namespace fastelm::simd::band {

// The most diagonals that a factor may have beside its main one.
inline constexpr std::int64_t kMostWidth = 32;

// T = L D L' with a unit lower band L. Column j holds 1 / D_j and then -L(j + 1 ... j + width, j).
struct Factor {
  const double* columns;
  std::int64_t order, width;
};

// C += A B, where A and C are contiguous and have kMostWidth rows, and B (depth x cols) is read
// where it lies. So few rows would not repay copying it into strips.
struct ThinProduct {
  const double *a, *b;
  double* c;
  std::int64_t depth, cols, depth_step, column_step;
};

// A strip is `strip_rows` x order and contiguous. Each of its rows is a vector z.
struct Kernels {
  std::int64_t strip_rows;
  void (*solve)(const Factor&, double* strip);  // z = T^-1 z
  // z' T^-1 z for each row. If `paired`, y' T^-1 z for each y in the upper half of the strip, and
  // the z at its place in the lower.
  void (*forms)(const Factor&, const double* strip, bool paired, double* out);
  void (*add_product)(const ThinProduct&);
};

extern const Kernels baseline, avx2, avx512;

}  // namespace fastelm::simd::band
