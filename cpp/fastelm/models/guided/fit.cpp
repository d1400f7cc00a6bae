#include "fastelm/models/guided/fit.hpp"

#include "fastelm/models/guided/joint_fit.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::batches;

// The outputs that share one joint fit.
using Batch = std::vector<Index>;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

void check(const Table& table, double effort) {
  const auto& [n_outputs, labels, values] = table.targets;
  const Index n_rows = table.x.n_rows;
  const auto has = [](const auto& array, Index n) {
    return array.empty() || std::ssize(array) == n;
  };
  const auto are_amounts = [](std::span<const double> array) {
    return std::ranges::all_of(array, [](double x) { return x >= 0 && std::isfinite(x); });
  };
  require(effort > 0 && std::isfinite(effort), "the effort must be a positive number");
  require(table.x.n_columns > 0, "X has no columns");
  require(!labels != !values && n_outputs >= (labels ? 2 : 1),
          "the targets must be labels of at least two classes, or else values");
  require(!labels || std::all_of(labels, labels + n_rows,
                                 [&](Index k) { return k >= 0 && k < table.targets.n_outputs; }),
          "a label is not the number of a class");
  require(has(table.weights, n_rows) && has(table.groups, n_rows) &&
              has(table.recurrences, n_rows) && has(table.times, n_rows),
          "the weights, groups, recurrences and times must each be empty or have an entry for each "
          "row");
  require(has(table.class_weights, n_outputs), "there must be a weight for each class, or none");
  require(has(table.origins, table.x.n_columns),
          "there must be an origin for each column, or none");
  require(std::ranges::is_sorted(table.codes) &&
              std::ranges::all_of(table.codes,
                                  [&](Index j) { return j >= 0 && j < table.x.n_columns; }),
          "the codes must be columns of X, in ascending order");
  require(are_amounts(table.weights) && are_amounts(table.class_weights) &&
              are_amounts(table.recurrences),
          "weights and recurrences must be finite and at least zero");
  bool has_rows = false;
  for (Index i = 0; i < n_rows; ++i) {
    if (!table.is_present(i)) continue;
    has_rows = true;
    bool is_finite =
        labels || std::isfinite(max_abs({values + i * n_outputs, n_outputs, 1, n_outputs}));
    table.x.for_entries(i, [&](Index, double cell) { is_finite &= std::isfinite(cell); });
    require(is_finite, "X or the targets hold a NaN or an infinity");
  }
  require(has_rows, "no row has a positive weight");
}

bool is_one_batch(const Table& table) { return table.classifies() || table.targets.n_outputs == 1; }

// The targets in order of their noise, cut at the widest gaps in its logarithm.
std::vector<Batch> alike_in_noise(std::vector<double> noise) {
  const Index n = std::ssize(noise);
  for (double& share : noise) share = std::log(std::max(share, kLeastNoise));
  std::vector<Index> order = first_indices(n), cuts;
  std::ranges::stable_sort(order, {}, [&](Index k) { return noise[k]; });
  const auto gap_before = [&](Index place) {
    return noise[order[place]] - noise[order[place - 1]];
  };
  for (Index place = 1; place < n; ++place) {
    if (gap_before(place) > kLeastGapInNoise) cuts.push_back(place);
  }
  std::ranges::stable_sort(cuts, std::greater(), gap_before);
  cuts.resize(std::min(std::ssize(cuts), kMostBatches - 1));
  cuts.insert(cuts.end(), {0, n});
  std::ranges::sort(cuts);
  std::vector<Batch> batches;
  for (std::size_t k = 1; k < cuts.size(); ++k) {
    batches.emplace_back(order.begin() + cuts[k - 1], order.begin() + cuts[k]);
  }
  return batches;
}

// Targets in one fit share their neurons and penalties, which the noisiest then decides. So each
// has a fit of its own, or among many shares one with those that a trial shows to be about as
// noisy.
std::vector<Batch> choose_batches(Team& team, const Table& table, const Options& options) {
  const Index n_outputs = table.targets.n_outputs;
  if (is_one_batch(table)) return {first_indices(n_outputs)};
  if (n_outputs > kMostBatches) {
    return alike_in_noise(fit_jointly(team, table, options, n_outputs).noise);
  }
  std::vector<Batch> batches;
  for (Index k = 0; k < n_outputs; ++k) batches.push_back({k});
  return batches;
}

