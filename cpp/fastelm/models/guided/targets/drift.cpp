#include "fastelm/models/guided/targets/drift.hpp"

#include "fastelm/models/guided/members/linear.hpp"
#include "fastelm/models/guided/targets/level.hpp"
#include "fastelm/models/guided/targets/plain_line.hpp"
#include "fastelm/models/guided/tuning/splits.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::drift;

bool may_drift(const Table& table) { return !table.times.empty() && !table.classifies(); }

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
    const Response response = model.response(k);
    double errors = 0, spread = 0, sum = 0, total = 0;
    std::vector<double> outputs;
    for (Index i = 0; i < means.cols; ++i) {
      const double error = table.targets.values[latest[i] * means.rows + k] - means(k, i);
      errors += weights[i] * error;
      spread = std::hypot(spread, weights[i] * error);
      sum += weights[i] * means(k, i);
      total += weights[i];
      outputs.push_back(response.inverse(means(k, i)));
    }
    if (std::abs(errors) <= kStandardErrors * spread) continue;
    const double lack = errors / total * (1 - std::pow(kStandardErrors * spread / errors, 4));
    result[k] = response.softness == 0
                    ? lack
                    : shift_to_mean(response, outputs, weights, sum / total + lack);
  }
  return result;
}

// Whether a trial's errors for output k differ between the periods, and not just along a line.
bool errs_by_period(const Table& table, const Trial& trial, Index k) {
  const std::span<const Row> rows = trial.held_out();
  const Index n = std::ssize(rows);
  const double unit = trial.split.targets.spread[k];
  if (unit == 0 || n < kPeriods) return false;
  std::vector<Index> order = first_indices(n);
  std::ranges::stable_sort(order, {}, [&](Index i) { return table.times[rows[i].source]; });
  const double heaviest = std::ranges::max(rows, {}, &Row::weight).weight;
  std::vector<Point> errors;
  for (Index place = 0; Index i : order) {
    errors.push_back({double(place++) / double(n),
                      (trial.targets(k, i) - trial.outputs(k, i)) / unit,
                      rows[i].weight / heaviest});
  }
  const std::optional<Line> line = line_through(errors, 0, 1);
  if (!line) return false;
  std::array<double, kPeriods> sums{}, totals{};
  double squares = 0, between = 0;
  for (const auto [x, y, weight] : errors) {
    const double gap = y - line->at_zero - line->slope * x;
    sums[Index(x * kPeriods)] += weight * gap;
    totals[Index(x * kPeriods)] += weight;
    squares += weight * gap * gap;
  }
  for (Index p = 0; p < kPeriods; ++p) between += sums[p] * sums[p] / (totals[p] + tuning::kTiny);
  return between > (kLeastShareByPeriod + kChanceOfPeriods / double(n)) * squares;
}

// Whether the finished model, at its latest level, is mostly wrong to one side of the guiding rows.
bool misplaces_the_past(const Data& data, const Model& model) {
  const Split& split = data.splits[0];
  const auto rows = sources_of(std::span(split.rows).first(std::min(split.n_guides, kMostRows)));
  const Matrix means = predict(data.team, model, data.table.x, rows);
  return std::ranges::any_of(first_indices(means.rows), [&](Index k) {
    double lean = 0, size = 0;
    for (Index i = 0; i < means.cols; ++i) {
      const double error = data.table.targets.values[rows[i] * means.rows + k] - means(k, i);
      lean += split.rows[i].weight * error;
      size += split.rows[i].weight * std::abs(error);
    }
    return split.targets.spread[k] > 0 && std::abs(lean) > kMostLean * size;
  });
}

bool has_clock(const Data& data) {
  return std::ranges::any_of(first_indices(data.n_columns()),
                             [&](Index j) { return share_outside(data, j) > kClockShare; });
}

// The blend magnifies the faint estimates of a class that is rare among the guiding rows. If it is
// far commoner among the held-out ones, the last solve's estimates are magnified just as much.
bool has_a_surging_class(const Table& table, const Split& split) {
  std::vector<double> early(table.targets.n_outputs), late(early.size());
  for (Index i = 0; i < split.n_rows(); ++i) {
    ++(i < split.n_guides ? early : late)[table.targets.labels[split.rows[i].source]];
  }
  const double ratio = double(split.n_held_out()) / double(split.n_guides);
  return std::ranges::any_of(first_indices(std::ssize(late)), [&](Index k) {
    return late[k] > kSurge * ratio * early[k] + kRowsOfSurgeByChance;
  });
}

