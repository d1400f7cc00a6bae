#include "fastelm/models/elm/readout.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/linalg/svd.hpp"

namespace fastelm::elm {
namespace {

ConstView sample_targets(const Evidence& evidence) {
  return evidence.sample.columns.row_range(evidence.n_neurons, evidence.n_outputs());
}

// How many observations each member of the sample stands for: one, unless it repeats by chance.
std::vector<double> observations(const Evidence& evidence) {
  std::vector<double> counts(evidence.sample.size(), 1);
  for (std::size_t i = 0; i < evidence.held_weights.size(); ++i) {
    counts[i] = std::max(evidence.sample.weights[i] / evidence.held_weights[i], 1.0);
  }
  return counts;
}

// The squared error of each numeric target, or one for all the classes. If it is `lenient`, an
// output beyond 1 for the true class, or below its target for another, is confident and no error.
std::vector<double> held_out_errors(const Evidence& evidence, const Task& task, bool lenient,
                                    ConstView outputs, std::span<const double> weights,
                                    std::span<const double> spreads) {
  const ConstView t = sample_targets(evidence);
  const double unset = task.multilabel ? -1 : 0;
  std::vector<double> sums(task.classifies ? 1 : t.rows);
  for (Index i = 0; i < t.cols; ++i) {
    for (Index m = 0; m < t.rows; ++m) {
      double error = (outputs(m, i) - t(m, i)) / spreads[m];
      if (lenient && t(m, i) == 1) error = std::min(error, 0.0);
      if (lenient && t(m, i) == unset) error = std::max(error, 0.0);
      sums[task.classifies ? 0 : m] += weights[i] * error * error;
    }
  }
  return sums;
}

// Solves for each distinct alpha, and takes every target from the solution with its own.
std::optional<std::vector<Readout>> solve_by_target(Team& team, const Evidence& evidence,
                                                    Index width, const Penalty& penalty,
                                                    const Task& task, Trace* trace) {
  if (std::ssize(penalty.by_target) != evidence.n_outputs() || task.classifies) {
    throw std::invalid_argument("alpha must be one number, or one for each numeric target");
  }
  std::vector<Penalty> distinct;
  std::vector<Index> places;
  for (double alpha : penalty.by_target) {
    places.push_back(std::ranges::find(distinct, alpha, &Penalty::alpha) - distinct.begin());
    if (places.back() == std::ssize(distinct))
      distinct.push_back({alpha, penalty.expected_dropout});
  }
  auto readouts = solve_readouts(team, evidence, width, distinct, task, trace);
  if (!readouts) return {};
  Readout& whole = readouts->front();
  for (Index m = 0; m < evidence.n_outputs(); ++m) {
    whole.solution.take_output(m, (*readouts)[places[m]].solution);
    whole.amplification = std::max(whole.amplification, (*readouts)[places[m]].amplification);
  }
  readouts->resize(1);
  return readouts;
}

}  // namespace

std::vector<double> target_spreads(const Evidence& evidence, const Task& task) {
  std::vector<double> spreads(evidence.n_outputs(), 1);
  if (task.classifies) return spreads;
  const ConstView t = sample_targets(evidence);
  const std::vector<double>& w = evidence.sample.weights;
  for (Index m = 0; m < t.rows; ++m) {
    const double unit = unit_scale(max_abs(t.row_range(m, 1)));  // keeps the squares in range
    double total = 0, mean = 0, squares = 0;
    for (Index i = 0; i < t.cols; ++i) {
      total += w[i];
      const double step = t(m, i) * unit - mean;
      mean += w[i] / total * step;
      squares += w[i] * step * (t(m, i) * unit - mean);
    }
    if (const double spread = std::sqrt(squares / total) / unit; spread > 0) spreads[m] = spread;
  }
  return spreads;
}

double amplification(ConstView weights, std::span<const double> squares, double total_weight,
                     std::span<const double> spreads) {
  double most = 0;
  for (Index m = 0; m < weights.cols; ++m) {
    const auto term = [unit = 1 / spreads[m]](double square, double weight) {
      return square * (weight * unit) * (weight * unit);
    };
    const double sum = std::transform_reduce(squares.data(), squares.data() + weights.rows,
                                             weights.column(m), 0.0, std::plus(), term);
    most = std::max(most, std::sqrt(sum / total_weight));
  }
  return most;
}

std::optional<std::vector<Readout>> solve_readouts(Team& team, const Evidence& evidence,
                                                   Index width, std::span<const Penalty> penalties,
                                                   const Task& task, Trace* trace) {
  if (penalties.size() == 1 && !penalties[0].by_target.empty()) {
    return solve_by_target(team, evidence, width, penalties[0], task, trace);
  }
  const std::vector<double> squares = neuron_squares(evidence, width);
  require_finite_squares(std::ranges::max(squares));
  const std::vector<double> spreads = target_spreads(evidence, task);
  const std::vector<double> weights = scoring_weights(evidence);
  std::vector<Readout> readouts(penalties.size());
  for (const PenaltyGroup& group : group_penalties(penalties, squares)) {
    const bool automatic = is_automatic(penalties[group.members[0]]);
    solver::Ridge ridge{
        width,        task.fit_intercept, task.wants_held_out || task.calibrates || automatic,
        group.alphas, group.column_scale, group.base};
    ridge.squares = squares;
    if (automatic) {
      // A caller's choices are judged as RidgeClassifierCV judges them, so that it picks the same.
      const bool lenient = task.classifies && group.alphas.empty();
      ridge.errors = [&, lenient](ConstView outputs) {
        return held_out_errors(evidence, task, lenient, outputs, weights, spreads);
      };
    }
    auto solutions = solver::solve_ridge(team, evidence, ridge, trace);
    if (!solutions) return {};
    if (solutions->empty())
      throw std::invalid_argument("the model's summary is damaged; fit it again");
    for (std::size_t k = 0; k < group.members.size(); ++k) {
      solver::Solution& solution = readouts[group.members[k]].solution = std::move((*solutions)[k]);
      if (!automatic) solution.penalties = {*penalties[group.members[k]].alpha};
    }
  }

  double total_weight = evidence.summary.weight;
  if (total_weight == 0) {
    for (double each : evidence.sample.weights) total_weight += each;
  }
  for (Readout& readout : readouts) {
    const solver::Solution& solution = readout.solution;
    if (task.calibrates) {
      const ConstView targets = sample_targets(evidence);
      const std::vector<double> counts = observations(evidence);
      readout.link = task.multilabel
                         ? calibrate_labels(team, solution.held_out, targets, weights, counts)
                         : calibrate(solution.held_out, targets, weights, counts);
    }
    require_finite_squares(max_abs(solution.weights) + max_abs(solution.intercept));
    readout.amplification = amplification(solution.weights, squares, total_weight, spreads);
  }
  return readouts;
}

}  // namespace fastelm::elm
