#include "fastelm/models/elm/fit.hpp"

#include <cmath>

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

// The weighted standard deviation of each target over the sample; 1 for classes and for constants.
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

// The squared error of each numeric target, or one for all the classes. An output beyond 1 for the
// true class, or below 0 for another, is a confident answer and no error.
std::vector<double> held_out_errors(const Evidence& evidence, const Task& task, ConstView outputs,
                                    std::span<const double> weights,
                                    std::span<const double> spreads) {
  const ConstView t = sample_targets(evidence);
  std::vector<double> sums(task.classifies ? 1 : t.rows);
  for (Index i = 0; i < t.cols; ++i) {
    for (Index m = 0; m < t.rows; ++m) {
      double error = (outputs(m, i) - t(m, i)) / spreads[m];
      if (task.classifies) error = t(m, i) > 0 ? std::min(error, 0.0) : std::max(error, 0.0);
      sums[task.classifies ? 0 : m] += weights[i] * error * error;
    }
  }
  return sums;
}

// Penalties that differ only by a multiple of the identity, so that one decomposition serves all.
struct PenaltyGroup {
  solver::Ridge ridge;
  std::vector<Index> members;  // their places in the caller's list
};

// Neuron j is penalised by alpha + odds(rate) * squares[j]. Without dropout that is the same for
// every neuron, so all such penalties form the first group. With alpha = 0 it becomes the same once
// the columns of H are scaled to unit length, and these form the second. Any other is on its own.
std::vector<PenaltyGroup> group_penalties(std::span<const Penalty> penalties,
                                          const solver::Ridge& common,
                                          std::span<const double> squares) {
  const auto inverse_roots = [&](double alpha, double factor) {
    std::vector<double> roots;
    for (double square : squares) {
      const double penalty = alpha + factor * square;
      roots.push_back(penalty > 0 ? 1 / std::sqrt(penalty) : 0);
    }
    return roots;
  };
  std::vector<PenaltyGroup> groups(2, {common, {}});
  groups[1].ridge.column_scale = inverse_roots(0, 1);
  for (Index k = 0; k < std::ssize(penalties); ++k) {
    const auto& [alpha, rate, by_target] = penalties[k];
    if (alpha && (rate == 0 || *alpha == 0)) {
      PenaltyGroup& group = groups[rate > 0];
      group.ridge.penalties.push_back(rate > 0 ? odds(rate) : *alpha);
      group.members.push_back(k);
      continue;
    }
    solver::Ridge& ridge = groups.emplace_back(PenaltyGroup{common, {k}}).ridge;
    if (alpha) {
      ridge.column_scale = inverse_roots(*alpha, odds(rate));
      ridge.penalties = {1};
    } else {
      ridge.wants_held_out = true;
      for (std::size_t j = 0; j < squares.size() && rate > 0; ++j) {
        ridge.base.push_back(odds(rate) * squares[j]);
      }
    }
  }
  std::erase_if(groups, [](const PenaltyGroup& group) { return group.members.empty(); });
  return groups;
}

