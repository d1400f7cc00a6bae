#include "fastelm/models/guided/drift.hpp"

#include "fastelm/models/guided/tuning/splits.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::drift;

bool may_drift(const Table& table) { return !table.times.empty() && !table.classifies(); }

Response response_of(const Model& model, Index k) {
  return model.responses.empty() ? Response() : model.responses[k];
}

// How fast a mean moves with the readout's output.
double slope_at(const Response& response, double mean) {
  if (response.softness == 0) return 1;
  return mean > response.floor && mean < response.cap ? response.slope(response.inverse(mean)) : 0;
}

// What each of the readout's outputs lacks on the latest of `rows`.
std::vector<double> shifts(const Data& data, const Model& model, std::span<const Row> rows) {
  const Table& table = data.table;
  std::vector<double> times, weights;
  for (const Row& row : rows) times.push_back(table.times[row.source]);
  const auto first = times.begin() + Index((1 - kLatestShare) * double(times.size()));
  std::ranges::nth_element(times, first);
  const Index stride = ceil_div(times.end() - first, kMostRows);
  std::vector<Index> latest;
  for (Index n_seen = 0; const Row& row : rows) {
    if (table.times[row.source] < *first || n_seen++ % stride != 0) continue;
    latest.push_back(row.source);
    weights.push_back(row.weight);
  }
  const Matrix means = predict(data.team, model, table.x, latest);
  std::vector<double> result(means.rows);
  for (Index k = 0; k < means.rows; ++k) {
    double errors = 0, spread = 0, slopes = 0;
    for (Index i = 0; i < means.cols; ++i) {
      const double error = table.targets.values[latest[i] * means.rows + k] - means(k, i);
      errors += weights[i] * error;
      spread = std::hypot(spread, weights[i] * error);
      slopes += weights[i] * slope_at(response_of(model, k), means(k, i));
    }
    if (std::abs(errors) <= kStandardErrors * spread || slopes == 0) continue;
    result[k] = errors / slopes * (1 - std::pow(kStandardErrors * spread / errors, 4));
  }
  return result;
}

}  // namespace

void level_on_latest(const Data& data, Model& model) {
  if (!may_drift(data.table)) return;
  const std::vector<double> shift = shifts(data, model, data.splits[0].rows);
  for (Index k = 0; k < model.intercept.rows; ++k) model.intercept(k, 0) += shift[k];
}

Matrix levelled_outputs(const Data& data, const Trial& trial) {
  Matrix outputs = copy_of(trial.outputs);
  if (!may_drift(data.table)) return outputs;
  const std::vector<double> shift =
      shifts(data, trial.model, std::span(trial.split.rows).first(trial.split.n_guides));
  for (Index k = 0; k < outputs.rows; ++k) {
    const Response response = response_of(trial.model, k);
    for (Index i = 0; i < outputs.cols; ++i) {
      const double moved = outputs(k, i) + shift[k] * slope_at(response, outputs(k, i));
      outputs(k, i) = std::clamp(moved, response.floor, response.cap);
    }
  }
  return outputs;
}

}  // namespace fastelm::guided
