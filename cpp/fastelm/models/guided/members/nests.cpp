#include "fastelm/models/guided/members/nests.hpp"

#include "fastelm/features/neuron_kernels.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::nests;
using simd::neurons::Ramp;
using simd::neurons::RampSums;

// Is 1 at every input, since the warps keep those far above its threshold.
constexpr Ramp kEverywhere{-1e6f, 1};

// Histograms are filled side by side, since sums into one bin must wait for each other.
constexpr Index kAbreast = 4;

float bin_width(const NestInputs& inputs, Index j) {
  return std::max(inputs.high[j] - inputs.low[j], kNarrowest) / kBins;
}

// The rows of a sample that lie inside a box b, as its walls are added. Their residuals are
// multiplied by b, and their curvatures by b^2.
class Box {
 public:
  explicit Box(Guidance guidance)
      : inputs_(guidance.inputs),
        first_row_(guidance.first_row),
        inside_(std::move(guidance.sample)),
        ridge_(guidance.ridge),
        values_(inside_.count()) {}

  Index n_inside() const { return inside_.count(); }

  Wall add_wall(std::span<const Index> drawn, bool is_blind, Random& random) {
    whole_ = sums_under(kEverywhere);
    whole_.hr += kLeastCurvature;
    Step step{drawn[0]};
    for (Index k = 0; !is_blind && k < std::ssize(drawn); k += kAbreast)
      improve(step, drawn.subspan(k));
    const float* column = &inputs_.x(first_row_, step.input);
    for (Index i = 0; i < n_inside(); ++i) values_[i] = column[inside_.rows[i]];
    if (is_blind) step.place = values_[random.below(n_inside())];
    Wall wall = best_ramp_near(step, random);
    if (goes_outside(wall.ramp, random))
      wall.ramp = {wall.ramp.threshold + 1 / wall.ramp.slope, -wall.ramp.slope};
    keep_inside(wall.ramp);
    return wall;
  }

 private:
  struct Step {
    Index input = 0;
    float place = 0, gain = -1;
  };

  RampSums sums_under(Ramp ramp) const {
    return neuron_kernels().ramp_sums(ramp, values_.data(), inside_.residuals.data(),
                                      inside_.curvatures.data(), n_inside());
  }

  float gain_of(RampSums sums) const {
    const float share = sums.hr * (1 / whole_.hr), slope = sums.gr - whole_.gr * share;
    return slope * slope / (std::abs(sums.hrr - sums.hr * share) + ridge_);
  }

  // Replaces `best` by any better step in the first kAbreast of the inputs.
  void improve(Step& best, std::span<const Index> drawn) const {
    const Index count = std::min(kAbreast, std::ssize(drawn));
    const std::uint8_t* bins[kAbreast] = {};
    for (Index a = 0; a < count; ++a) bins[a] = &inputs_.bins(first_row_, drawn[a]);
    typedef float Pair __attribute__((vector_size(2 * sizeof(float))));
    Pair sums[kBins][kAbreast] = {};
    for (Index i = 0; i < n_inside(); ++i) {
      const Index row = inside_.rows[i];
      const Pair own{inside_.residuals[i], inside_.curvatures[i]};
      for (Index a = 0; a < count; ++a) sums[bins[a][row]][a] += own;
    }
    typedef float Four __attribute__((vector_size(4 * sizeof(float))));
    Four gains[kBins], g = {}, h = {}, most = {};
    const float inverse = 1 / whole_.hr;
    for (Index bin = 0; bin < kBins; ++bin) {
      const Pair* own = sums[bin];
      g += Four{own[0][0], own[1][0], own[2][0], own[3][0]};
      h += Four{own[0][1], own[1][1], own[2][1], own[3][1]};
      const Four share = h * inverse, slope = g - whole_.gr * share, spread = h - h * share;
      gains[bin] = slope * slope / ((spread > 0 ? spread : 0) + ridge_);
      most = gains[bin] > most ? gains[bin] : most;
    }
    for (Index a = 0; a < count; ++a) {
      if (most[a] <= best.gain) continue;
      // Empty bins gain the same as the one before them, and the step goes in their middle.
      Index first = 0;
      while (first + 1 < kBins && gains[first][a] < most[a]) ++first;
      Index end = first + 1;
      while (end < kBins && gains[end][a] == most[a]) ++end;
      const Index j = drawn[a];
      best = {j, inputs_.low[j] + bin_width(inputs_, j) * float(first + 1 + end) / 2, most[a]};
    }
  }

