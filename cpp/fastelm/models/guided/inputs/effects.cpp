#include "fastelm/models/guided/inputs/effects.hpp"

#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/models/guided/tuning/means.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::means;

constexpr int kParts = kFolds + 1;

// For each part, 1 in the lanes that learn from it.
constexpr std::array<Lanes, kParts> kLearns = [] {
  std::array<Lanes, kParts> learns{};
  for (int part = 0; part < kParts; ++part) {
    for (int l = 0; l < kLanes; ++l)
      learns[part][l] = l == kAllRowsLane || (part != l && part < kFolds);
  }
  return learns;
}();

// Minus the loss's first derivative and its second, with respect to one level that is at zero: over
// the rows that a lane learns from, and over the fold that it leaves out.
struct Sums {
  Lanes slope{}, curvature{}, fold_slope{}, fold_curvature{};
};

}  // namespace

AdditiveModel::AdditiveModel(Team& team, const Split& split, ConstFloats targets,
                             std::span<const std::uint8_t> parts, bool is_logistic)
    : team_(team),
      split_(split),
      targets_(targets),
      parts_(parts),
      is_logistic_(is_logistic),
      outputs_(targets.rows * targets.cols) {
  for (Index k = 0; k < targets.rows; ++k) {
    team.checkpoint();
    for (int l = 0; l < kLanes; ++l) {
      double sum = tuning::kTiny, total = 2 * tuning::kTiny;
      for (Index i = 0; i < targets.cols; ++i) {
        const double weight = split.targets.weights[i] * kLearns[parts[i]][l];
        sum += weight * targets(k, i);
        total += weight;
      }
      const double against = targets.rows == 1 ? total - sum : total;
      const double constant =
          is_logistic ? std::log((sum + kPriorRowsOfClass) / (against + kPriorRowsOfClass))
                      : sum / total;
      for (Index i = 0; i < targets.cols; ++i) outputs_[k * targets.cols + i][l] = float(constant);
    }
  }
  differentiate();
}

Effect AdditiveModel::effect_of(std::vector<std::int32_t> groups, Index n_groups,
                                bool may_be_rare) const {
  Effect effect{std::move(groups), n_groups};
  effect.sizes.resize(n_groups);
  effect.levels.resize(n_groups * targets_.rows);
  // A record lies in one part, so it is enough to count up to two of them in each.
  struct Seen {
    Index first = 0;
    int count = 0;
  };
  std::vector<std::array<Seen, kParts>> seen(n_groups);
  for (Index i = 0; i < targets_.cols; ++i) {
    const Index g = effect.groups[i];
    Seen& own = seen[g][parts_[i]];
    if (own.count == 0) own = {split_.clusters[i], 1};
    if (own.first != split_.clusters[i]) own.count = 2;
    const float weight = split_.targets.weights[i];
    for (int l = 0; l < kLanes; ++l) effect.sizes[g][l] += weight * kLearns[parts_[i]][l];
  }
  for (Index g = 0; g < n_groups; ++g) {
    Lanes n_records{};
    for (int part = 0; part < kParts && g > 0; ++part) {
      for (int l = 0; l < kLanes; ++l)
        n_records[l] += kLearns[part][l] * float(seen[g][part].count);
    }
    for (int l = 0; l < kLanes; ++l)
      effect.sizes[g][l] *= n_records[may_be_rare ? kAllRowsLane : l] > 1;
  }
  return effect;
}

void AdditiveModel::differentiate() {
  team_.checkpoint();
  if (is_logistic_) {
    means_.resize(outputs_.size());
    const Index n = targets_.cols * kLanes, n_outputs = targets_.rows;
    neuron_kernels().probabilities({outputs_[0].data(), n, n_outputs, n},
                                   {means_[0].data(), n, n_outputs, n});
  }
  const std::vector<Lanes>& means = is_logistic_ ? means_ : outputs_;
  loss_ = curvature_ = tuning::kTiny;
  for (Index i = 0; i < split_.n_guides; ++i) {
    for (Index k = 0; k < targets_.rows; ++k) {
      const float p = means[k * targets_.cols + i][parts_[i]], weight = split_.targets.weights[i];
      loss_ += weight * (targets_(k, i) - p) * (targets_(k, i) - p);
      curvature_ += weight * (is_logistic_ ? p * (1 - p) : 1);
    }
  }
}

