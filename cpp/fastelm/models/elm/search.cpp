#include "fastelm/models/elm/search.hpp"

#include "fastelm/models/elm/fold_models.hpp"
#include "fastelm/models/predict.hpp"
#include "fastelm/solver/path.hpp"

namespace fastelm::elm {
namespace {

// Up to this many folds, a fit for each costs little, and is what scikit-learn would score.
constexpr Index kMostSeparateFolds = 10;

void require_widths(Indices widths, const Examples& examples) {
  if (widths.empty() || widths.front() < 1 || widths.back() != examples.n_neurons() ||
      !std::ranges::is_sorted(widths)) {
    throw std::invalid_argument("widths must ascend to the width of the layer");
  }
}

// The evidence for all the widths, with moments for the widest that needs them.
Evidence gather_for(Team& team, const Source& source, Indices widths,
                    std::span<const Penalty> penalties, const Task& task, Trace& trace) {
  const bool compares_errors = task.wants_held_out || std::ranges::any_of(penalties, is_automatic);
  Evidence evidence = first_pass(source, compares_errors, &trace);
  const auto primal = std::find_if(widths.rbegin(), widths.rend(), [&](Index width) {
    return !suits_dual(evidence, width, task.fit_intercept);
  });
  if (primal != widths.rend() && evidence.sample.complete) {
    evidence.summary = summarise_sample(team, evidence, *primal, Form::kScatter);
  }
  return evidence;
}

// Whether the folds can all be solved under one penalty for each neuron.
bool has_one_alpha(const Penalty& penalty, Index n_outputs, const Task& task) {
  return penalty.by_target.empty() && (penalty.alpha || task.classifies || n_outputs == 1);
}

// sum_i w_i h_ij^2 for each neuron j, from a pass that forms no other product.
std::vector<double> squares_of(Team& team, const Examples& examples) {
  constexpr Index kPartRows = 16 * kBlockRows;  // parts are summed apart, and then added in order
  const Indices rows = examples.rows();
  const Index width = examples.n_neurons();
  Matrix parts = Matrix::zeros(width, ceil_div(std::ssize(rows), kPartRows));
  team.parallel_for(parts.cols, [&](Index part) {
    const Index start = part * kPartRows, length = std::min(kPartRows, std::ssize(rows) - start);
    Matrix block(examples.length(), kBlockRows);
    double* sums = parts.column(part);
    for (Index first = start; first < start + length; first += kBlockRows) {
      const Index count = std::min(kBlockRows, start + length - first);
      examples.clean(rows.subspan(first, count), block.columns(0, count));
      for (Index i = 0; i < count; ++i) {
        const double weight = examples.weight(rows[first + i]), *h = block.column(i);
        for (Index j = 0; j < width; ++j) sums[j] += weight * h[j] * h[j];
      }
    }
  });
  for (Index k = 1; k < parts.cols; ++k) add_scaled(1, parts.columns(k, 1), parts.columns(0, 1));
  return {parts.data, parts.data + width};
}

// Adds the trials with what their folds share, and returns the neurons' squares. Only an automatic
// penalty and a link take a fit to all the rows.
std::vector<double> learn_from_all_rows(Team& team, const Examples& examples, Indices widths,
                                        std::span<const Penalty> penalties, const Task& task,
                                        Trials& result) {
  if (!task.calibrates && std::ranges::none_of(penalties, is_automatic)) {
    for (std::size_t k = 0; k < widths.size() * penalties.size(); ++k) {
      result.trials.push_back({{*penalties[k % penalties.size()].alpha}, {}, {}});
    }
    return squares_of(team, examples);
  }
  const Source source = source_of(team, examples);
  Evidence evidence = gather_for(team, source, widths, penalties, task, result.trace);
  for (Index width : widths) {
    for (const Readout& readout :
         solve_readouts(team, source, evidence, width, penalties, task, &result.trace)) {
      result.trials.push_back({readout.solution.penalties, readout.link, {}});
    }
  }
  return neuron_squares(evidence, widths.back());
}

// Each request to the solver computes H once or twice. Rows that a sample could hold are computed
// just once, here.
std::vector<Matrix> outputs_of_folds(Team& team, const Examples& examples, Indices fold_ids,
                                     std::span<const FoldModel> models,
                                     std::span<const double> squares, bool fit_intercept,
                                     Trials& result) {
  const Indices rows = result.rows;
  const Index n_rows = std::ssize(rows), width = examples.n_neurons();
  if (n_rows > kJudgedRows) {
    return fold_outputs(team, {examples, rows, fold_ids}, models, squares, fit_intercept,
                        result.trace);
  }
  Matrix columns(examples.length(), n_rows);
  team.for_blocks(n_rows, kBlockRows, [&](Index first, Index count) {
    examples.clean(rows.subspan(first, count), columns.columns(first, count));
  });
  const Matrix t = transposed(columns.row_range(width, examples.n_outputs()));
  const GivenRows held(columns.row_range(0, width), t, result.weights);
  return fold_outputs(team, {held, first_indices(n_rows), fold_ids}, models, squares, fit_intercept,
                      result.trace);
}

}  // namespace

Trials try_layer(Team& team, const MappedRows& mapped, const Examples& examples, Indices test_rows,
                 Indices widths, std::span<const Penalty> penalties, Task task) {
  Trials result;
  task.wants_held_out = test_rows.empty();
  require_widths(widths, examples);
  const Source source = source_of(team, examples, &result.rows);
  Evidence evidence = gather_for(team, source, widths, penalties, task, result.trace);
  result.weights = scoring_weights(evidence);

  // All models predict together, as one with many outputs.
  const Index n_outputs = examples.n_outputs();
  const Index stacked =
      test_rows.empty() ? 0 : std::ssize(widths) * std::ssize(penalties) * n_outputs;
  Matrix weights = Matrix::zeros(stacked, mapped.n_neurons()), intercepts(stacked, 1);
  for (Index width : widths) {
    for (Readout& readout :
         solve_readouts(team, source, evidence, width, penalties, task, &result.trace)) {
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

bool shares_folds(Index n_folds, Index n_outputs, std::span<const Penalty> penalties,
                  double mask_rate, const Task& task) {
  return n_folds > kMostSeparateFolds && mask_rate == 0 &&
         std::ranges::all_of(penalties,
                             [&](auto& each) { return has_one_alpha(each, n_outputs, task); });
}

Trials try_folds(Team& team, const Examples& examples, Indices fold_ids, Indices widths,
                 std::span<const Penalty> penalties, const Task& task) {
  require_widths(widths, examples);
  const Index n_outputs = examples.n_outputs();
  const auto is_shared = [&](const Penalty& each) { return has_one_alpha(each, n_outputs, task); };
  if (examples.mask_rate() > 0 || !std::ranges::all_of(penalties, is_shared)) {
    throw std::invalid_argument("folds share neither dropout masks nor a penalty for each target");
  }
  const auto has_fold = [&](Index row) { return fold_ids[row] >= 0; };
  if (std::ssize(fold_ids) != examples.mapped().x().n_rows ||
      !std::ranges::all_of(examples.rows(), has_fold)) {
    throw std::invalid_argument("each row with weight needs a fold");
  }
  Trials result;
  const std::vector<double> squares =
      learn_from_all_rows(team, examples, widths, penalties, task, result);
  require_finite_squares(std::ranges::max(squares));  // as the fit of the winner would
  result.rows.assign(examples.rows().begin(), examples.rows().end());
  std::ranges::stable_sort(result.rows, {}, [&](Index row) { return fold_ids[row]; });
  std::vector<Index> ids;
  for (Index row : result.rows) {
    result.weights.push_back(examples.weight(row));
    ids.push_back(fold_ids[row]);
  }
  std::vector<FoldModel> models;
  for (std::size_t k = 0; k < result.trials.size(); ++k) {
    models.push_back({widths[k / penalties.size()], result.trials[k].alphas[0],
                      penalties[k % penalties.size()].expected_dropout});
  }
  auto outputs = outputs_of_folds(team, examples, ids, models, squares, task.fit_intercept, result);
  for (std::size_t k = 0; k < models.size(); ++k) result.trials[k].outputs = std::move(outputs[k]);
  return result;
}

double try_layer_bytes(const FitShape& shape, Index n_widths, Index n_penalties,
                       Index n_test_rows) {
  // Each trial's weights and outputs are held twice: alone, and stacked with those of the others.
  const double n_trials = double(n_widths) * double(n_penalties);
  const Index length = shape.n_neurons + (n_test_rows > 0 ? n_test_rows : kJudgedRows);
  return fit_bytes(shape) +
         2 * sizeof(double) * n_trials * double(shape.n_outputs) * double(length);
}

double try_folds_bytes(const FitShape& shape, Indices widths, Index n_penalties, Indices fold_sizes,
                       int threads) {
  const std::vector<double> alphas(n_penalties);
  const solver::Shape folded{
      shape.n_rows, {fold_sizes.begin(), fold_sizes.end()}, shape.n_neurons, shape.n_outputs};
  const double n_trials = double(widths.size()) * double(n_penalties);
  const double outputs = sizeof(double) * n_trials * double(shape.n_outputs) * double(shape.n_rows);
  const double held = shape.n_rows > kJudgedRows ? 0
                                                 : sizeof(double) * double(shape.n_rows) *
                                                       double(shape.n_neurons + shape.n_outputs);
  const double solving = solver::footprint(folded, {widths, alphas}, threads).bytes;
  // The fit to all the rows is over before the folds begin.
  return outputs + std::max(fit_bytes(shape), held + solving);
}

}  // namespace fastelm::elm
