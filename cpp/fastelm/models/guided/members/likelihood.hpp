// The loss that the blend minimises: the log loss for classes, or else that of deviance.hpp.
#pragma once

#include "fastelm/models/guided/member.hpp"
#include "fastelm/models/newton.hpp"

namespace fastelm::guided {

// The weighted mean of a single target over all the rows, in standard units.
double observed_mean(const StandardTargets& targets);

// The outputs of a model that ignores X.
std::vector<double> constant_outputs(const StandardTargets& targets, bool as_logits);

// The negative log likelihood of the held-out rows, as a function of [shares; intercept].
class Likelihood {
 public:
  explicit Likelihood(const Data& data);

  Index n_outputs() const { return targets_.rows; }
  const std::vector<double>& constant() const { return constant_; }
  ConstView targets() const { return targets_; }

  // Subtracts from each output its weighted mean, which it returns.
  std::vector<double> centre(View outputs) const;

  // Where to start the search for the factor of one centred input. Among many classes, Newton's
  // first step from zero would leap far beyond it, so that step is cut off where a row's own class
  // has even odds on average.
  double first_factor(ConstView input) const;

  // With n inputs, output k is constant[k] + x[n + k] + sum_m x[m] inputs[m](k, row).
  // For more than two classes the intercepts' block of the Hessian is replaced by a bound, twice
  // its diagonal.
  Quadratic at(std::span<const ConstView> inputs, ConstView x) const;

  // How many times the likelihood overstates the evidence for the blend x, since the rows of a
  // cluster err together. With s the slope of a row's loss as the blend is scaled, it is
  // sum_clusters (sum s)^2 / sum s^2, as in a cluster-robust variance. For lone rows that is 1.
  double design_effect(std::span<const ConstView> inputs, ConstView x) const;

  // The squared slopes of the rows' losses over their curvatures. Dividing by it makes a deviance
  // a log likelihood.
  double dispersion(std::span<const ConstView> inputs, ConstView x) const;

 private:
  // A Quadratic without the zeros between the intercepts, which would grow with the classes'
  // square.
  struct Sums {
    double value = 0;
    Matrix gradient,
        by_shares;  // the latter has the Hessian's first columns, from the diagonal down
    std::vector<double> by_intercepts;
  };

  void fill_outputs(std::span<const ConstView> inputs, ConstView x, Index i,
                    std::span<double> o) const;

  // As if one more row had been seen whose class is drawn at the base rates. Classes that the
  // members separate perfectly then get high probabilities, but not certainty.
  void soften_targets();

  // Returns a row's loss, and overwrites its outputs. A softmax's curvatures are its probabilities.
  double differentiate(std::span<double> o, const double* t, std::span<double> errors,
                       std::span<double> curvatures) const;

  Sums sum_rows(std::span<const ConstView> inputs, ConstView x, Index first, Index end) const;

  Team& team_;
  bool is_logistic_;
  std::vector<double> constant_;
  std::vector<Response> responses_;
  Matrix targets_;
  std::vector<double> weights_;
  std::vector<Index> clusters_;
  double total_weight_ = 0;
};

}  // namespace fastelm::guided
