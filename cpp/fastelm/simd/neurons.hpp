// The kernels of radial and box neurons, as each instruction set's build hands them over.
#pragma once

#include <cstdint>

namespace fastelm::simd::neurons {

enum class Norm { kManhattan = 1, kEuclidean = 2, kSquaredEuclidean = 3 };

// out(c, i) = exp(-|points(:, i) - centres(c, :)|). All three matrices are column-major.
template <class T>
struct Radial {
  const T *points, *centres;
  T* out;
  std::int64_t point_stride, centre_stride, out_stride, n_points, n_centres, n_dimensions;
  Norm norm;
};

// r(x) = (x - threshold) slope, clipped to [0, 1].
struct Ramp {
  float threshold, slope;
};

// h(i, p) *= the ramp of wall p at x(i, inputs[p]). Both matrices are column-major.
struct Walls {
  const std::int64_t* inputs;
  const double *thresholds, *slopes, *x;
  double* h;
  std::int64_t n_walls, rows, stride;
};

// out += weights h, for the column-major `weights` (n_outputs x count) and one row's h. It sums in
// the order of simd/product.hpp, and so gives the same bits, but has nothing to pack.
struct RowProduct {
  const double *weights, *h;
  double* out;
  std::int64_t weight_stride, h_stride, n_outputs, count;
};

// The sums over rows of g r, h r and h r^2.
struct RampSums {
  float gr, hr, hrr;
};

// A column-major matrix with a row for each training row.
struct Block {
  float* data;
  std::int64_t rows, cols, stride;
};

struct Kernels {
  void (*radial64)(const Radial<double>&);
  void (*radial32)(const Radial<float>&);
  // log(1 + e^z) in place, to within 3e-9. The exact function passes through subnormal numbers
  // where |z| is large, which makes it twenty times slower on sharp neurons.
  void (*softplus)(const Block& z);
  void (*apply_walls)(const Walls&);
  void (*add_row)(const RowProduct&);
  // out = in r(x), which may be in place.
  void (*apply_ramp)(Ramp, const float* x, const float* in, float* out, std::int64_t rows);
  RampSums (*ramp_sums)(Ramp, const float* x, const float* g, const float* h, std::int64_t rows);
  // For B = [A 1], the upper triangle of B' diag(h) B, and then B' g as one more column:
  // (cols + 1) x (cols + 2). The number of A's columns must be a multiple of 4.
  void (*normal_equations)(const Block& a, const float* g, const float* h, float* out);
  // out += A b
  void (*add_product)(const Block& a, const float* b, float* out);
  // A softmax of each row of the logits. One column stands for itself against a logit of zero.
  void (*probabilities)(const Block& logits, const Block& out);
};

extern const Kernels baseline, avx2, avx512;

}  // namespace fastelm::simd::neurons
