#include "fastelm/models/guided/blend.hpp"

#include <map>
#include <numeric>

#include "fastelm/models/newton.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::blend;

// The negative log likelihood of the held-out rows, as a function of [shares; intercept].
class Likelihood {
 public:
  explicit Likelihood(const Data& data)
      : team_(data.team),
        is_logistic_(data.problem.labels != nullptr),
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
    const double factor =
        std::accumulate(weights_.begin(), weights_.end(), 0.0) /
        std::inner_product(weights_.begin(), weights_.end(), weights_.begin(), 0.0);
    for (double& weight : weights_) weight *= factor;
    total_weight_ = std::accumulate(weights_.begin(), weights_.end(), 0.0);
    if (is_logistic_) soften_targets();
  }

  Index n_outputs() const { return targets_.rows; }
  double total_weight() const { return total_weight_; }
  const std::vector<double>& constant() const { return constant_; }
  ConstView targets() const { return targets_; }

  // Subtracts from each output its weighted mean, which it returns.
  std::vector<double> centre(View outputs) const {
    std::vector<double> mean(outputs.rows);
    for (Index i = 0; i < outputs.cols; ++i) {
      for (Index k = 0; k < outputs.rows; ++k)
        mean[k] += weights_[i] * outputs(k, i) / total_weight_;
    }
    for (Index i = 0; i < outputs.cols; ++i) {
      for (Index k = 0; k < outputs.rows; ++k) outputs(k, i) -= mean[k];
    }
    return mean;
  }

  // The outputs are constant + x[M + k] + sum_m x[m] inputs[m]. Numeric targets have variance 1.
  // For more than two classes the intercepts' block of the Hessian is replaced by a bound, twice
  // its diagonal.
  Quadratic at(std::span<const ConstView> inputs, ConstView x) const {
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

  // How many times the likelihood overstates the evidence for the blend x, since the rows of a
  // cluster err together. With s the slope of a row's loss as the blend is scaled, it is
  // sum_clusters (sum s)^2 / sum s^2, as in a cluster-robust variance. For lone rows that is 1.
  double design_effect(std::span<const ConstView> inputs, ConstView x) const {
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

 private:
  void fill_outputs(std::span<const ConstView> inputs, ConstView x, Index i,
                    std::span<double> o) const {
    const Index n_members = std::ssize(inputs);
    for (Index k = 0; k < n_outputs(); ++k) {
      o[k] = constant_[k] + x(n_members + k, 0);
      for (Index m = 0; m < n_members; ++m) o[k] += x(m, 0) * inputs[m](k, i);
    }
  }

  // As if one more row had been seen whose class is drawn at the base rates. Classes that the
  // members separate perfectly then get high probabilities, but not certainty.
  void soften_targets() {
    const double doubt = 1 / double(targets_.cols + 1);
    for (Index k = 0; k < n_outputs(); ++k) {
      const double rate =
          n_outputs() == 1 ? 1 / (1 + std::exp(-constant_[k])) : std::exp(constant_[k]);
      for (Index i = 0; i < targets_.cols; ++i) targets_(k, i) += doubt * (rate - targets_(k, i));
    }
  }

  // Replaces a row's outputs by the means that they predict, and returns its loss.
  double predict(std::span<double> o, const double* t) const {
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

  void add_rows(std::span<const ConstView> inputs, ConstView x, Index first, Index end,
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

  Team& team_;
  bool is_logistic_;
  std::vector<double> constant_;
  Matrix targets_;
  std::vector<double> weights_;
  std::vector<Index> clusters_;
  double total_weight_ = 0;
};

// The least of the likelihood plus (pull / 2) sum_m (share_m - mean share)^2, with shares of at
// least zero. The value that it returns is the likelihood's alone.
Minimum minimise(const Likelihood& likelihood, std::span<const ConstView> inputs, double pull,
                 double first_share) {
  const Index n_members = std::ssize(inputs), n = n_members + likelihood.n_outputs();
  Matrix penalty = Matrix::zeros(n, n), start = Matrix::zeros(n, 1);
  fill(penalty.leading(n_members), -pull / double(n_members));
  add_to_diagonal(penalty.leading(n_members), pull);
  add_to_diagonal(penalty, kRidge);
  fill(start.row_range(0, n_members), first_share);
  const auto with_penalty = [&](ConstView x, Quadratic sum) {
    for (Index a = 0; a < n; ++a) {
      const double slope = std::inner_product(x.data, x.data + n, penalty.column(a), 0.0);
      sum.value += x(a, 0) * slope / 2;
      sum.gradient(a, 0) += slope;
    }
    add_scaled(1, penalty, sum.hessian);
    return sum;
  };
  const auto cost = [&](ConstView x) { return with_penalty(x, likelihood.at(inputs, x)); };
  Minimum found =
      minimise_bounded(cost, std::move(start), std::vector<double>(n_members), kLeastGainOfStep);
  found.value -= with_penalty(found.x, Quadratic(n)).value;
  return found;
}

}  // namespace

std::vector<double> constant_outputs(const Targets& targets, bool as_logits) {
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

Blend blend(const Data& data, std::span<const Member> members) {
  const Likelihood likelihood(data);
  const bool is_logistic = data.problem.labels != nullptr;
  const Index n_members = std::ssize(members), n_outputs = data.n_outputs();
  const double constant_value = likelihood.at({}, Matrix::zeros(n_outputs, 1)).value;

  // Each member is first calibrated alone. That makes their shares comparable.
  std::vector<Matrix> calibrated(n_members);
  std::vector<std::vector<double>> means(n_members);
  std::vector<double> gains(n_members), values(n_members);
  data.team.parallel_for(n_members, [&](Index m) {
    calibrated[m] = in_float64(members[m].held_out);
    means[m] = likelihood.centre(calibrated[m]);
    const ConstView own = calibrated[m];
    const Minimum alone = minimise(likelihood, {&own, 1}, 0, 1);
    gains[m] = std::min(alone.x(0, 0), is_logistic ? kMostLogitFactor : kMostNumericFactor);
    values[m] = alone.value;
    scale(calibrated[m], gains[m]);
  });
  // The variance of the noise, in whose units a squared error is a log likelihood.
  const double noise =
      is_logistic ? 1
                  : 2 * std::ranges::min(values) / likelihood.total_weight() / double(n_outputs) +
                        kLeastNoise;

  std::vector<Index> used;
  for (Index m = 0; m < n_members; ++m) {
    if (gains[m] > 0) used.push_back(m);
  }
  Minimum best{Matrix::zeros(n_outputs, 1), constant_value};
  std::vector<ConstView> inputs;
  while (!used.empty()) {
    inputs.clear();
    for (Index m : used) inputs.push_back(calibrated[m]);
    best = minimise(likelihood, inputs, kPull * noise, 1 / double(used.size()));
    const std::span<const double> shares(best.x.data, used.size());
    const Index weakest = std::ranges::min_element(shares) - shares.begin();
    if (shares[weakest] >= kLeastShare || used.size() == 1) break;
    used.erase(used.begin() + weakest);
  }

  // Shrinking towards the constant, as James and Stein's estimator does, removes a blend that
  // gains no more than chance would, and hardly touches any other.
  const double gain =
      (constant_value - best.value) / noise / likelihood.design_effect(inputs, best.x);
  const double trust = gain > kGainByChance ? 1 - std::pow(kGainByChance / gain, 2) : 0;
  Blend result{std::vector<double>(n_members),
               std::vector<double>(n_members),
               likelihood.constant(),
               best.value / likelihood.total_weight() * (is_logistic ? 1 : 2),
               {}};
  if (!is_logistic) result.residuals = copy_of(likelihood.targets());
  for (Index k = 0; k < n_outputs; ++k)
    result.intercept[k] += trust * best.x(std::ssize(used) + k, 0);
  for (Index i = 0; i < result.residuals.cols; ++i) {
    for (Index k = 0; k < n_outputs; ++k) result.residuals(k, i) -= result.intercept[k];
  }
  for (Index position = 0; position < std::ssize(used); ++position) {
    const Index m = used[position];
    result.shares[m] = trust * best.x(position, 0);
    result.factors[m] = result.shares[m] * gains[m];
    for (Index k = 0; k < n_outputs; ++k) result.intercept[k] -= result.factors[m] * means[m][k];
    if (!is_logistic) add_scaled(-result.shares[m], calibrated[m], result.residuals);
  }
  return result;
}

}  // namespace fastelm::guided
