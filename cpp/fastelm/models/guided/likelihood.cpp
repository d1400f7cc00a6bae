#include "fastelm/models/guided/likelihood.hpp"

#include <map>
#include <numeric>

#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {

using namespace tuning::blend;

std::vector<double> constant_outputs(const StandardTargets& targets, bool as_logits) {
  const Index n_outputs = targets.values.rows, n = targets.values.cols;
  std::vector<double> outputs(n_outputs);
  for (Index k = 0; k < n_outputs && as_logits; ++k) {
    double in_class = kLeastClassWeight, others = kLeastClassWeight;
    for (Index i = 0; i < n; ++i)
      (targets.values(k, i) > 0 ? in_class : others) += targets.weights[i];
    outputs[k] = std::log(in_class / (n_outputs == 1 ? others : in_class + others));
  }
  return outputs;
}

Likelihood::Likelihood(const Data& data)
    : team_(data.team),
      is_logistic_(data.table.classifies()),
      constant_(constant_outputs(data.splits[0].targets, is_logistic_)),
      targets_(data.n_outputs(), data.n_held_out()) {
  for (const Split& split : data.splits) {
    for (Index i = split.n_guides; i < split.n_rows(); ++i) {
      std::copy_n(split.targets.values.column(i), targets_.rows,
                  targets_.column(std::ssize(weights_)));
      weights_.push_back(split.targets.weights[i]);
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

Quadratic Likelihood::at(std::span<const ConstView> inputs, ConstView x) const {
  const Index n_tasks =
      std::min(ceil_div(targets_.cols * n_outputs(), kOutputsPerTask), kMostTasks);
  std::vector<Quadratic> parts(n_tasks);
  team_.parallel_for(n_tasks, [&](Index task) {
    parts[task] = Quadratic(x.rows);
    add_rows(inputs, x, task * targets_.cols / n_tasks, (task + 1) * targets_.cols / n_tasks,
             parts[task]);
  });
  for (Index task = 1; task < n_tasks; ++task) {
    parts[0].value += parts[task].value;
    add_scaled(1, parts[task].gradient, parts[0].gradient);
    add_scaled(1, parts[task].hessian, parts[0].hessian);
  }
  return std::move(parts[0]);
}

double Likelihood::design_effect(std::span<const ConstView> inputs, ConstView x) const {
  std::map<Index, double> of_cluster;
  std::vector<double> outputs(n_outputs()), p(n_outputs());
  double apart = 0, together = 0;
  for (Index i = 0; i < targets_.cols; ++i) {
    fill_outputs(inputs, x, i, outputs);
    p = outputs;
    predict(p, targets_.column(i));
    double slope = 0;
    for (Index k = 0; k < n_outputs(); ++k) {
      slope += weights_[i] * (p[k] - targets_(k, i)) * (outputs[k] - constant_[k]);
    }
    of_cluster[clusters_[i]] += slope;
    apart += slope * slope;
  }
  for (const auto& [cluster, slope] : of_cluster) together += slope * slope;
  return together > apart ? together / apart : 1;
}

void Likelihood::fill_outputs(std::span<const ConstView> inputs, ConstView x, Index i,
                              std::span<double> o) const {
  const Index n_members = std::ssize(inputs);
  for (Index k = 0; k < n_outputs(); ++k) {
    o[k] = constant_[k] + x(n_members + k, 0);
    for (Index m = 0; m < n_members; ++m) o[k] += x(m, 0) * inputs[m](k, i);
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

double Likelihood::predict(std::span<double> o, const double* t) const {
  const Index n = n_outputs();
  double loss = 0;
  if (!is_logistic_) {
    for (Index k = 0; k < n; ++k) loss += (o[k] - t[k]) * (o[k] - t[k]) / 2;
    return loss;
  }
  const double top = n == 1 ? std::max(o[0], 0.0) : std::ranges::max(o);
  double sum = n == 1 ? std::exp(-top) : 0;
  for (Index k = 0; k < n; ++k) {
    loss -= t[k] * o[k];
    sum += o[k] = std::exp(o[k] - top);
  }
  for (double& odds : o) odds /= sum;
  return loss + top + std::log(sum);
}

void Likelihood::add_rows(std::span<const ConstView> inputs, ConstView x, Index first, Index end,
                          Quadratic& sum) const {
  const Index n_members = std::ssize(inputs), n = n_outputs();
  std::vector<double> p(n), mean(n_members), gap(n_members);
  for (Index i = first; i < end; ++i) {
    const double w = weights_[i];
    fill_outputs(inputs, x, i, p);
    sum.value += w * predict(p, targets_.column(i));
    const bool is_softmax = is_logistic_ && n > 1;
    for (Index m = 0; m < n_members && is_softmax; ++m) {
      mean[m] = std::inner_product(p.begin(), p.end(), inputs[m].column(i), 0.0);
    }
    for (Index k = 0; k < n; ++k) {
      const double error = w * (p[k] - targets_(k, i));
      const double curvature = w * (is_softmax ? p[k] : is_logistic_ ? p[k] * (1 - p[k]) : 1);
      sum.gradient(n_members + k, 0) += error;
      sum.hessian(n_members + k, n_members + k) += curvature * (is_softmax ? 2 * (1 - p[k]) : 1);
      for (Index m = 0; m < n_members; ++m) {
        gap[m] = inputs[m](k, i) - mean[m];
        sum.gradient(m, 0) += error * gap[m];
        sum.hessian(m, n_members + k) += curvature * gap[m];
        for (Index l = 0; l <= m; ++l) sum.hessian(l, m) += curvature * gap[l] * gap[m];
      }
    }
  }
}

}  // namespace fastelm::guided
