#include "fastelm/models/guided/members/blend.hpp"

#include <numeric>

#include "fastelm/models/guided/members/likelihood.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::blend;

// The least of the likelihood plus (pull / 2) sum_m (share_m - mean share)^2, with shares of at
// least zero. The value that it returns is the likelihood's alone.
Minimum minimise(const Likelihood& likelihood, std::span<const ConstView> inputs, double pull,
                 Matrix start) {
  const Index n_members = std::ssize(inputs), n = n_members + likelihood.n_outputs();
  Matrix penalty = Matrix::zeros(n, n);
  fill(penalty.leading(n_members), -pull / double(n_members));
  add_to_diagonal(penalty.leading(n_members), pull);
  add_to_diagonal(penalty, kRidge);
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

// Equal shares, and no intercepts.
Matrix start_at(double share, Index n_members, Index n_outputs) {
  Matrix start = Matrix::zeros(n_members + n_outputs, 1);
  fill(start.row_range(0, n_members), share);
  return start;
}

// Two rows that are alike by chance vouch for each other twice, if each is held out while the other
// guides. This is how many times that makes the splits overstate the evidence in pure noise.
double mutual_effect(const Data& data) {
  const Split& split = data.splits[0];
  const double elsewhere = double(data.n_held_out() - split.n_held_out());
  return 1 + std::min(elsewhere / double(split.n_guides), 1.0);
}

}  // namespace

Blend blend(const Data& data, std::span<const Member> members) {
  const Likelihood likelihood(data);
  const bool is_logistic = data.table.classifies();
  const Index n_members = std::ssize(members), n_outputs = data.n_outputs();
  const double constant_value = likelihood.at({}, Matrix::zeros(n_outputs, 1)).value;

  // Each member is first calibrated alone. That makes their shares comparable.
  std::vector<Matrix> calibrated(n_members);
  std::vector<std::vector<double>> means(n_members);
  std::vector<double> gains(n_members), noises(n_members);
  data.team.parallel_for(n_members, [&](Index m) {
    calibrated[m] = in_float64(members[m].held_out);
    means[m] = likelihood.centre(calibrated[m]);
    const ConstView own = calibrated[m];
    const Minimum alone =
        minimise(likelihood, {&own, 1}, 0, start_at(likelihood.first_factor(own), 1, n_outputs));
    gains[m] = std::min(alone.x(0, 0), is_logistic ? kMostLogitFactor : kMostNumericFactor);
    noises[m] = is_logistic ? 1 : likelihood.dispersion({&own, 1}, alone.x) + kLeastNoise;
    scale(calibrated[m], gains[m]);
  });
  // The variance of the noise, in whose units a squared error is a log likelihood.
  const double noise = std::ranges::min(noises);

  std::vector<Index> used;
  for (Index m = 0; m < n_members; ++m) {
    if (gains[m] > 0) used.push_back(m);
  }
  Minimum best{Matrix::zeros(n_outputs, 1), constant_value};
  std::vector<ConstView> inputs;
  if (!used.empty()) best.x = start_at(1 / double(used.size()), std::ssize(used), n_outputs);
  while (!used.empty()) {
    inputs.clear();
    for (Index m : used) inputs.push_back(calibrated[m]);
    best = minimise(likelihood, inputs, kPull * noise, std::move(best.x));
    const std::span<const double> shares(best.x.data, used.size());
    const Index weakest = std::ranges::min_element(shares) - shares.begin();
    if (shares[weakest] >= kLeastShare || used.size() == 1) break;
    used.erase(used.begin() + weakest);
    std::vector<Index> others = first_indices(best.x.rows);
    others.erase(others.begin() + weakest);
    best.x = take_rows(best.x, others);
  }

  // Shrinking towards the constant, as James and Stein's estimator does, removes a blend that
  // gains no more than chance would, and hardly touches any other.
  const double gain = (constant_value - best.value) / noise /
                      likelihood.design_effect(inputs, best.x) / mutual_effect(data);
  const double trust = gain > kGainByChance ? 1 - std::pow(kGainByChance / gain, 2) : 0;
  Blend result{std::vector<double>(n_members), std::vector<double>(n_members),
               likelihood.constant()};
  for (Index k = 0; k < n_outputs; ++k)
    result.intercept[k] += trust * best.x(std::ssize(used) + k, 0);
  for (Index position = 0; position < std::ssize(used); ++position) {
    const Index m = used[position];
    result.shares[m] = trust * best.x(position, 0);
    result.factors[m] = result.shares[m] * gains[m];
    for (Index k = 0; k < n_outputs; ++k) result.intercept[k] -= result.factors[m] * means[m][k];
  }
  return result;
}

Matrix blended_outputs(const Blend& blended, std::span<const Member> members, Index first,
                       Index count) {
  Matrix outputs(std::ssize(blended.intercept), count);
  for (Index i = 0; i < count; ++i) {
    std::ranges::copy(blended.intercept, outputs.column(i));
    for (Index m = 0; m < std::ssize(members); ++m) {
      for (Index k = 0; k < outputs.rows && blended.factors[m] > 0; ++k)
        outputs(k, i) += blended.factors[m] * members[m].held_out(k, first + i);
    }
  }
  return outputs;
}

Footprint blend_footprint(const Shape& shape, double n_members) {
  const double n_values = shape.n_held_out() * shape.n_outputs, order = n_members + shape.n_outputs;
  // Besides the members' outputs in float64 there are the targets, and the blended outputs.
  const double outputs = sizeof(double) * n_values * (n_members + 2);
  // A row's weight and cluster, and that cluster's node in a map.
  constexpr double kBytesPerRow = 80;
  // Newton's method holds the penalty, two Hessians, and two copies on the way to a factor.
  const double hessians = sizeof(double) * order * (5 * order + kMostTasks * (n_members + 2));
  // The trials keep the blended outputs, and a soft response a second value and weight of each row.
  return {.kept = (sizeof(float) * n_members + sizeof(double)) * n_values +
                  2 * sizeof(float) * shape.n_splits * shape.n_rows,
          .passing = outputs + kBytesPerRow * shape.n_held_out() +
                     hessians * std::min(n_members, shape.n_threads)};
}

}  // namespace fastelm::guided
