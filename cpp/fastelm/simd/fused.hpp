// Kernels that give one output of a group of neurons, sum_k weights[k] h_k, and never store an h_k.
#pragma once

#include <cstdint>

namespace fastelm::simd::fused {

// The rows are padded to a multiple of this, which fills the widest vector.
inline constexpr std::int64_t kRowsTogether = 8;

// `x` is rows x inputs and column-major. Vectors run across the rows, so each row stands alone.
struct Readout {
  const double *x, *weights;
  double* sums;
  std::int64_t rows, weight_stride;
};

// The column-major arrays of features/boxes.hpp, n_nests x depth, each with its own stride.
struct Nests {
  const std::int64_t* inputs;
  const double *thresholds, *slopes;
  std::int64_t input_stride, threshold_stride, slope_stride, count, depth;
};

// Softplus neurons. Neuron k has the entries of `inputs` and `weights` from starts[k] to the next.
struct Hinges {
  const std::int64_t* starts;
  const std::int32_t* inputs;
  const double *weights, *biases;
  std::int64_t count;
};

struct Kernels {
  void (*boxes)(const Nests&, const Readout&);
  void (*hinges)(const Hinges&, const Readout&);
};

extern const Kernels baseline, avx2, avx512;

}  // namespace fastelm::simd::fused
