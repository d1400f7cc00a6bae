#include "fastelm/models/guided/targets/target_scale.hpp"

#include <numeric>

#include "fastelm/models/guided/targets/bounds.hpp"
#include "fastelm/models/guided/targets/deviance.hpp"
#include "fastelm/models/guided/targets/pilot.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::scale;

// A row that sits at a bound must still do so once it is standardised and rounded.
void set_bounds(const Table& table, Split& split, std::span<const Response> bounds) {
  StandardTargets& targets = split.targets;
  targets.responses.assign(bounds.begin(), bounds.end());
  for (Index k = 0; k < std::ssize(bounds); ++k) {
    Response& standard = targets.standard_responses.emplace_back();
    if (targets.spread[k] == 0) continue;
    standard.floor = coarse((bounds[k].floor - targets.offset[k]) / targets.spread[k]);
    for (Index i = 0; i < split.n_rows(); ++i) {
      const double value = table.targets.values[split.rows[i].source * std::ssize(bounds) + k];
      if (value == bounds[k].floor) standard.floor = targets.values(k, i);
      if (value == bounds[k].cap) standard.cap = targets.values(k, i);
    }
    standard.floor = std::min(standard.floor, standard.cap);
  }
}

// Whether the target has a long tail away from a floor that is near.
bool leans_on_floor(const Table& table, const StandardTargets& targets) {
  const Response& bounds = targets.standard_responses[0];
  if (!(bounds.floor > -kFarthestFloor && bounds.floor < 0) || std::isfinite(bounds.cap))
    return false;
  if (std::abs(std::log10(targets.spread[0])) > kMostDecades) return false;
  double skewness = 0;
  for (Index i = 0; i < targets.values.cols; ++i) {
    skewness +=
        targets.weights[i] * std::pow(targets.values(0, i), 3) / double(targets.values.cols);
  }
  return skewness > (table.times.empty() ? kLeastSkewness : kLeastSkewnessInTime);
}

// The targets measured from their floor, and rounded to a share of that so that small ones count.
// Their values and weights are still to be linearised.
StandardTargets from_floor(const Table& table, const Split& split, double softness) {
  const StandardTargets& plain = split.targets;
  const double floor = plain.responses[0].floor, spread = plain.spread[0];
  StandardTargets targets{.values = FloatMatrix(1, split.n_rows()),
                          .weights = plain.weights,
                          .offset = {floor},
                          .spread = {spread},
                          .responses = {{.floor = floor, .softness = softness * spread}},
                          .standard_responses = {{.floor = 0, .softness = softness}},
                          .plain_values = FloatMatrix(1, split.n_rows()),
                          .plain_weights = plain.weights};
  for (Index i = 0; i < split.n_rows(); ++i) {
    const double amount = table.targets.values[split.rows[i].source] / spread - floor / spread;
    targets.plain_values(0, i) = float(std::exp(coarse(std::log(amount))));
  }
  return targets;
}

// Sets the values and weights for a step of Fisher's scoring from the outputs `at(row)`. A row far
// above its mean would overshoot its own target, so it gets a shorter step and more weight. Their
// product is still its residual, which keeps the mean right.
template <class At>
void linearise(StandardTargets& targets, const At& at) {
  const Response& response = targets.standard_responses[0];
  const Index n = targets.values.cols;
  for (Index i = 0; i < n; ++i) {
    const double output = at(i), target = targets.plain_values(0, i);
    auto [residual, curvature] = descent(response, output, target);
    if (const double room = residual > 0 ? response.inverse(target) - output : 0; room > 0) {
      curvature = std::max(curvature, residual / room);
    }
    targets.values(0, i) = float(output + residual / curvature);
    targets.weights[i] = float(targets.plain_weights[i] * curvature);
  }
  const double mean_weight =
      std::accumulate(targets.weights.begin(), targets.weights.end(), 0.0) / double(n);
  for (float& weight : targets.weights) weight = float(weight / mean_weight);
}

