#include "fastelm/models/guided/loss.hpp"

#include <numeric>

#include "fastelm/features/neuron_kernels.hpp"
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
      targets_(transposed(data.team, split.targets.values)),
      weights_(split.targets.weights) {}

Matrix Loss::best_constant(Index n_fitted) const {
  const auto end = weights_.begin() + n_fitted;
  const double total = std::accumulate(weights_.begin(), end, 0.0);
  Matrix constant(targets_.cols, 1);
  for (Index k = 0; k < targets_.cols; ++k) {
    const double sum = std::inner_product(weights_.begin(), end, targets_.column(k), 0.0);
    const double against = targets_.cols == 1 ? total - sum : total;
    constant(k, 0) = is_logistic_
                         ? std::log((sum + kPriorRows) / (std::max(against, 0.0) + kPriorRows))
                         : sum / total;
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
    if (is_logistic_) {
      for (Index i = 0; i < count; ++i)
        curvature[i] = weight[i] * (p[i] * (1 - p[i]) + kLeastCurvature);
    } else {
      std::copy_n(weight, count, curvature);
    }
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
        loss += weight * (target - p) * (target - p);
      } else if (target > 0 || fitted.cols == 1) {
        loss -= weight * std::log((target > 0 ? p : 1 - p) + kLeastProbability);
      }
    }
  }
  return loss;
}

float Loss::scale() const { return is_logistic_ ? kLogLossScale : 1; }

double Loss::longest_step() const {
  return is_logistic_ ? kLongestLogitStep : std::numeric_limits<double>::infinity();
}

}  // namespace fastelm::guided
