#include "fastelm/models/guided/targets/level.hpp"

#include "fastelm/models/guided/members/likelihood.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {

using namespace tuning::level;

// Newton's method for the logarithm of the mean, which is nearly linear in the shift.
double shift_to_mean(const Response& response, std::span<const double> outputs,
                     std::span<const double> weights, double wanted) {
  double shift = 0;
  for (int step = 0; step < kSteps; ++step) {
    double sum = 0, slope = 0, total = 0;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      sum += weights[i] * (response(outputs[i] + shift) - response.floor);
      slope += weights[i] * response.slope(outputs[i] + shift);
      total += weights[i];
    }
    const double change = std::log((wanted - response.floor) * total / sum) * (sum / slope);
    if (std::isfinite(change)) shift += change;
  }
  return shift;
}

void level_on_mean(const Data& data, Model& model) {
  const Split& split = data.splits[0];
  const StandardTargets& targets = split.targets;
  if (targets.plain_weights.empty() || model.groups.empty()) return;
  const Response& response = targets.standard_responses[0];
  const Index n = std::min(split.n_rows(), kMostRows);
  Matrix outputs =
      bare_outputs(data.team, model, data.table.x, sources_of(std::span(split.rows).first(n)));
  for (Index i = 0; i < n; ++i)
    outputs(0, i) = (outputs(0, i) - targets.offset[0]) / targets.spread[0];

  const auto mean_of = [&](const auto& value) {
    double sum = 0, total = 0;
    for (Index i = 0; i < n; ++i) {
      sum += targets.plain_weights[i] * value(outputs(0, i), targets.plain_values(0, i));
      total += targets.plain_weights[i];
    }
    return sum / total;
  };
  // The sample's own mean tells what its rows should get only as far as X explains the targets.
  const double own = mean_of([](double, double t) { return t; });
  const double error = mean_of([&](double o, double t) { return std::pow(t - response(o), 2); });
  const double variance = mean_of([&](double, double t) { return std::pow(t - own, 2); });
  const double unexplained = error < variance ? error / variance : 1;
  const double wanted = std::lerp(own, observed_mean(targets), unexplained);
  const std::vector<double> weights(targets.plain_weights.begin(),
                                    targets.plain_weights.begin() + n);
  model.intercept(0, 0) +=
      targets.spread[0] * shift_to_mean(response, {outputs.data, std::size_t(n)}, weights, wanted);
}

}  // namespace fastelm::guided
