#include "fastelm/models/elm/search.hpp"

#include <numeric>

#include "fastelm/models/predict.hpp"

namespace fastelm::elm {

namespace {

// The evidence for all the widths, with moments for the widest that needs them.
Evidence gather_for(Team& team, const Examples& examples, Indices widths,
                    std::span<const Penalty> penalties, const Task& task,
                    std::vector<Index>* origins) {
  if (widths.empty() || widths.front() < 1 || widths.back() != examples.n_neurons() ||
      !std::is_sorted(widths.begin(), widths.end())) {
    throw std::invalid_argument("widths must ascend to the width of the layer");
  }
  const auto is_automatic = [](const Penalty& penalty) { return !penalty.alpha; };
  const bool compares_errors =
      task.wants_held_out || std::any_of(penalties.begin(), penalties.end(), is_automatic);
  Evidence evidence = gather(team, examples, sample_capacity(examples, compares_errors), origins);
  const auto primal = std::find_if(widths.rbegin(), widths.rend(), [&](Index width) {
    return !suits_dual(evidence, width, task.fit_intercept);
  });
  if (primal != widths.rend() && evidence.sample.complete) {
    evidence.summary = summarise_sample(team, evidence, *primal, Form::kScatter);
  }
  return evidence;
}

}  // namespace

Trials try_layer(Team& team, const MappedRows& mapped, const Examples& examples, Indices test_rows,
                 Indices widths, std::span<const Penalty> penalties, Task task) {
  Trials result;
  task.wants_held_out = test_rows.empty();
  Evidence evidence = gather_for(team, examples, widths, penalties, task, &result.rows);
  result.weights = scoring_weights(evidence);

  // All models predict together, as one with many outputs.
  const Index n_outputs = examples.n_outputs();
  const Index stacked =
      test_rows.empty() ? 0 : std::ssize(widths) * std::ssize(penalties) * n_outputs;
  Matrix weights = Matrix::zeros(stacked, mapped.n_neurons()), intercepts(stacked, 1);
  for (Index width : widths) {
    for (Readout& readout : solve_readouts(team, examples, evidence, width, penalties, task)) {
      solver::Solution& solution = readout.solution;
      if (const Index first = std::ssize(result.trials) * n_outputs; stacked > 0) {
        transpose(solution.weights, weights.block(first, 0, n_outputs, width));
        copy(solution.intercept, intercepts.row_range(first, n_outputs));
      }
      result.trials.push_back({solution.penalties, readout.link, std::move(solution.held_out)});
    }
  }
  if (stacked > 0) {
    const Matrix outputs = predict(team, mapped, test_rows, weights, intercepts.data);
    for (Index k = 0; k < std::ssize(result.trials); ++k) {
      result.trials[k].outputs = copy_of(outputs.row_range(k * n_outputs, n_outputs));
    }
  }
  return result;
}

std::optional<Trials> try_folds(Team& team, const Examples& examples, const Folds& folds,
                                Indices widths, std::span<const Penalty> penalties,
                                const Task& task) {
  std::vector<Index> sorted(folds.rows.begin(), folds.rows.end());
  std::sort(sorted.begin(), sorted.end());
  const auto is_empty = [](Index size) { return size < 1; };
  if (!std::ranges::equal(sorted, examples.rows()) || std::ranges::any_of(folds.sizes, is_empty) ||
      std::reduce(folds.sizes.begin(), folds.sizes.end()) != std::ssize(sorted) ||
      examples.mask_rate() > 0) {
    throw std::invalid_argument(
        "the folds must hold each weighted row once, without dropout masks");
  }
  Evidence evidence = gather_for(team, examples, widths, penalties, task, nullptr);
  // Repeated rows count once in the sample, which may then be too short to have needed moments.
  const auto primal = std::find_if(widths.rbegin(), widths.rend(), [&](Index width) {
    return evidence.n_rows > width + task.fit_intercept;
  });
  if (primal != widths.rend() && !evidence.has_moments(*primal)) {
    evidence.summary = summarise_sample(team, evidence, *primal, Form::kScatter);
  }

  Trials result;
  std::vector<WholeFit> models;
  for (Index width : widths) {
    auto readouts = solve_readouts(team, evidence, width, penalties, task);
    if (!readouts) return {};
    const std::vector<double> squares = neuron_squares(evidence, width);
    for (std::size_t k = 0; k < penalties.size(); ++k) {
      Readout& readout = (*readouts)[k];
      if (readout.solution.penalties.size() > 1) return {};
      result.trials.push_back({readout.solution.penalties, readout.link, {}});
      readout.solution.held_out = {};
      WholeFit& model = models.emplace_back(WholeFit{{}, std::move(readout.solution)});
      for (double square : squares) {
        model.penalties.push_back(model.solution.penalties[0] +
                                  odds(penalties[k].expected_dropout) * square);
      }
    }
  }
  auto outputs = fold_outputs(team, examples, evidence, folds, models, task.fit_intercept);
  if (!outputs) return {};
  for (std::size_t k = 0; k < models.size(); ++k)
    result.trials[k].outputs = std::move((*outputs)[k]);
  return result;
}

double trial_bytes(const FitShape& shape, Index n_trials, Index n_test_rows) {
  // Each trial's weights and outputs are held twice: alone, and stacked with those of the others.
  const Index length = shape.n_neurons + (n_test_rows > 0 ? n_test_rows : kJudgedRows);
  return fit_bytes(shape) +
         2 * sizeof(double) * double(n_trials) * double(shape.n_outputs) * double(length);
}

}  // namespace fastelm::elm