AdditiveModel::Step AdditiveModel::best_step(const Effect& effect) const {
  const Index n_outputs = targets_.rows;
  const std::vector<Lanes>& means = is_logistic_ ? means_ : outputs_;
  // All of K classes move at once, which takes K / (K - 1) times the curvature of each.
  const float linear = !is_logistic_,
              logistic = (1 - linear) * float(n_outputs) / float(std::max<Index>(n_outputs - 1, 1));
  team_.checkpoint();
  std::vector<Sums> sums(effect.levels.size());
  team_.checkpoint();
  for (Index i = 0; i < targets_.cols; ++i) {
    const int part = parts_[i];
    const float x = effect.factors.empty() ? 1 : effect.factors[i];
    const float weight = split_.targets.weights[i] * x;
    for (Index k = 0; k < n_outputs; ++k) {
      const Index at = effect.groups[i] * n_outputs + k;
      const Lanes p = means[k * targets_.cols + i], level = effect.levels[at],
                  learns = kLearns[part];
      const float target = targets_(k, i);
      Lanes slope, curvature;
      Sums& own = sums[at];
      for (int l = 0; l < kLanes; ++l) {
        curvature[l] = weight * x * (logistic * p[l] * (1 - p[l]) + linear);
        slope[l] = weight * (target - p[l]) + curvature[l] * level[l];
        own.slope[l] += learns[l] * slope[l];
        own.curvature[l] += learns[l] * curvature[l];
      }
      if (part == kFolds) continue;
      own.fold_slope[part] += slope[part];
      own.fold_curvature[part] += curvature[part];
    }
  }
  for (Index at = 0; at < std::ssize(sums); ++at) {
    for (int l = 0; l < kLanes; ++l) sums[at].slope[l] *= effect.sizes[at / n_outputs][l] > 0;
  }

  // With level = slope / (curvature + penalty), a fold's loss falls by 2 slope level - curvature
  // level^2.
  const double n_values = double(split_.n_guides * n_outputs);
  float best_penalty = 0;
  double best_gain = std::numeric_limits<double>::lowest();
  for (double rows = kLeastPriorRows; rows <= kMostPriorRows; rows *= 2) {
    team_.checkpoint();
    const float penalty = float(rows * curvature_ / n_values);
    Lanes gains{};
    for (const Sums& own : sums) {
      for (int l = 0; l < kLanes; ++l) {
        const float level = own.slope[l] / (own.curvature[l] + penalty);
        gains[l] += level * (2 * own.fold_slope[l] - level * own.fold_curvature[l]);
      }
    }
    double gain = 0;
    for (float each : gains) gain += each;
    if (gain >= best_gain) best_gain = gain, best_penalty = penalty;
  }

  Step step{std::vector<Lanes>(sums.size()), best_gain * curvature_ / loss_};
  for (std::size_t at = 0; at < sums.size(); ++at) {
    for (int l = 0; l < kLanes; ++l) {
      step.levels[at][l] = sums[at].slope[l] / (sums[at].curvature[l] + best_penalty);
    }
  }
  return step;
}

void AdditiveModel::take(Step step, Effect& effect) {
  const float longest = is_logistic_ ? kLongestLogitStep : std::numeric_limits<float>::max();
  std::vector<Lanes>& moves = step.levels;
  for (std::size_t at = 0; at < moves.size(); ++at) {
    for (int l = 0; l < kLanes; ++l) {
      moves[at][l] = std::clamp(moves[at][l] - effect.levels[at][l], -longest, longest);
      effect.levels[at][l] += moves[at][l];
    }
  }
  for (Index i = 0; i < targets_.cols; ++i) {
    const float x = effect.factors.empty() ? 1 : effect.factors[i];
    for (Index k = 0; k < targets_.rows; ++k) {
      const Lanes move = moves[effect.groups[i] * targets_.rows + k];
      for (int l = 0; l < kLanes; ++l) outputs_[k * targets_.cols + i][l] += x * move[l];
    }
  }
  differentiate();
}

}  // namespace fastelm::guided
