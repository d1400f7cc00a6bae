#include "fastelm/models/guided/members/likelihood.hpp"

#include <map>
#include <numeric>

#include "fastelm/models/guided/targets/deviance.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {

using namespace tuning::blend;

namespace {

double dot(const double* a, const double* b, Index n) {
  return std::transform_reduce(a, a + n, b, 0.0);
}

}  // namespace

double observed_mean(const StandardTargets& targets) {
  const ConstFloats values = targets.observed();
  const std::span<const float> weights = targets.observed_weights();
  double sum = 0;
  for (Index i = 0; i < values.cols; ++i) sum += double(weights[i]) * values(0, i);
  return sum / std::accumulate(weights.begin(), weights.end(), 0.0);
}

std::vector<double> constant_outputs(const StandardTargets& targets, bool as_logits) {
  const Index n_outputs = targets.values.rows, n = targets.values.cols;
  std::vector<double> outputs(n_outputs);
  for (Index k = 0; k < n_outputs && as_logits; ++k) {
    double in_class = kLeastClassWeight, others = kLeastClassWeight;
    for (Index i = 0; i < n; ++i)
      (targets.values(k, i) > 0 ? in_class : others) += targets.weights[i];
    outputs[k] = std::log(in_class / (n_outputs == 1 ? others : in_class + others));
  }
  if (const Response response = standard_responses(targets)[0]; response.softness > 0) {
    outputs[0] = response.inverse(observed_mean(targets));
  }
  return outputs;
}

Likelihood::Likelihood(const Data& data)
    : team_(data.team),
      is_logistic_(data.table.classifies()),
      constant_(constant_outputs(data.splits[0].targets, is_logistic_)),
      responses_(standard_responses(data.splits[0].targets)),
      targets_(data.n_outputs(), data.n_held_out()) {
  for (const Split& split : data.splits) {
    for (Index i = split.n_guides; i < split.n_rows(); ++i) {
      std::copy_n(split.targets.observed().column(i), targets_.rows,
                  targets_.column(std::ssize(weights_)));
      weights_.push_back(split.targets.observed_weights()[i]);
      clusters_.push_back(split.clusters[i]);
    }
  }
  // Unequal weights tell less than equal ones, so they are scaled to sum to the effective number
  // of rows, (sum w)^2 / sum w^2. Otherwise a few heavy rows would pass for firm evidence.
  const double factor = std::accumulate(weights_.begin(), weights_.end(), 0.0) /
                        std::inner_product(weights_.begin(), weights_.end(), weights_.begin(), 0.0);
  for (double& weight : weights_) weight *= factor;
  total_weight_ = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  if (is_logistic_) soften_targets();
}

std::vector<double> Likelihood::centre(View outputs) const {
  std::vector<double> mean(outputs.rows);
  for (Index i = 0; i < outputs.cols; ++i) {
    for (Index k = 0; k < outputs.rows; ++k) mean[k] += weights_[i] * outputs(k, i) / total_weight_;
  }
  for (Index i = 0; i < outputs.cols; ++i) {
    for (Index k = 0; k < outputs.rows; ++k) outputs(k, i) -= mean[k];
  }
  return mean;
}

double Likelihood::first_factor(ConstView input) const {
  const Index n = n_outputs();
  if (!is_logistic_ || n == 1) return 1;
  double own = 0, squares = 0;
  for (Index i = 0; i < input.cols; ++i) {
    own += weights_[i] / total_weight_ * dot(targets_.column(i), input.column(i), n);
    squares += weights_[i] / total_weight_ * dot(input.column(i), input.column(i), n);
  }
  return own > 0 ? std::min(double(n) * own / squares, std::log(double(n)) / own) : 0;
}

Quadratic Likelihood::at(std::span<const ConstView> inputs, ConstView x) const {
  const Index n_tasks =
      std::min(ceil_div(targets_.cols * n_outputs(), kOutputsPerTask), kMostTasks);
  const Index n_members = std::ssize(inputs);
  std::vector<Sums> parts(n_tasks);
  team_.parallel_for(n_tasks, [&](Index task) {
    parts[task] =
        sum_rows(inputs, x, task * targets_.cols / n_tasks, (task + 1) * targets_.cols / n_tasks);
  });
  Quadratic sum(x.rows);
  for (const Sums& part : parts) {
    sum.value += part.value;
    add_scaled(1, part.gradient, sum.gradient);
    add_scaled(1, transposed(part.by_shares), sum.hessian.row_range(0, n_members));
    for (Index k = 0; k < n_outputs(); ++k)
      sum.hessian(n_members + k, n_members + k) += part.by_intercepts[k];
  }
  return sum;
}

