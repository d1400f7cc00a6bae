#include "fastelm/models/guided/targets/deviance.hpp"

#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::loss;

double within_reach(const Response& response, double output) {
  return std::max(output, response.floor - kDeepestBend * response.softness);
}

// The steps below are templates so that whole columns can take them in float32.
template <class T>
Descent hard_descent(T output, T target, T floor, T cap) {
  const T mean = std::min(std::max(output, floor), cap);
  const bool is_content = (mean != output) & (mean == target);
  return {target - mean, is_content ? kLeastCurvature : 1};
}

// `amount` and `mean` are measured from the floor.
template <class T>
Descent soft_descent(T amount, T mean, T slope) {
  return {(amount - mean) * (slope / mean), slope * (slope / mean)};
}

}  // namespace

double deviance(const Response& response, double output, double target) {
  if (response.softness == 0) {
    const double mean = std::clamp(output, response.floor, response.cap);
    return (target - mean) * ((target - mean) / 2 + (mean - output));
  }
  const double amount = target - response.floor;
  const double mean = response(within_reach(response, output)) - response.floor;
  return (amount > 0 ? amount * std::log(amount / mean) : 0) - amount + mean;
}

Descent descent(const Response& response, double output, double target) {
  const auto [floor, cap, softness] = response;
  if (softness == 0) return hard_descent(output, target, floor, cap);
  output = within_reach(response, output);
  return soft_descent(target - floor, response(output) - floor, response.slope(output));
}

void descend(const Response& response, const float* outputs, const float* targets,
             const float* weights, Index count, float* residuals, float* curvatures) {
  const float floor = float(response.floor), cap = float(response.cap);
  const float softness = float(response.softness);
  const auto write = [&](Index i, Descent own) {
    residuals[i] = weights[i] * float(own.residual);
    curvatures[i] = weights[i] * float(own.curvature);
  };
  if (softness == 0) {
    for (Index i = 0; i < count; ++i) write(i, hard_descent(outputs[i], targets[i], floor, cap));
    return;
  }
  float *bends = residuals, *slopes = curvatures;
  for (Index i = 0; i < count; ++i)
    bends[i] = std::max((outputs[i] - floor) / softness, -kDeepestBend);
  neuron_kernels().probabilities({bends, count, 1, count}, {slopes, count, 1, count});
  neuron_kernels().softplus({bends, count, 1, count});
  for (Index i = 0; i < count; ++i)
    write(i, soft_descent(targets[i] - floor, softness * bends[i], slopes[i]));
}

std::vector<Response> standard_responses(const StandardTargets& targets) {
  std::vector<Response> responses = targets.standard_responses;
  responses.resize(targets.values.rows);
  return responses;
}

}  // namespace fastelm::guided
