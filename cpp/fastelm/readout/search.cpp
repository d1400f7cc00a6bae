#include "fastelm/readout/search.hpp"

#include "fastelm/readout/predict.hpp"

namespace fastelm::readout {

Trials try_layer(Team& team, const MappedRows& mapped, const Examples& examples, Indices test_rows,
                 Indices widths, std::span<const Penalty> penalties, Task task) {
  if (widths.empty() || widths.front() < 1 || widths.back() != mapped.n_neurons() ||
      !std::is_sorted(widths.begin(), widths.end())) {
    throw std::invalid_argument("widths must ascend to the width of the layer");
  }
  Trials result;
  task.wants_held_out = test_rows.empty();
  const bool compares_errors =
      task.wants_held_out ||
      std::any_of(penalties.begin(), penalties.end(), [](const Penalty& p) { return !p.alpha; });
  Evidence evidence =
      gather(team, examples, sample_capacity(examples, compares_errors), &result.rows);
  result.weights = evidence.sample.weights;
  const auto primal = std::find_if(widths.rbegin(), widths.rend(), [&](Index width) {
    return !suits_dual(evidence, width, task.fit_intercept);
  });
  if (primal != widths.rend() && evidence.sample.complete) {
    evidence.summary = summarise_sample(team, evidence, *primal, Form::kScatter);
  }

  // All models predict together, as one with many outputs.
  const Index n_outputs = examples.n_outputs();
  const Index stacked =
      test_rows.empty() ? 0 : std::ssize(widths) * std::ssize(penalties) * n_outputs;
  Matrix weights = Matrix::zeros(stacked, mapped.n_neurons()), intercepts(stacked, 1);
  for (Index width : widths) {
    for (Readout& readout : solve_readouts(team, examples, evidence, width, penalties, task)) {
      Solution& solution = readout.solution;
      if (const Index first = std::ssize(result.trials) * n_outputs; stacked > 0) {
        transpose(solution.weights, weights.block(first, 0, n_outputs, width));
        copy(solution.intercept, intercepts.row_range(first, n_outputs));
      }
      result.trials.push_back({solution.penalty, readout.link, std::move(solution.held_out)});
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

double trial_bytes(const FitShape& shape, Index n_trials, Index n_test_rows) {
  // Each trial's weights and outputs are held twice: alone, and stacked with those of the others.
  const Index length = shape.n_neurons + (n_test_rows > 0 ? n_test_rows : kJudgedRows);
  return fit_bytes(shape) +
         2 * sizeof(double) * double(n_trials) * double(shape.n_outputs) * double(length);
}

}  // namespace fastelm::readout
