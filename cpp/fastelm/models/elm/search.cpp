#include "fastelm/models/elm/search.hpp"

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

// Gives each trial what its folds share, and returns the neurons' squares.
std::vector<double> learn_from_all_rows(Team& team, const Examples& examples, Indices widths,
                                        std::span<const Penalty> penalties, const Task& task,
                                        Trials& result) {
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
  const Index n_outputs = examples.n_outputs(), n_penalties = std::ssize(penalties);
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
  result.rows.assign(examples.rows().begin(), examples.rows().end());
  std::ranges::stable_sort(result.rows, {}, [&](Index row) { return fold_ids[row]; });
  std::vector<Index> ids;
  for (Index row : result.rows) {
    result.weights.push_back(examples.weight(row));
    ids.push_back(fold_ids[row]);
  }
  const Index n_rows = std::ssize(ids);
  Matrix columns(n_rows, examples.length());
  team.for_blocks(n_rows, kBlockRows, [&](Index first, Index count) {
    Matrix block(examples.length(), count);
    examples.clean(Indices(result.rows).subspan(first, count), block);
    transpose(block, columns.row_range(first, count));
  });

  // Solves `count` widths from `first` on, for the penalties of a group.
  const auto solve = [&](Index first, Index count, const PenaltyGroup& group) {
    const Indices sizes = widths.subspan(first, count);
    Matrix h = copy_of(team, columns.columns(0, sizes.back()));
    for (Index j = 0; j < h.cols && !group.column_scale.empty(); ++j)
      scale(h.columns(j, 1), group.column_scale[j]);
    const solver::Path path =
        solver::cv_path(team, std::move(h),
                        {columns.columns(examples.n_neurons(), n_outputs), sizes, ids, group.alphas,
                         result.weights, task.fit_intercept});
    for (Index a = 0; a < std::ssize(group.members); ++a) {
      for (Index s = 0; s < count; ++s) {
        result.trials[(first + s) * n_penalties + group.members[a]].outputs =
            copy_of(path.outputs.columns((a * count + s) * n_rows, n_rows));
      }
    }
    result.trace.insert(result.trace.end(), path.trace.begin(), path.trace.end());
  };
  for (const PenaltyGroup& group : group_penalties(penalties, squares)) {
    if (!group.alphas.empty()) {
      solve(0, std::ssize(widths), group);
      continue;
    }
    // Each width has chosen an automatic penalty of its own.
    const Index k = group.members[0];
    for (Index s = 0; s < std::ssize(widths); ++s) {
      const Penalty chosen{result.trials[s * n_penalties + k].alphas[0],
                           penalties[k].expected_dropout};
      PenaltyGroup own = group_penalties({&chosen, 1}, squares)[0];
      own.members = {k};
      solve(s, 1, own);
    }
  }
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

double try_folds_bytes(const FitShape& shape, Index n_widths, Index n_penalties) {
  // Many folds take the routes that hold H, and only the number of widths and penalties counts.
  const std::vector<Index> widths(n_widths, shape.n_neurons);
  const std::vector<double> alphas(n_penalties);
  const double path = solver::footprint({shape.n_rows, {}, shape.n_neurons, shape.n_outputs},
                                        {widths, alphas, false, false, solver::Routes::kHeld}, 1)
                          .bytes;
  return std::max(try_layer_bytes(shape, n_widths, n_penalties, shape.n_rows), path);
}

}  // namespace fastelm::elm
