#include "fastelm/models/guided/members/loss.hpp"

#include <numeric>

#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/models/guided/targets/deviance.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::loss;

Floats probabilities(Floats logits, Floats out) {
  neuron_kernels().probabilities({logits.data, logits.rows, logits.cols, logits.stride},
                                 {out.data, out.rows, out.cols, out.stride});
  return out;
}

}  // namespace

Loss::Loss(const Data& data, const Split& split)
    : is_logistic_(data.table.classifies()),
      targets_(transposed(data.team, split.targets.observed())),
      weights_(split.targets.observed_weights()),
      responses_(standard_responses(split.targets)) {
  if (is_logistic_) {
    scale_ = kLogLossScale;
    longest_step_ = kLongestLogitStep;
  } else if (const Response& response = responses_[0]; response.softness > 0) {
    scale_ = float(descent(response, best_constant(targets_.rows)(0, 0), 0).curvature);
    longest_step_ = kLongestLogitStep * response.softness;
  }
}

Matrix Loss::best_constant(Index n_fitted) const {
  const auto end = weights_.begin() + n_fitted;
  const double total = std::accumulate(weights_.begin(), end, 0.0);
  Matrix constant(targets_.cols, 1);
  for (Index k = 0; k < targets_.cols; ++k) {
    const double sum = std::inner_product(weights_.begin(), end, targets_.column(k), 0.0);
    const double against = targets_.cols == 1 ? total - sum : total;
    if (is_logistic_) {
      constant(k, 0) = std::log((sum + kPriorRows) / (std::max(against, 0.0) + kPriorRows));
    } else if (responses_[k].softness > 0) {  // the floor is 0, and the guides may all be on it
      constant(k, 0) = responses_[k].inverse((sum + kPriorRows) / total);
    } else {
      constant(k, 0) = sum / total;
    }
  }
  return constant;
}

void Loss::differentiate(Index first, Floats outputs, Floats residuals, Floats curvatures) const {
  const Floats fitted = is_logistic_ ? probabilities(outputs, residuals) : outputs;
  const float* weight = weights_.data() + first;
  const Index count = outputs.rows;
  for (Index k = 0; k < fitted.cols; ++k) {
    const float *p = fitted.column(k), *target = targets_.column(k) + first;
    float *residual = residuals.column(k), *curvature = curvatures.column(k);
    if (!is_logistic_) {
      descend(responses_[k], p, target, weight, count, residual, curvature);
      continue;
    }
    for (Index i = 0; i < count; ++i)
      curvature[i] = weight[i] * (p[i] * (1 - p[i]) + kLeastCurvature);
    for (Index i = 0; i < count; ++i) residual[i] = weight[i] * (target[i] - p[i]);
  }
}

double Loss::total(Index first, Floats outputs, Floats spare) const {
  const Floats fitted = is_logistic_ ? probabilities(outputs, spare) : outputs;
  double loss = 0;
  for (Index k = 0; k < fitted.cols; ++k) {
    for (Index i = 0; i < fitted.rows; ++i) {
      const float target = targets_(first + i, k), p = fitted(i, k), weight = weights_[first + i];
      if (!is_logistic_) {
        loss += weight * 2 * deviance(responses_[k], p, target);
      } else if (target > 0 || fitted.cols == 1) {
        loss -= weight * std::log((target > 0 ? p : 1 - p) + kLeastProbability);
      }
    }
  }
  return loss;
}

}  // namespace fastelm::guided