  // Each ramp is centred a random way from the step, and lies within the input's range.
  Wall best_ramp_near(Step step, Random& random) const {
    const Index j = step.input;
    Wall best{j, {}, -1};
    for (Index c = 0; c < kRamps; ++c) {
      const float width = kWidths[c % std::ssize(kWidths)];
      const float reach = width / 2 + bin_width(inputs_, j);
      const float centre = step.place + reach * float(random.uniform() - random.uniform());
      const float start = std::max(centre - width / 2, inputs_.low[j]);
      const float end = std::min(centre + width / 2, inputs_.high[j]);
      const Ramp ramp{start, 1 / std::max(end - start, kNarrowest)};
      const float gain = gain_of(sums_under(ramp));
      if (gain > best.gain) best = {j, ramp, gain};
    }
    return best;
  }

  bool goes_outside(Ramp ramp, Random& random) const {
    if (random.uniform() >= kChanceOfWorseSide)
      return random.uniform() > (values_[random.below(n_inside())] - ramp.threshold) * ramp.slope;
    const RampSums in = sums_under(ramp);
    const float rest = whole_.gr - in.gr;
    return rest * rest * (in.hrr + ridge_) >
           in.gr * in.gr * (whole_.hr - 2 * in.hr + in.hrr + ridge_);
  }

  void keep_inside(Ramp ramp) {
    auto& [rows, g, h] = inside_;
    const Index n = n_inside();
    for (float* each : {g.data(), h.data(), h.data()})
      neuron_kernels().apply_ramp(ramp, values_.data(), each, each, n);
    Index kept = 0;
    for (Index i = 0; i < n; ++i) {
      const bool is_inside = h[i] > 0;
      rows[kept] = rows[i];
      g[kept] = g[i];
      h[kept] = h[i];
      kept += is_inside;
    }
    inside_.resize(kept);
  }

  const NestInputs& inputs_;
  Index first_row_;
  RowSample inside_;
  float ridge_;
  std::vector<float> values_;  // of the wall's input, for the rows inside
  RampSums whole_{};
};

}  // namespace

NestInputs::NestInputs(FloatMatrix values, Index n_guides)
    : x(std::move(values)), bins(n_guides, x.cols) {
  for (Index j = 0; j < x.cols; ++j) {
    const auto [least, most] = std::ranges::minmax(std::span(x.column(j), n_guides));
    low.push_back(least);
    high.push_back(most);
    const float factor = 1 / bin_width(*this, j);
    for (Index i = 0; i < n_guides; ++i)
      bins(i, j) = std::uint8_t(std::min((x(i, j) - least) * factor, float(kBins - 1)));
  }
}

void draw_nest(Guidance guidance, Random random, std::span<Wall> walls) {
  const std::span<const double> chances = guidance.chances;
  const Index n_draws = std::min(kLeastDraws + std::ssize(chances) / kInputsPerDraw, kMostDraws);
  Box box(std::move(guidance));
  std::vector<Index> drawn;
  for (Index depth = 0; depth < std::ssize(walls) && box.n_inside() >= kLeastRowsInside; ++depth) {
    drawn.clear();
    for (Index k = 0; k < n_draws; ++k) {
      const Index j = random.choose(chances);
      if (std::ranges::count(drawn, j) == 0) drawn.push_back(j);
    }
    walls[depth] = box.add_wall(drawn, depth < kMostBlindWalls && random.coin(), random);
  }
}

}  // namespace fastelm::guided
