#include "fastelm/simd/changes.hpp"

#include "fastelm/simd/functions.hpp"

namespace fastelm::simd::changes {
namespace {

using Count = std::int64_t;
using V = Vector<float>;
constexpr int kLanes = V::kLanes;
// e^-60 stands for anything smaller, since subnormal numbers would slow all that follows.
constexpr float kFarthest = 60;

float total(V v) {
  float sum = 0;
  for (int i = 0; i < kLanes; ++i) sum += v.lanes[i];
  return sum;
}

template <int kCount>
void add_some_columns(Padded a, const Count* columns, const float* steps, float* z) {
  const float* from[kCount];
  V step[kCount];
  for (int k = 0; k < kCount; ++k) from[k] = a.data + columns[k] * a.rows, step[k] = steps[k];
  for (Count i = 0; i < a.rows; i += kLanes) {
    V sum = V::load(z + i);
#pragma GCC unroll 4
    for (int k = 0; k < kCount; ++k) sum = mul_add(V::load(from[k] + i), step[k], sum);
    sum.store(z + i);
  }
}

[[gnu::flatten]] void add_columns(Padded a, const Count* columns, const float* steps, Count count,
                                  float* z) {
  Count k = 0;
  for (; k + 4 <= count; k += 4) add_some_columns<4>(a, columns + k, steps + k, z);
  for (; k + 2 <= count; k += 2) add_some_columns<2>(a, columns + k, steps + k, z);
  if (k < count) add_some_columns<1>(a, columns + k, steps + k, z);
}

[[gnu::flatten]] void move_point(const float* centres, float from, float to, float* distances,
                                 Count count) {
  for (Count i = 0; i < count; i += kLanes) {
    const V centre = V::load(centres + i);
    (V::load(distances + i) + (abs(centre - to) - abs(centre - from))).store(distances + i);
  }
}

[[gnu::flatten]] void fade(const float* sums, float offset, bool takes_root, float* h,
                           Count count) {
  for (Count i = 0; i < count; i += kLanes) {
    const V sum = at_least(V::load(sums + i) + offset, 0);
    Exponential<float>(-at_most(takes_root ? sqrt(sum) : sum, kFarthest)).value().store(h + i);
  }
}

[[gnu::flatten]] void read_out(Padded weights, const float* h, float* out) {
  for (Count k = 0; k < weights.cols; ++k) {
    const float* column = weights.data + k * weights.rows;
    V even = 0, odd = 0;
    Count i = 0;
    for (; i + 2 * kLanes <= weights.rows; i += 2 * kLanes) {
      even = mul_add(V::load(column + i), V::load(h + i), even);
      odd = mul_add(V::load(column + i + kLanes), V::load(h + i + kLanes), odd);
    }
    if (i < weights.rows) even = mul_add(V::load(column + i), V::load(h + i), even);
    out[k] = total(even + odd);
  }
}

[[gnu::flatten]] void set_ramps(Walls walls, float x, float* ramps) {
  for (Count i = 0; i < walls.count; i += kLanes) {
    const int lanes = walls.count - i < kLanes ? int(walls.count - i) : kLanes;
    float ramp[kLanes];
    const V rise = (x - V::load(walls.thresholds + i, lanes)) * V::load(walls.slopes + i, lanes);
    clip(rise, 0, 1).store(ramp);
#pragma GCC unroll 4
    for (int lane = 0; lane < lanes; ++lane) ramps[walls.places[i + lane]] = ramp[lane];
  }
}

// By Horner's rule, from each nest's innermost box outwards.
[[gnu::flatten]] float sum_boxes(Padded ramps, const float* weights) {
  V sum = 0;
  for (Count i = 0; i < ramps.rows; i += kLanes) {
    V inner = 0;
    for (Count at = i + (ramps.cols - 1) * ramps.rows; at >= 0; at -= ramps.rows) {
      inner = V::load(ramps.data + at) * (inner + V::load(weights + at));
    }
    sum = sum + inner;
  }
  return total(sum);
}

[[gnu::flatten]] void add_box_changes(Padded ramps, Padded weights, float* h, float* out) {
  for (Count i = 0; i < ramps.rows; i += kLanes) {
    V box = 1;
    for (Count at = i; at < ramps.rows * ramps.cols; at += ramps.rows) {
      box = box * V::load(ramps.data + at);
      const V change = box - V::load(h + at);
      const V::Mask has_changed = abs(change) > 0;
      if (!V::any(has_changed)) continue;
      box.store(h + at);
      unsigned lanes = 0;
      for (int lane = 0; lane < kLanes; ++lane) lanes |= has_changed[lane] & 1u << lane;
      for (; lanes != 0; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        const Count column = at + lane;
        const float step = change.lanes[lane];
        add_some_columns<1>(weights, &column, &step, out);
      }
    }
  }
}

}  // namespace

constinit const Kernels FASTELM_CATALOGUE{add_columns, move_point, fade,           read_out,
                                          set_ramps,   sum_boxes,  add_box_changes};

}  // namespace fastelm::simd::changes