JointFit fit_batch(Team& team, Table table, const Batch& batch, const Options& options) {
  const Index n_outputs = table.targets.n_outputs;
  Matrix values;
  if (!is_one_batch(table)) {
    values = take_rows({table.targets.values, n_outputs, table.x.n_rows, n_outputs}, batch);
    table.targets = {.n_outputs = values.rows, .values = values.data};
  }
  return fit_jointly(team, table, options, n_outputs);
}

// With a row for each of all the outputs, which is zero for those outside the batch.
Matrix among_all(Index n_outputs, const Batch& batch, ConstView own) {
  Matrix all = Matrix::zeros(n_outputs, own.cols);
  for (Index k = 0; k < own.rows; ++k) copy(own.row_range(k, 1), all.row_range(batch[k], 1));
  return all;
}

// Puts the model of a batch beside those before it.
void join(Model& whole, const Batch& batch, Model part) {
  const Index n_outputs = whole.intercept.rows, n_before = whole.weights.cols;
  Matrix weights(n_outputs, n_before + part.weights.cols);
  copy(whole.weights, weights.columns(0, n_before));
  copy(among_all(n_outputs, batch, part.weights), weights.columns(n_before, part.weights.cols));
  whole.weights = std::move(weights);
  add_scaled(1, among_all(n_outputs, batch, part.intercept), whole.intercept);
  for (NeuronGroup& group : part.groups) {
    for (std::vector<Index>* inputs : {&group.warp.columns, &group.warp.others}) {
      for (Index& j : *inputs) j += j < whole.n_columns ? 0 : whole.lookups.n_outputs;
    }
    whole.groups.push_back(std::move(group));
  }
  whole.lookups.append(part.lookups);
  if (!part.responses.empty()) whole.responses.resize(n_outputs);
  for (std::size_t k = 0; k < part.responses.size(); ++k)
    whole.responses[batch[k]] = part.responses[k];
}

// A model is stored with at least one neuron, so a constant gets one that adds nothing.
void add_idle_neuron(Model& model) {
  LayerArrays layer{"identity", Matrix::zeros(1, model.n_columns), Matrix::zeros(1, 1)};
  model.groups.push_back({{}, std::move(layer)});
  model.weights = Matrix::zeros(model.intercept.rows, 1);
}

}  // namespace

Fitted fit(Team& team, const Table& table, const Options& options) {
  options.reserve(fit_bytes(table, options.effort, team.threads()));
  const Index n_columns = table.x.n_columns, n_outputs = table.targets.n_outputs;
  Fitted fitted;
  fitted.importance.resize(n_columns);
  fitted.model = sum_of(n_columns, {}, Matrix::zeros(n_outputs, 1));
  for (const Batch& batch : choose_batches(team, table, options)) {
    JointFit joint = fit_batch(team, table, batch, options);
    if (joint.model.groups.empty()) fitted.constants.push_back({batch, joint.why_constant});
    join(fitted.model, batch, std::move(joint.model));
    for (Index j = 0; j < n_columns; ++j) fitted.importance[j] += joint.importance[j];
    fitted.background = std::move(joint.background);
    fitted.errors = std::move(joint.errors);
  }
  if (fitted.model.groups.empty()) add_idle_neuron(fitted.model);
  return fitted;
}

double fit_bytes(const Table& table, double effort, int n_threads) {
  check(table, effort);
  const Index n_outputs = table.targets.n_outputs;
  Shape shape = expected_shape(table, effort, n_threads);
  if (is_one_batch(table)) return joint_footprint(shape).total();
  // Each batch has a copy of its targets, and leaves its terms.
  if (n_outputs <= kMostBatches) shape.n_outputs = 1;
  Footprint footprint = joint_footprint(shape);
  footprint.kept += sizeof(double) * shape.n_outputs * double(table.x.n_rows);
  footprint.terms *= double(std::min(n_outputs, kMostBatches));
  return footprint.total();
}

}  // namespace fastelm::guided