// Of each guiding row: the share of the split's rows that guide and are later.
std::vector<double> ages_of(const Table& table, const Split& split) {
  std::vector<double> ages;
  for (Index i = 0; i < split.n_guides; ++i) ages.push_back(table.times[split.rows[i].source]);
  std::vector<double> sorted = ages;
  std::ranges::sort(sorted);
  for (double& age : ages) {
    age = double(sorted.end() - std::ranges::upper_bound(sorted, age)) / double(split.n_rows());
  }
  return ages;
}

// A shift of the whole level is not counted, since levelling takes care of that.
double linear_error(const Data& data) {
  const FloatMatrix outputs = fit_linear(data).held_out;
  double error = 0;
  for (Index s = 0; s < data.n_splits(); ++s) {
    const Split& split = data.splits[s];
    for (Index k = 0; k < outputs.rows; ++k) {
      double total = tuning::kTiny, sum = 0;
      for (Index i = split.n_guides, place = data.first_held_out(s); i < split.n_rows(); ++i) {
        const double gap = split.targets.values(k, i) - outputs(k, place++);
        total += split.targets.weights[i];
        sum += split.targets.weights[i] * gap;
        error += split.targets.weights[i] * gap * gap;
      }
      error -= sum * sum / total;
    }
  }
  return error;
}

}  // namespace

double share_outside(const Data& data, Index j) {
  const Split& split = data.splits[0];
  float low = data.points[0](j, 0), high = low;
  double n_outside = 0;
  for (Index i = 0; i < split.n_rows(); ++i) {
    const float value = data.points[0](j, i);
    if (i < split.n_guides)
      std::tie(low, high) = std::pair(std::min(low, value), std::max(high, value));
    n_outside += value < low || value > high;
  }
  return n_outside / double(split.n_held_out());
}

bool misses_a_late_change(const Data& data, std::span<const Trial> trials, const Model& model) {
  if (!data.table.times.empty() && data.table.classifies()) {
    const auto surges = [&](const Split& split) { return has_a_surging_class(data.table, split); };
    return std::ranges::any_of(data.splits, surges);
  }
  const auto has_changed = [&](Index k) { return errs_by_period(data.table, longest(trials), k); };
  return may_drift(data.table) && has_clock(data) &&
         (std::ranges::any_of(first_indices(data.n_outputs()), has_changed) ||
          misplaces_the_past(data, model));
}

const Trial& longest(std::span<const Trial> trials) {
  return *std::ranges::max_element(trials, {}, [](const Trial& each) { return each.outputs.cols; });
}

void fade_older_rows(const Data& data, std::span<Split> splits) {
  // Labels tell little each, and it takes all of them to learn how an effect changes with a clock.
  if (data.table.times.empty() || (data.table.classifies() && has_clock(data))) return;
  std::vector<std::vector<double>> ages;
  std::vector<std::vector<float>> weights;
  for (const Split& split : splits) {
    ages.push_back(ages_of(data.table, split));
    weights.push_back(split.targets.weights);
  }
  const auto fade = [&](double rate) {
    for (Index s = 0; s < data.n_splits(); ++s) {
      for (Index i = 0; i < splits[s].n_guides; ++i) {
        splits[s].targets.weights[i] = float(weights[s][i] * std::exp(-rate * ages[s][i]));
      }
    }
  };
  double best = 0, least = linear_error(data);
  for (const double rate : kFadingRates) {
    fade(rate);
    const double error = linear_error(data);
    if (error < (1 - kLeastGainOfFading) * least) std::tie(best, least) = std::pair(rate, error);
  }
  fade(best);
}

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
    const Response response = trial.model.response(k);
    for (Index i = 0; i < outputs.cols; ++i) {
      outputs(k, i) = response(response.inverse(outputs(k, i)) + shift[k]);
    }
  }
  return outputs;
}

}  // namespace fastelm::guided
