#include "fastelm/simd/fused.hpp"

#include "fastelm/simd/functions.hpp"

namespace fastelm::simd::fused {
namespace {

using Count = std::int64_t;
using V = Vector<double>;

// The vectors of rows that go through a neuron together. Their sums and outputs stay in registers.
constexpr int kStrip = kVectorBytes == 64 ? 6 : 4;
// Beyond this, softplus is a hinge to within 5e-18. Far beyond, it passes through slow subnormals.
constexpr double kStraightFrom = 40;

template <int kVectors>
[[gnu::flatten]] void add_strip(const Nests& nests, const Readout& job, const double* x, V* sums) {
  for (Count p = 0; p < nests.count; ++p) {
    V box[kVectors];
    for (V& each : box) each = 1;
    for (Count k = 0; k < nests.depth; ++k) {
      const double slope = nests.slopes[p + k * nests.slope_stride];
      if (slope == 0) break;  // this box is empty, and so are those within it
      const V threshold = nests.thresholds[p + k * nests.threshold_stride];
      const V weight = job.weights[(p + k * nests.count) * job.weight_stride];
      const double* input = x + nests.inputs[p + k * nests.input_stride] * job.rows;
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        box[v] = box[v] * clip((V::load(input + v * V::kLanes) - threshold) * slope, 0, 1);
        sums[v] = mul_add(box[v], weight, sums[v]);
      }
    }
  }
}

template <int kVectors>
[[gnu::flatten]] void add_strip(const Hinges& layer, const Readout& job, const double* x, V* sums) {
  for (Count k = 0; k < layer.count; ++k) {
    V z[kVectors];
    for (V& each : z) each = layer.biases[k];
    for (Count entry = layer.starts[k]; entry < layer.starts[k + 1]; ++entry) {
      const double* input = x + layer.inputs[entry] * job.rows;
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        z[v] = mul_add(V::load(input + v * V::kLanes), layer.weights[entry], z[v]);
      }
    }
    // Every vector takes a step before any takes the next, since each step is a long chain.
    V decays[kVectors];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      decays[v] = Exponential<double>(-at_most(abs(z[v]), kStraightFrom)).value();
    }
    const V weight = job.weights[k * job.weight_stride];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = mul_add(at_least(z[v], 0) + log_of_one_plus(decays[v]), weight, sums[v]);
    }
  }
}

// The rows from `first` on, in strips of kVectors and then in narrower ones.
template <int kVectors, class Group>
void read_out(const Group& group, const Readout& job, Count first) {
  for (; first + kVectors * V::kLanes <= job.rows; first += kVectors * V::kLanes) {
    V sums[kVectors];
    for (V& sum : sums) sum = 0;
    add_strip<kVectors>(group, job, job.x + first, sums);
    for (int v = 0; v < kVectors; ++v) sums[v].store(job.sums + first + v * V::kLanes);
  }
  if constexpr (kVectors > 1) read_out<kVectors / 2>(group, job, first);
}

template <class Group>
[[gnu::flatten]] void all_rows(const Group& group, const Readout& job) {
  read_out<kStrip>(group, job, 0);
}

}  // namespace

constinit const Kernels FASTELM_CATALOGUE{all_rows<Nests>, all_rows<Hinges>};

}  // namespace fastelm::simd::fused