// The pilot's fit under one response.
struct Attempt {
  std::vector<StandardTargets> targets;  // of each split, linearised at the pilot's outputs
  std::vector<double> means;             // of the held-out rows
};

// `mean` is the target's, from its floor. The splits have their own targets again afterwards.
Attempt attempt(const Data& data, std::span<Split> splits, Pilot& pilot, double mean,
                double softness) {
  Attempt result;
  for (Split& split : splits) {
    result.targets.push_back(std::exchange(split.targets, from_floor(data.table, split, softness)));
  }
  const Response response = splits[0].targets.standard_responses[0];
  // Near a soft floor a step would be huge and weightless.
  const float lowest = softness > 0 ? float(response.inverse(kLeastMargin * mean))
                                    : std::numeric_limits<float>::lowest();
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    const ConstFloats amounts = splits[s].targets.plain_values;
    linearise(splits[s].targets,
              [&](Index i) { return response.inverse((amounts(0, i) + mean) / 2); });
  });
  std::vector<FloatMatrix> outputs;
  for (int step = 0; step < kScoringSteps; ++step) {
    outputs = pilot.fit();
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      linearise(splits[s].targets, [&](Index i) { return std::max(outputs[s](0, i), lowest); });
    });
  }
  for (Index s = 0; s < data.n_splits(); ++s) {
    for (Index i = splits[s].n_guides; i < splits[s].n_rows(); ++i) {
      result.means.push_back(response(outputs[s](0, i)));
    }
    std::swap(splits[s].targets, result.targets[s]);
  }
  return result;
}

// Whether the `hard` attempt has the lower squared error, by enough standard errors. A few rows
// with large means would decide that alone, so those count for less.
bool hard_is_better(const Data& data, const Attempt& hard, const Attempt& soft, double mean) {
  double sum = 0, squares = 0, error = 0, variance = tuning::kTiny;
  Index position = 0;
  for (Index s = 0; s < data.n_splits(); ++s) {
    const StandardTargets& targets = hard.targets[s];
    for (Index i = data.splits[s].n_guides; i < data.splits[s].n_rows(); ++i, ++position) {
      const double weight = targets.plain_weights[i], target = targets.plain_values(0, i);
      const double gap = hard.means[position] - soft.means[position];
      const double middle = soft.means[position] + gap / 2;
      const double gain = weight * gap * (target - middle) / (middle + mean);
      sum += gain;
      squares += gain * gain;
      error += weight * (target - middle) * (target - middle);
      variance += weight * (target - mean) * (target - mean);
    }
  }
  return sum > kDoubtInNoise * std::pow(error / variance, 2) * std::sqrt(squares);
}

// A power of two times the mean, so that it does not give the greatest target away.
double softness_for(const Table& table, const StandardTargets& targets, double mean) {
  const double greatest =
      mean + std::ranges::max(std::span(targets.values.data, targets.values.cols));
  const double in_means = std::exp2(std::round(std::log2(kSoftnessInRanges * greatest / mean)));
  return mean * std::min(in_means * (table.times.empty() ? 1 : kRoomToGrow), kMostSoftnessInMeans);
}

}  // namespace

void choose_response(const Data& data, std::span<Split> splits, Random random) {
  const std::vector<Response> bounds = bounds_of(data.table, splits[0].rows);
  for (Split& split : splits) set_bounds(data.table, split, bounds);
  if (bounds.size() != 1 || !leans_on_floor(data.table, splits[0].targets)) return;

  Pilot pilot(data, random);
  const double mean = -splits[0].targets.standard_responses[0].floor;
  const Attempt hard = attempt(data, splits, pilot, mean, 0);
  Attempt soft =
      attempt(data, splits, pilot, mean, softness_for(data.table, splits[0].targets, mean));
  if (hard_is_better(data, hard, soft, mean)) return;
  for (Index s = 0; s < data.n_splits(); ++s) splits[s].targets = std::move(soft.targets[s]);
}

}  // namespace fastelm::guided
