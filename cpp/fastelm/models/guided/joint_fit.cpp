#include "fastelm/models/guided/joint_fit.hpp"

#include "fastelm/models/guided/assembly.hpp"
#include "fastelm/models/guided/compact.hpp"
#include "fastelm/models/guided/inputs/differences.hpp"
#include "fastelm/models/guided/inputs/means.hpp"
#include "fastelm/models/guided/targets/drift.hpp"
#include "fastelm/models/guided/targets/level.hpp"
#include "fastelm/models/guided/targets/target_scale.hpp"
#include "fastelm/models/guided/targets/trends.hpp"
#include "fastelm/models/guided/trust/background.hpp"
#include "fastelm/models/guided/trust/importances.hpp"
#include "fastelm/models/guided/tuning/inputs.hpp"

namespace fastelm::guided {
namespace {

using tuning::columns::kMostColumns;

Shape shape_of(const Table& table, const SplitSizes& sizes, Index n_inputs, double effort,
               int n_threads) {
  return {.n_rows = double(sizes.n_rows),
          .n_guides = double(sizes.n_guides),
          .n_splits = double(sizes.n_splits),
          .n_inputs = double(n_inputs),
          .n_columns = double(std::min(n_inputs, kMostColumns)),
          .n_outputs = double(table.n_fitted_outputs()),
          .n_model_outputs = double(table.targets.n_outputs),
          .effort = effort,
          .n_threads = double(n_threads)};
}

std::vector<double> noise_of(std::span<const Trial> trials) {
  const StandardTargets& targets = trials[0].split.targets;
  std::vector<double> noise(targets.spread.size());
  double total = 0;
  for (const Trial& trial : trials) {
    for (Index i = 0; i < trial.outputs.cols; ++i) {
      const double weight = trial.held_out()[i].weight;
      total += weight;
      for (Index k = 0; k < std::ssize(noise); ++k) {
        const double error = trial.targets(k, i) - trial.outputs(k, i);
        if (targets.spread[k] > 0) noise[k] += weight * std::pow(error / targets.spread[k], 2);
      }
    }
  }
  for (double& each : noise) each = std::sqrt(each / total);
  return noise;
}

std::string_view why_constant(const WidenedTable& table, std::span<const Row> rows,
                              bool has_splits) {
  const FloatMatrix targets = standard_targets(table, rows).values;
  const float* end = targets.data + targets.rows * targets.cols;
  if (std::equal(targets.data + targets.rows, end, targets.data)) return "y never varies";
  if (std::ranges::none_of(column_ranges(table, rows), &Range::varies)) return "X never varies";
  if (!has_splits) {
    return "all the rows belong together, as copies or in a group, so none can be held out";
  }
  return "on held-out rows, nothing in X predicted y better than chance would; more rows or other "
         "columns may help";
}

// Fits the members to rows that are already split.
JointFit fit_splits(Team& team, const WidenedTable& table, std::span<const Row> rows,
                    std::span<Split> splits, const Options& options, Shape shape, Random random) {
  const Columns unguided = learn_columns(team, table, rows, {}, random.stream(kWarps));
  std::vector<Columns> columns(splits.size());
  std::vector<FloatMatrix> points(splits.size());
  team.parallel_for(std::ssize(splits), [&](Index s) {
    const Split& split = splits[s];
    const std::span guides = std::span(split.rows).first(split.n_guides);
    columns[s] = unguided.count() < kMostColumns
                     ? unguided.copy()
                     : learn_columns(team, table, rows, guides, random.stream(kWarps));
    points[s] = warped_rows(team, table, split.rows, columns[s].warp(columns[s].squashed), coarse);
  });
  Data data{team, table, splits, columns, points, options.effort};
  Means means = learn_means(data, unguided, options.reserve, random.stream(kMeans));
  if (!means.of_splits.empty()) {
    data.means = means.of_splits.data();
    const double reserved = joint_footprint(shape).total();
    shape.n_columns += double(means.lookups.n_outputs);
    options.reserve(joint_footprint(shape).total() - reserved);
  }
  team.parallel_for(std::ssize(means.of_splits), [&](Index s) {
    const ConstFloats more = means.of_splits[s].inputs;
    columns[s] = widened(columns[s], table, more, random.stream(kWarps));
    points[s] = {};
    points[s] = warped_rows(team, table, splits[s].rows, columns[s].warp(columns[s].squashed),
                            coarse, more);
  });
  fade_older_rows(data, splits);
  choose_response(data, splits, random.stream(kResponse));
  const Ensemble ensemble = fit_ensemble(data, shape, options.reserve, random);
  const std::vector<Trial> trials = trials_of(data, ensemble);

  JointFit result{assemble(data, ensemble)};
  result.model.lookups = std::move(means.lookups);
  compact(data, result.model);
  continue_trends(data, trials, result.model);
  level_on_mean(data, result.model);
  level_on_latest(data, result.model);
  result.misses_a_late_change = misses_a_late_change(data, trials, result.model);
  result.importance = importances(data, trials, random.stream(kImportances));
  if (!table.classifies()) {
    result.noise = noise_of(trials);
    if (result.misses_a_late_change) data.means = nullptr;  // the lookups go with the model
    if (shape.n_model_outputs == 1)
      result.errors = fit_errors(data, trials, random.stream(kErrors));
  }
  return result;
}

}  // namespace

JointFit fit_jointly(Team& team, const Table& table, const Options& options,
                     Index n_model_outputs) {
  const DistinctRows distinct = distinct_rows(team, table, Random(options.seed).stream(kRows));
  const std::vector<Row>& rows = distinct.rows;
  // A model's file holds the seed. Were that all, its reader could draw the blur of each centre and
  // each bend again, and take it off.
  const Random random(simd::mix(distinct.fingerprint, Index(options.seed)));
  std::vector<Split> splits =
      make_splits(team, table, rows, options.effort, random.stream(kSplits));
  JointFit result;
  if (splits.empty()) {
    result.model = constant_model(table, rows);
    result.importance.resize(table.x.n_columns);
    result.noise.assign(table.targets.n_outputs, 1);
  } else {
    const WidenedTable widened{table, close_differences(team, table, rows)};
    const SplitSizes sizes{splits[0].n_rows(), splits[0].n_guides, std::ssize(splits)};
    Shape shape = shape_of(table, sizes, widened.n_inputs(), options.effort, team.threads());
    shape.n_model_outputs = double(n_model_outputs);
    result = fit_splits(team, widened, rows, splits, options, shape, random);
  }
  if (result.misses_a_late_change) {  // then all periods guide, and only the intervals are kept
    Table timeless = table;
    timeless.times = {};
    ErrorModel errors = std::exchange(result, JointFit()).errors;
    splits.clear();
    result = fit_jointly(team, timeless, options, n_model_outputs);
    result.errors = std::move(errors);
    return result;
  }
  if (table.classifies() || n_model_outputs == 1) {  // several targets are not explained
    result.background =
        background_rows(team, table, rows, random.stream(kBackground), result.importance);
  }
  if (result.model.groups.empty())
    result.why_constant = why_constant({table}, rows, !splits.empty());
  return result;
}

Shape expected_shape(const Table& table, double effort, int n_threads) {
  return shape_of(table, expected_splits(table, effort), table.x.n_columns, effort, n_threads);
}

Footprint joint_footprint(const Shape& shape) {
  const Footprint inputs = in_turn(splits_footprint(shape), columns_footprint(shape));
  const Footprint judging = in_turn(importances_footprint(shape),
                                    in_turn(errors_footprint(shape), background_footprint(shape)));
  return in_turn(in_turn(inputs, ensemble_footprint(shape)),
                 in_turn(compact_footprint(shape), judging));
}

}  // namespace fastelm::guided