// Solves for each distinct alpha, and takes every target from the solution with its own.
std::optional<std::vector<Readout>> solve_by_target(Team& team, const Evidence& evidence,
                                                    Index width, const Penalty& penalty,
                                                    const Task& task) {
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
  auto readouts = solve_readouts(team, evidence, width, distinct, task);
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

std::optional<std::vector<Readout>> solve_readouts(Team& team, const Evidence& evidence,
                                                   Index width, std::span<const Penalty> penalties,
                                                   const Task& task) {
  if (penalties.size() == 1 && !penalties[0].by_target.empty()) {
    return solve_by_target(team, evidence, width, penalties[0], task);
  }
  const std::vector<double> squares = neuron_squares(evidence, width);
  require_finite_squares(*std::max_element(squares.begin(), squares.end()));
  const std::vector<double> spreads = target_spreads(evidence, task);
  const std::vector<double> weights = scoring_weights(evidence);
  const solver::Ridge common{width, task.fit_intercept, task.wants_held_out || task.calibrates};
  std::vector<Readout> readouts(penalties.size());
  for (PenaltyGroup& group : group_penalties(penalties, common, squares)) {
    if (group.ridge.penalties.empty()) {
      group.ridge.errors = [&](ConstView outputs) {
        return held_out_errors(evidence, task, outputs, weights, spreads);
      };
    }
    auto path = solver::solve_ridge(team, evidence, group.ridge);
    if (!path) return {};
    if (group.ridge.penalties.empty()) {
      if (path->empty())
        throw std::invalid_argument("the model's summary is damaged; fit it again");
      readouts[group.members[0]].solution = std::move(path->front());
      continue;
    }
    for (std::size_t k = 0; k < path->size(); ++k) {
      (*path)[k].penalties = {*penalties[group.members[k]].alpha};
      readouts[group.members[k]].solution = std::move((*path)[k]);
    }
  }

  double weight = evidence.summary.weight;
  if (weight == 0) {
    for (double each : evidence.sample.weights) weight += each;
  }
  for (Readout& readout : readouts) {
    const solver::Solution& solution = readout.solution;
    if (task.calibrates) {
      readout.link =
          calibrate(solution.held_out, sample_targets(evidence), weights, observations(evidence));
    }
    require_finite_squares(max_abs(solution.weights) + max_abs(solution.intercept));
    for (Index m = 0; m < solution.weights.cols; ++m) {
      double sum = 0;
      for (Index j = 0; j < width; ++j) {
        sum += squares[j] * std::pow(solution.weights(j, m) / spreads[m], 2);
      }
      readout.amplification = std::max(readout.amplification, std::sqrt(sum / weight));
    }
  }
  return readouts;
}

std::vector<Readout> solve_readouts(Team& team, const Examples& examples, Evidence& evidence,
                                    Index width, std::span<const Penalty> penalties,
                                    const Task& task) {
  if (auto readouts = solve_readouts(team, evidence, width, penalties, task)) {
    return std::move(*readouts);
  }
  evidence.summary = empty_triangle(examples.n_neurons(), examples.n_outputs());
  absorb(team, evidence.summary, examples);
  return solve_readouts(team, evidence, width, penalties, task).value();
}

Readout solve_evidence(Team& team, const Evidence& evidence, const Penalty& penalty,
                       const Task& task) {
  auto readouts = solve_readouts(team, evidence, evidence.n_neurons, {&penalty, 1}, task);
  if (!readouts) {
    Evidence factored = copy_evidence(team, evidence);
    factor_scatter(team, factored.summary);
    readouts = solve_readouts(team, factored, evidence.n_neurons, {&penalty, 1}, task);
  }
  return std::move(readouts.value()[0]);
}

Index sample_capacity(const Examples& examples, bool compares_errors) {
  const Index least = compares_errors ? kJudgedRows : kKeptRows,
              n_rows = std::ssize(examples.rows());
  return n_rows <= examples.n_neurons() + 1 ? std::max(least, n_rows) : least;
}

Fit fit(Team& team, const Examples& examples, const Penalty& penalty, const Task& task) {
  const Index width = examples.n_neurons();
  // A fit without a penalty is the pseudo-inverse, which is always computed in float64.
  std::optional<double> least_penalty;
  if (penalty.alpha != 0.0) least_penalty = penalty.alpha.value_or(0);
  Evidence evidence =
      gather(team, examples, sample_capacity(examples, !penalty.alpha), nullptr, least_penalty);
  const bool too_many_to_keep = evidence.sample.size() > std::max(kKeptRows, width + 1);
  if (too_many_to_keep && evidence.sample.complete) {
    evidence.summary = summarise_sample(team, evidence, width, Form::kScatter);
  }
  Readout readout =
      std::move(solve_readouts(team, examples, evidence, width, {&penalty, 1}, task)[0]);
  evidence.groups.clear();
  evidence.held_weights.clear();
  if (evidence.has_moments(width))
    evidence.sample = merge(evidence.sample, {}, examples.n_outputs(), kKeptRows);
  return {std::move(readout), std::move(evidence)};
}

double fit_bytes(const FitShape& shape) {
  const auto [n_rows, n_features, width, n_outputs, allows_dual] = shape;
  const bool wide = n_rows <= width + 1;
  const double sample = double(wide ? n_rows : std::min(n_rows, kJudgedRows));
  const double order = double(wide && allows_dual ? n_rows : width);
  // The terms are the layer and five copies of the sample; the seven square matrices of an SVD; the
  // Gram matrix of neurons and targets; and the weights and held-out outputs being compared.
  const double length = double(width + n_outputs);
  const double compared = double(std::min(solver::kAutomaticPenalties * n_outputs,
                                          std::max(solver::kOutputsAtOnce, n_outputs)));
  const double elements = (double(n_features) + 5 * sample) * length + 7 * order * order +
                          (sample < double(n_rows) ? 2 * length * length : 0) +
                          4 * compared * (double(width) + sample);
  return sizeof(double) * (elements + (sample < double(n_rows) ? kGramWorkspace : 0));
}

}  // namespace fastelm::elm
