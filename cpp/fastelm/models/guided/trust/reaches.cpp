#include "fastelm/models/guided/trust/reaches.hpp"

#include <cmath>

namespace fastelm::guided {
namespace {

using namespace tuning::reaches;

// A place's ramp, and how far up it that is.
std::pair<Index, double> ramp_of(float place) {
  const Index ramp = std::min(Index(place), kMostRamps - 1);
  return {ramp, place - float(ramp)};
}

struct Step {
  Index input;
  std::array<double, kMostRamps + 1> change = {};
  double merit = 0;  // positive if the step is worth taking
};

class Descent {
 public:
  Descent(const Places& places, std::span<const double> log_sizes, std::span<const double> weights,
          Quantile quantile, ConstView start, std::span<const double> tails)
      : places_(places),
        quantile_(quantile),
        levels_(Matrix::zeros(start.rows, start.cols)),
        has_joined_(start.cols) {
    for (Index i = 0; i < places.at.rows; ++i) {
      if (weights[i] == 0) continue;
      const double tail = tails.empty() ? quantile.tail : tails[i];
      rows_.push_back({i, weights[i], tail, log_sizes[i] - output_of(places, start, i)});
    }
  }

  ConstView levels() const { return levels_; }

  // Finds each row's derivatives, and from them the Newton step of the constant.
  double differentiate() {
    const double sharpness = quantile_.sharpness;
    double squares = 0;
    pull_ = curvature_ = 0;
    for (Entry& row : rows_) {
      const double above = 1 / (1 + std::exp(-sharpness * row.excess));
      row.pull = row.weight * (above - row.tail);
      row.curvature = row.weight * (sharpness * above * (1 - above) + kDamping * row.tail);
      pull_ += row.pull;
      curvature_ += row.curvature;
      squares += row.pull * row.pull;
    }
    dispersion_ = squares / curvature_ + tuning::kTiny;
    return pull_ / curvature_;
  }

  Step step_of(Index input) const {
    const Index n_ramps = places_.n_ramps[input], n = n_ramps + 1;
    Step step{input};
    Matrix all = Matrix::zeros(kMostRamps + 1, kMostRamps + 1);
    double* const pulls = step.change.data();
    for (const Entry& row : rows_) {
      const auto [k, rise] = ramp_of(places_.at(row.index, input));
      pulls[k] += row.pull * (1 - rise);
      pulls[k + 1] += row.pull * rise;
      all(k, k) += row.curvature * (1 - rise) * (1 - rise);
      all(k, k + 1) += row.curvature * (1 - rise) * rise;
      all(k + 1, k + 1) += row.curvature * rise * rise;
    }
    // A ramp's weight is the difference of two neighbouring levels.
    const double ridge = dispersion_ * double(n_ramps) / (quantile_.effect * quantile_.effect);
    for (Index k = 0; k < n_ramps; ++k) {
      const double tension = ridge * (levels_(k + 1, input) - levels_(k, input));
      pulls[k] += tension;
      pulls[k + 1] -= tension;
      all(k, k) += ridge;
      all(k, k + 1) -= ridge;
      all(k + 1, k + 1) += ridge;
    }
    const View system = all.leading(n), change{pulls, n, 1, n};
    if (blas::potrf(system) < n) return {input};
    blas::trsm(Side::Left, system, Op::T, change);
    // Twice the fall in the loss and the log-determinant, both against those of a constant.
    double fall = -pull_ * pull_ / curvature_;
    double volume = -std::log(curvature_) - double(n_ramps) * std::log(ridge);
    for (Index k = 0; k < n; ++k) {
      fall += pulls[k] * pulls[k];
      volume += 2 * std::log(system(k, k));
    }
    blas::trsm(Side::Left, system, Op::N, change);
    const double doubt = input == 0 ? 0 : kDoubt + std::log(double(levels_.cols));
    step.merit = fall / dispersion_ / 2 - (has_joined_[input] ? kLeastGain : volume / 2 + doubt);
    // The line stays flat beyond its last ramp.
    std::fill(step.change.begin() + n, step.change.end(), step.change[n_ramps]);
    return step;
  }

  void take(Step step) {
    for (Index k = 0; k <= kMostRamps; ++k) {
      step.change[k] = std::clamp(step.change[k], -kLongestStep, kLongestStep);
      levels_(k, step.input) += step.change[k];
    }
    for (Entry& row : rows_) {
      row.excess -= level_at(step.change.data(), places_.at(row.index, step.input));
    }
    if (step.merit > 0) has_joined_[step.input] = true;
  }

 private:
  struct Entry {
    Index index;
    double weight, tail, excess;     // the last is u
    double pull = 0, curvature = 0;  // minus the first derivative of the loss, and the second
  };

  const Places& places_;
  Quantile quantile_;
  Matrix levels_;
  std::vector<bool> has_joined_;
  std::vector<Entry> rows_;
  double pull_ = 0, curvature_ = 0;  // of all the rows
  double dispersion_ = 0;            // the loss over this is like a negative log-likelihood
};

}  // namespace

double level_at(const double* line, float place) {
  const auto [ramp, rise] = ramp_of(place);
  return line[ramp] + rise * (line[ramp + 1] - line[ramp]);
}

double output_of(const Places& places, ConstView levels, Index row) {
  double sum = 0;
  for (Index j = 0; j < levels.cols; ++j) {
    const double* line = levels.column(j);
    if (line[0] != 0 || line[kMostRamps] != 0) sum += level_at(line, places.at(row, j));
  }
  return sum;
}

Matrix fit_quantile(const Places& places, std::span<const double> log_sizes,
                    std::span<const double> weights, Quantile quantile, ConstView start,
                    std::span<const double> tails) {
  Descent descent(places, log_sizes, weights, quantile, start, tails);
  std::vector<Step> candidates;
  for (Index j = 0; j < start.cols; ++j) {
    if (places.n_ramps[j] > 0) candidates.push_back({j});
  }
  for (Index round = 0; round < kMostRounds; ++round) {
    if (const double shift = descent.differentiate(); std::abs(shift) > kSettled) {
      Step constant{0};
      constant.change.fill(shift);
      descent.take(constant);
      continue;
    }
    for (Step& step : candidates) step = descent.step_of(step.input);
    std::ranges::stable_sort(candidates, std::greater(), &Step::merit);
    if (candidates.empty() || candidates[0].merit <= 0) break;
    candidates.resize(std::min(std::ssize(candidates), kCandidates));
    descent.take(candidates[0]);
  }
  Matrix levels = copy_of(start);
  add_scaled(1, descent.levels(), levels);
  return levels;
}

}  // namespace fastelm::guided
