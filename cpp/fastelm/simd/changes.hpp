// The kernels that bring one row's neurons up to date after a few of its inputs have changed.
// Vectors run across the neurons. models/guided/trust/probe.hpp has the use of them.
#pragma once

#include <cstdint>

namespace fastelm::simd::changes {

// Arrays over neurons or nests are padded to a multiple of this, the widest vector's lanes.
inline constexpr std::int64_t kPadding = 16;

// A column-major matrix of padded columns, without gaps between them.
struct Padded {
  const float* data;
  std::int64_t rows, cols;
};

// The walls that stand on one input, and the place of each among the nests' ramps.
struct Walls {
  const float *thresholds, *slopes;
  const std::int32_t* places;
  std::int64_t count;
};

struct Kernels {
  // z += steps[k] a(:, columns[k]), for each of `count` columns.
  void (*add_columns)(Padded a, const std::int64_t* columns, const float* steps, std::int64_t count,
                      float* z);
  // distances += |to - centres| - |from - centres|, in one dimension.
  void (*move_point)(const float* centres, float from, float to, float* distances,
                     std::int64_t count);
  // h = exp(-(sums + offset)), or with the root of that.
  void (*fade)(const float* sums, float offset, bool takes_root, float* h, std::int64_t count);
  // out = weights' h
  void (*read_out)(Padded weights, const float* h, float* out);
  void (*set_ramps)(Walls walls, float x, float* ramps);
  // The weighted sum of the boxes, whose ramps and weights are nests x depth.
  float (*sum_boxes)(Padded ramps, const float* weights);
  // Brings the boxes h up to date, and adds to `out` each change times its column of `weights`.
  void (*add_box_changes)(Padded ramps, Padded weights, float* h, float* out);
};

extern const Kernels baseline, avx2, avx512;

}  // namespace fastelm::simd::changes