double Likelihood::design_effect(std::span<const ConstView> inputs, ConstView x) const {
  std::map<Index, double> of_cluster;
  std::vector<double> outputs(n_outputs()), p(n_outputs()), errors(n_outputs()), spare(n_outputs());
  double apart = 0, together = 0;
  for (Index i = 0; i < targets_.cols; ++i) {
    fill_outputs(inputs, x, i, outputs);
    p = outputs;
    differentiate(p, targets_.column(i), errors, spare);
    double slope = 0;
    for (Index k = 0; k < n_outputs(); ++k) {
      slope += weights_[i] * errors[k] * (outputs[k] - constant_[k]);
    }
    of_cluster[clusters_[i]] += slope;
    apart += slope * slope;
  }
  for (const auto& [cluster, slope] : of_cluster) together += slope * slope;
  return together > apart ? together / apart : 1;
}

double Likelihood::dispersion(std::span<const ConstView> inputs, ConstView x) const {
  std::vector<double> outputs(n_outputs());
  double squares = 0, curvatures = 0;
  for (Index i = 0; i < targets_.cols; ++i) {
    fill_outputs(inputs, x, i, outputs);
    for (Index k = 0; k < n_outputs(); ++k) {
      const auto [residual, curvature] = descent(responses_[k], outputs[k], targets_(k, i));
      squares += weights_[i] * residual * residual;
      curvatures += weights_[i] * curvature;
    }
  }
  return squares / curvatures;
}

void Likelihood::fill_outputs(std::span<const ConstView> inputs, ConstView x, Index i,
                              std::span<double> o) const {
  const Index n_members = std::ssize(inputs);
  for (Index k = 0; k < n_outputs(); ++k) o[k] = constant_[k] + x(n_members + k, 0);
  for (Index m = 0; m < n_members; ++m) {
    const double share = x(m, 0), *input = inputs[m].column(i);
    for (Index k = 0; k < std::ssize(o); ++k) o[k] += share * input[k];
  }
}

void Likelihood::soften_targets() {
  const double doubt = 1 / double(targets_.cols + 1);
  for (Index k = 0; k < n_outputs(); ++k) {
    const double rate =
        n_outputs() == 1 ? 1 / (1 + std::exp(-constant_[k])) : std::exp(constant_[k]);
    for (Index i = 0; i < targets_.cols; ++i) targets_(k, i) += doubt * (rate - targets_(k, i));
  }
}

double Likelihood::differentiate(std::span<double> o, const double* t, std::span<double> errors,
                                 std::span<double> curvatures) const {
  const Index n = n_outputs();
  double loss = 0;
  if (!is_logistic_) {
    for (Index k = 0; k < n; ++k) {
      const auto [residual, curvature] = descent(responses_[k], o[k], t[k]);
      loss += deviance(responses_[k], o[k], t[k]);
      errors[k] = -residual;
      curvatures[k] = curvature;
    }
    return loss;
  }
  const double top = n == 1 ? std::max(o[0], 0.0) : std::ranges::max(o);
  double sum = n == 1 ? std::exp(-top) : 0;
  loss = top - dot(t, o.data(), n);
  for (double& output : o) sum += output = std::exp(output - top);
  for (Index k = 0; k < n; ++k) {
    const double p = o[k] * (1 / sum);
    errors[k] = p - t[k];
    curvatures[k] = n == 1 ? p * (1 - p) : p;
  }
  return loss + std::log(sum);
}

Likelihood::Sums Likelihood::sum_rows(std::span<const ConstView> inputs, ConstView x, Index first,
                                      Index end) const {
  const Index n_members = std::ssize(inputs), n = n_outputs();
  const bool is_softmax = is_logistic_ && n > 1;
  Sums sum{0, Matrix::zeros(x.rows, 1), Matrix::zeros(x.rows, n_members), std::vector<double>(n)};
  std::vector<double> o(n), errors(n), curvatures(n), weighted(n);
  Matrix gaps(n, n_members);
  for (Index i = first; i < end; ++i) {
    const double w = weights_[i];
    fill_outputs(inputs, x, i, o);
    sum.value += w * differentiate(o, targets_.column(i), errors, curvatures);
    for (Index k = 0; k < n; ++k) {
      sum.gradient(n_members + k, 0) += w * errors[k];
      sum.by_intercepts[k] += w * curvatures[k] * (is_softmax ? 2 * (1 - curvatures[k]) : 1);
    }
    for (Index m = 0; m < n_members; ++m) {
      const double* input = inputs[m].column(i);
      const double mean = is_softmax ? dot(curvatures.data(), input, n) : 0;
      double *gap = gaps.column(m), *mixed = &sum.by_shares(n_members, m);
      for (Index k = 0; k < n; ++k) {
        gap[k] = input[k] - mean;
        mixed[k] += weighted[k] = w * curvatures[k] * gap[k];
      }
      sum.gradient(m, 0) += w * dot(errors.data(), gap, n);
      for (Index l = 0; l <= m; ++l) sum.by_shares(m, l) += dot(weighted.data(), gaps.column(l), n);
    }
  }
  return sum;
}

}  // namespace fastelm::guided
