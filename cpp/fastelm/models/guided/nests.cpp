#include "fastelm/models/guided/nests.hpp"

#include <numeric>

#include "fastelm/features/neuron_kernels.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::nests;
using simd::neurons::Ramp;
using simd::neurons::RampSums;

// Is 1 at every input, since the warps keep those far above its threshold.
constexpr Ramp kEverywhere{-1e6f, 1};

// A ramp that starts at `threshold`, and reaches 1 within the input's range.
Ramp random_ramp(float threshold, float low, float high, Random& random) {
  const bool rises = threshold < high && (threshold <= low || random.coin());
  const float room = rises ? high - threshold : threshold - low;
  const float width = std::clamp(room, kNarrowest, kWidths[random.below(std::ssize(kWidths))]);
  return {threshold, (rises ? 1 : -1) / width};
}

}  // namespace

void draw_nest(const Guidance& guidance, Random random, std::span<Wall, kDepth> walls) {
  const auto& kernels = neuron_kernels();
  const ConstFloats x = guidance.x;
  const Index n = x.rows;
  const Index n_candidates =
      std::min<Index>(kLeastCandidates + x.cols / kInputsPerCandidate, kMostCandidates);
  // With b the box so far, these hold g = residual b and h = curvature b^2.
  std::vector<float> g(guidance.residual, guidance.residual + n),
      h(guidance.curvature, guidance.curvature + n), box(n, 1);
  std::vector<std::int32_t> inside(n);
  std::iota(inside.begin(), inside.end(), 0);

  for (Wall& wall : walls) {
    if (std::ssize(inside) < kLeastRowsInside) return;
    const RampSums whole = kernels.ramp_sums(kEverywhere, x.column(0), g.data(), h.data(), n);
    const float total = whole.hr + kLeastCurvature;
    RampSums best{};
    wall.gain = -1;
    for (Index c = 0; c < n_candidates; ++c) {
      const bool explores = double(c) < kExploringShare * double(n_candidates);
      const Index j = explores ? random.choose(guidance.chances) : wall.input;
      // Half of the thresholds lie at rows with large residuals, such as those of a rare class.
      Index row = inside[random.below(std::ssize(inside))];
      for (int rival = 0; c % 2 == 1 && rival < kRivalRows; ++rival) {
        const Index other = inside[random.below(std::ssize(inside))];
        if (std::abs(g[other]) > std::abs(g[row])) row = other;
      }
      const Ramp ramp = random_ramp(x(row, j), guidance.low[j], guidance.high[j], random);
      const RampSums sums = kernels.ramp_sums(ramp, x.column(j), g.data(), h.data(), n);
      const float slope = sums.gr - whole.gr * sums.hr / total;
      const float gain =
          slope * slope / (std::max(sums.hrr - sums.hr * sums.hr / total, 0.0f) + guidance.ridge);
      if (gain > wall.gain) {
        wall = {j, ramp, gain};
        best = sums;
      }
    }

    // The nest goes on either side of the wall: half of the time that with more left to explain,
    // and otherwise one at random, in proportion to its size.
    const float rest = whole.gr - best.gr;
    const bool outside_is_worse =
        rest * rest * (best.hrr + guidance.ridge) >
        best.gr * best.gr * (total - 2 * best.hr + best.hrr + guidance.ridge);
    if (random.coin() ? outside_is_worse : random.uniform() * total > best.hr) {
      wall.ramp = {wall.ramp.threshold + 1 / wall.ramp.slope, -wall.ramp.slope};
    }
    for (float* values : {box.data(), g.data(), h.data(), h.data()}) {
      kernels.apply_ramp(wall.ramp, x.column(wall.input), values, values, n);
    }
    std::size_t kept = 0;
    for (const std::int32_t row : inside) {
      inside[kept] = row;
      kept += box[row] > kInside;
    }
    inside.resize(kept);
  }
}

}  // namespace fastelm::guided
