#include "fastelm/models/guided/trust/errors.hpp"

#include <map>

#include "fastelm/models/guided/targets/drift.hpp"
#include "fastelm/models/guided/trust/reaches.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::errors;
using namespace tuning::reaches;

enum End { kLower, kUpper };
using Sides = std::array<Matrix, 2>;  // the levels of each reach

// The held-out rows of all the trials.
struct Outcomes {
  std::vector<double> predictions, targets;
  std::vector<double> weights;  // which sum to 1
  std::vector<Index> folds;
  double floor, cap;

  Index count() const { return std::ssize(targets); }
  double error(Index i) const { return targets[i] - predictions[i]; }
  bool starts_at_floor(Index i, double reach) const { return predictions[i] - reach <= floor; }
};

// Rows that stay together share a fold. In time, a fold is a period, so that a pattern in the
// errors counts only if it lasts.
std::vector<Index> folds_of(const Table& table, std::span<const Trial> trials, Random random) {
  std::vector<Index> folds;
  std::vector<double> times;
  for (const Trial& trial : trials) {
    const Split& split = trial.split;
    for (Index i = split.n_guides; i < split.n_rows(); ++i) {
      folds.push_back(random.stream(split.clusters[i]).below(kFolds));
      if (!table.times.empty()) times.push_back(table.times[split.rows[i].source]);
    }
  }
  std::vector<double> sorted = times;
  std::ranges::sort(sorted);
  for (std::size_t i = 0; i < times.size(); ++i) {
    const Index n_earlier = std::ranges::lower_bound(sorted, times[i]) - sorted.begin();
    folds[i] = n_earlier * kFolds / std::ssize(times);
  }
  return folds;
}

Outcomes outcomes_of(const Data& data, std::span<const Trial> trials, Random random) {
  Outcomes outcomes;
  outcomes.folds = folds_of(data.table, trials, random);
  const Response response = trials[0].model.response(0);
  outcomes.floor = response.floor;
  outcomes.cap = response.cap;
  for (const Trial& trial : trials) {
    const Matrix predictions = levelled_outputs(data, trial);
    for (Index i = 0; i < predictions.cols; ++i) {
      outcomes.predictions.push_back(predictions(0, i));
      outcomes.targets.push_back(trial.targets(0, i));
      outcomes.weights.push_back(trial.held_out()[i].weight);
    }
  }
  const double heaviest = std::ranges::max(outcomes.weights);
  for (double& weight : outcomes.weights) weight /= heaviest;
  outcomes.weights = normalised(std::move(outcomes.weights));
  return outcomes;
}

// In time, several trials hold out the same row, which still counts as one.
double effective_rows(std::span<const Trial> trials, std::span<const double> shares) {
  std::map<std::pair<Index, Index>, double> of_rows;
  auto share = shares.begin();
  for (const Trial& trial : trials) {
    for (Index i = trial.split.n_guides; i < trial.split.n_rows(); ++i) {
      of_rows[{trial.split.clusters[i], trial.split.rows[i].source}] += *share++;
    }
  }
  double squares = 0;
  for (const auto& [row, total] : of_rows) squares += total * total;
  return 1 / squares;
}

// At quantiles whose log-odds are evenly spaced, since errors change most in the tails.
std::vector<double> knots_of(const Outcomes& outcomes) {
  std::vector<double> predictions;
  for (Index i = 0; i < outcomes.count(); ++i) {
    if (outcomes.weights[i] > 0) predictions.push_back(outcomes.predictions[i]);
  }
  std::ranges::sort(predictions);
  const double last = double(predictions.size() - 1), widest = std::log(last / kRowsBeyondKnots);
  std::vector<double> knots;
  for (Index k = 0; k <= kMostRamps; ++k) {
    const double odds = std::exp(widest * (2 * double(k) / kMostRamps - 1));
    const double knot = predictions[std::lround(last * odds / (1 + odds))];
    if (knots.empty() || Range{knots.back(), knot}.varies()) knots.push_back(knot);
  }
  return knots;
}

// A broken line from a prediction to its place along the ramps.
struct Ruler {
  std::vector<double> predictions, places;

  // Errors grow about as a power of the height above a floor. So where a ramp spans a wide ratio of
  // heights, it rises with their logarithm.
  Ruler(std::span<const double> knots, double floor) : predictions{knots[0]}, places{0} {
    for (std::size_t k = 1; k < knots.size(); ++k) {
      const double height = knots[k - 1] - floor, ratio = (knots[k] - floor) / height;
      const double n_pieces =
          std::isfinite(ratio) ? std::min(std::ceil(std::log(ratio) / kPiece), kMostPieces) : 1;
      for (double piece = 1; piece < n_pieces; ++piece) {
        const double prediction = floor + height * std::pow(ratio, piece / n_pieces);
        if (!Range{predictions.back(), prediction}.varies()) continue;
        predictions.push_back(prediction);
        places.push_back(double(k - 1) + piece / n_pieces);
      }
      predictions.push_back(knots[k]);
      places.push_back(double(k));
    }
  }

  Index count() const { return std::ssize(places); }
  double operator()(double prediction) const {
    return interpolated(predictions, places, prediction);
  }
};

// The ramps of a column rise one after the other from `low`, on the scale of the squashed warp.
struct Ramps {
  Index count = 0;
  double low = 0, width = 1;
};

// What the error model sees: the prediction, and then the columns of the first split.
struct Inputs {
  Ruler ruler;
  std::vector<Ramps> ramps;  // of each column
  Places places = {};
};

// Fills in the held-out rows' places along column j, unless some split lacks that column.
Ramps place_along(const Data& data, Index j, std::span<float> places, Random random) {
  if (!data.table.times.empty() && share_outside(data, j) > kMostShareOutside) return {};
  if (!data.means && data.columns[0].sources[j] >= data.table.n_inputs()) return {};
  auto place = places.begin();
  for (Index s = 0; s < data.n_splits(); ++s) {
    const std::vector<Index>& sources = data.columns[s].sources;
    const Index own = std::ranges::find(sources, data.columns[0].sources[j]) - sources.begin();
    if (own == std::ssize(sources)) return {};
    for (Index i = data.splits[s].n_guides; i < data.splits[s].n_rows(); ++i) {
      *place++ = data.points[s](own, i);
    }
  }
  const auto [low, high] = std::ranges::minmax(places);
  if (low == high) return {};
  Ramps ramps{1, low, high - low};
  if (!data.columns[0].is_indicator(j)) {
    const double width = (high - low) / double(kMostRamps - 1);
    ramps = {kMostRamps, low - random.uniform() * width, width};
  }
  for (float& each : places) each = float((each - ramps.low) / ramps.width);
  return ramps;
}

Inputs inputs_of(const Data& data, const Outcomes& outcomes, Random random) {
  const Index n = outcomes.count(), d = data.n_columns();
  Inputs inputs{Ruler(knots_of(outcomes), outcomes.floor), std::vector<Ramps>(d)};
  Places& places =
      inputs.places = {FloatMatrix::zeros(n, 1 + d), {Index(inputs.ruler.places.back())}};
  for (Index i = 0; i < n; ++i) places.at(i, 0) = float(inputs.ruler(outcomes.predictions[i]));
  data.team.parallel_for(d, [&](Index j) {
    inputs.ramps[j] = place_along(data, j, std::span(places.at.column(1 + j), n), random.stream(j));
  });
  for (const Ramps& ramps : inputs.ramps) places.n_ramps.push_back(ramps.count);
  return inputs;
}

// The logarithms of the errors' sizes: of all, and of those on each side.
struct Sizes {
  std::vector<double> either;
  std::array<std::vector<double>, 2> on_side;
  double usual;

  explicit Sizes(const Outcomes& outcomes) {
    double mean = std::numeric_limits<double>::min();
    for (Index i = 0; i < outcomes.count(); ++i) {
      const bool is_at_floor = outcomes.targets[i] <= outcomes.floor;
      const double error = outcomes.error(i) * (is_at_floor ? kBeyondFloor : 1);
      mean += outcomes.weights[i] * std::abs(error);
      either.push_back(std::log(std::abs(error)));
      on_side[kLower].push_back(std::log(std::max(-error, 0.0)));
      on_side[kUpper].push_back(std::log(std::max(error, 0.0)));
    }
    usual = std::log(mean);
  }

  // The levels of a constant, from which a fit starts.
  Matrix usual_levels(Index n_inputs) const {
    Matrix levels = Matrix::zeros(kMostRamps + 1, n_inputs);
    std::fill_n(levels.column(0), levels.rows, usual);
    return levels;
  }
};

// In time the two reaches are equal, since the side to which a series last strayed says little
// about the next.
Sides fit_sides(const Places& places, const Outcomes& outcomes, const Sizes& sizes,
                std::span<const double> weights, bool in_time) {
  const Matrix usual =
      fit_quantile(places, sizes.either, weights, kUsualSize, sizes.usual_levels(places.at.cols));
  if (in_time) {
    Matrix both = fit_quantile(places, sizes.either, weights, kBothTails, usual);
    // Nothing can fall below an interval that starts at the floor, so its upper reach may be
    // shorter.
    std::vector<double> missable = sizes.either;
    for (Index i = 0; i < outcomes.count(); ++i) {
      if (outcomes.starts_at_floor(i, std::exp(output_of(places, both, i))))
        missable[i] = sizes.on_side[kUpper][i];
    }
    Matrix upper = missable == sizes.either
                       ? copy_of(both)
                       : fit_quantile(places, missable, weights, kBothTails, usual);
    return {std::move(both), std::move(upper)};
  }
  Matrix lower = fit_quantile(places, sizes.on_side[kLower], weights, kOneTail, usual);
  // An interval that starts at the floor has all its misses above it.
  std::vector<double> tails;
  for (Index i = 0; i < outcomes.count(); ++i) {
    const double reach = std::exp(output_of(places, lower, i));
    tails.push_back(outcomes.starts_at_floor(i, reach) ? kMissed : kOneTail.tail);
  }
  return {std::move(lower),
          fit_quantile(places, sizes.on_side[kUpper], weights, kOneTail, usual, tails)};
}

// `reaches` are sides x rows.
std::vector<double> scores_of(const Outcomes& outcomes, ConstView reaches) {
  std::vector<double> scores;
  for (Index i = 0; i < outcomes.count(); ++i) {
    const double error = outcomes.error(i);
    const bool is_inside =
        error == 0 || (error < 0 && outcomes.starts_at_floor(i, reaches(kLower, i)));
    scores.push_back(is_inside ? 0 : std::abs(error) / reaches(error < 0 ? kLower : kUpper, i));
  }
  return scores;
}

// Winkler's: an interval's width, plus 2 / kMissed times the distance by which it misses.
double interval_loss(const Outcomes& outcomes, ConstView reaches) {
  const std::vector<double> scores = scores_of(outcomes, reaches);
  const std::vector<double>& shares = outcomes.weights;
  std::vector<Index> order = first_indices(outcomes.count());
  std::ranges::stable_sort(order, std::greater(), [&](Index i) { return scores[i]; });
  auto last = order.begin();
  for (double missed = shares[*last]; missed < kMissed;) missed += shares[*++last];
  double loss = 0;
  for (Index i = 0; i < outcomes.count(); ++i) {
    const double p = outcomes.predictions[i], y = outcomes.targets[i];
    const double below = scores[*last] * reaches(kLower, i),
                 high = p + scores[*last] * reaches(kUpper, i);
    const double low = outcomes.starts_at_floor(i, std::max(below, reaches(kLower, i)))
                           ? outcomes.floor
                           : p - below;
    loss += shares[i] * (high - low + 2 / kMissed * std::max({low - y, y - high, 0.0}));
  }
  return loss;
}

// The ramps of the columns that have joined, as neurons.
Model model_of(const Data& data, std::span<const Ramps> ramps, const Sides& sides) {
  const Columns& columns = data.columns[0];
  std::vector<Index> joined;
  Index n_neurons = 0;
  for (Index j = 0; j < columns.count(); ++j) {
    const auto has_effect = [&](ConstView levels) { return max_abs(levels.columns(1 + j, 1)) > 0; };
    if (!has_effect(sides[kLower]) && !has_effect(sides[kUpper])) continue;
    joined.push_back(j);
    n_neurons += ramps[j].count;
  }
  if (joined.empty()) return {};
  const Index d = std::ssize(joined);
  WarpArrays warp{{}, Matrix(columns.knots.rows, d), Matrix(columns.knots.rows, d)};
  BoxArrays boxes{BasicMatrix<Index>(n_neurons, 1), Matrix(n_neurons, 1), Matrix(n_neurons, 1)};
  Matrix weights(2, n_neurons), intercept = Matrix::zeros(2, 1);
  for (Index input = 0, neuron = 0; input < d; ++input) {
    const Index j = joined[input];
    warp.columns.push_back(columns.sources[j]);
    copy(columns.knots.columns(j, 1), warp.knots.columns(input, 1));
    copy(columns.squashed.columns(j, 1), warp.levels.columns(input, 1));
    for (End side : {kLower, kUpper}) intercept(side, 0) += sides[side](0, 1 + j);
    for (Index k = 0; k < ramps[j].count; ++k, ++neuron) {
      boxes.inputs(neuron, 0) = input;
      boxes.thresholds(neuron, 0) = ramps[j].low + double(k) * ramps[j].width;
      boxes.slopes(neuron, 0) = 1 / ramps[j].width;
      for (End side : {kLower, kUpper}) {
        weights(side, neuron) = sides[side](k + 1, 1 + j) - sides[side](k, 1 + j);
      }
    }
  }
  spell_out_inputs(data.table, warp);
  Model model{data.table.x.n_columns, {}, std::move(weights), std::move(intercept)};
  model.groups.push_back({std::move(warp), std::move(boxes)});
  return model;
}

// Sets the broken line in the prediction. Reaches that grow as a power of its height above the
// floor go on doing so, since a trend takes predictions beyond any that were held out.
void set_line(const Ruler& ruler, double floor, const Sides& sides, ErrorModel& errors) {
  const Index n = ruler.count(), last = Index(ruler.places.back());
  const Index low = (last + 1) / 4, high = last - low;  // few rows set the ends
  const auto height = [&](Index knot) {
    return ruler.predictions[std::ranges::find(ruler.places, knot) - ruler.places.begin()] - floor;
  };
  const double distance = std::log2(height(high) / height(low));
  const bool goes_on =
      distance > 0 && std::isfinite(distance + std::ldexp(height(last), kDoublings));
  if (n > 1) errors.knots = ruler.predictions;
  for (int k = 1; k <= kDoublings && goes_on; ++k)
    errors.knots.push_back(floor + std::ldexp(height(last), k));
  errors.levels = Matrix(std::ssize(errors.knots), 2);
  for (End side : {kLower, kUpper}) {
    const double* fitted = sides[side].column(0);
    const double rise =
        goes_on ? std::clamp((fitted[high] - fitted[low]) / distance, 0.0, std::log(2.0)) : 0;
    for (Index k = 0; k < errors.levels.rows; ++k) {
      errors.levels(k, side) =
          k < n ? level_at(fitted, float(ruler.places[k])) : errors.levels(k - 1, side) + rise;
    }
  }
}

// Replaces the one width of `errors`, under which the rows have `loss`, if that is a gain.
void follow_the_rows(const Data& data, const Outcomes& outcomes, const Sizes& sizes, double loss,
                     ErrorModel& errors, Random random) {
  const Index n = outcomes.count();
  if (n < kLeastRows) return;
  if (std::ranges::count(outcomes.folds, outcomes.folds[0]) == n) return;
  const Inputs inputs = inputs_of(data, outcomes, random);
  Matrix reaches(2, n);
  Sides whole;
  data.team.parallel_for(kFolds + 1, [&](Index fold) {  // the last has no rows
    std::vector<double> weights = outcomes.weights;
    for (Index i = 0; i < n; ++i) weights[i] *= outcomes.folds[i] != fold;
    Sides sides = fit_sides(inputs.places, outcomes, sizes, weights, !data.table.times.empty());
    for (Index i = 0; i < n; ++i) {
      if (outcomes.folds[i] != fold) continue;
      for (End side : {kLower, kUpper}) {
        reaches(side, i) = std::exp(output_of(inputs.places, sides[side], i));
      }
    }
    if (fold == kFolds) whole = std::move(sides);
  });
  if (!(interval_loss(outcomes, reaches) < loss)) return;

  errors.scores = scores_of(outcomes, reaches);
  set_line(inputs.ruler, outcomes.floor, whole, errors);
  errors.by_columns = model_of(data, inputs.ramps, whole);
}

// Where the most extreme predictions are all but sure of a target at the bound, they would drag the
// reaches down, and leave all the misses that a coverage allows to the other rows. So those others
// alone fit the reaches, if they are enough.
Outcomes between_the_bounds(const Outcomes& all) {
  Outcomes inner = all;
  for (const auto& [bound, sign] : {std::pair(all.floor, 1.0), std::pair(all.cap, -1.0)}) {
    const auto place = [&all, inwards = sign](Index i) { return inwards * all.predictions[i]; };
    std::vector<Index> order = first_indices(all.count());
    std::ranges::stable_sort(order, {}, place);
    double total = 0, at_bound = 0, last_sure = -std::numeric_limits<double>::infinity();
    for (Index i : order) {
      total += all.weights[i];
      at_bound += all.weights[i] * (all.targets[i] == bound);
      if (all.targets[i] == bound && at_bound >= kSureShare * total) last_sure = place(i);
    }
    for (Index i : order) inner.weights[i] *= place(i) > last_sure;
  }
  if (all.count() - std::ranges::count(inner.weights, 0.0) < kLeastRows) return all;
  inner.weights = normalised(std::move(inner.weights));
  return inner;
}

// A score counts as covering the lesser of two shares: of all the rows, and of the `inner` ones.
void cover_both(const Outcomes& outcomes, std::span<const double> inner, ErrorModel& errors) {
  std::vector<Index> order = first_indices(outcomes.count());
  std::ranges::stable_sort(order, {}, [&](Index i) { return errors.scores[i]; });
  double of_all = 0, of_inner = 0, covered = 0;
  for (Index i : order) {
    const double reached = std::min(of_all += outcomes.weights[i], of_inner += inner[i]);
    errors.weights[i] = reached - std::exchange(covered, reached);
  }
}

}  // namespace

ErrorModel fit_errors(const Data& data, std::span<const Trial> trials, Random random) {
  const Outcomes all = outcomes_of(data, trials, random.stream(0));
  const Outcomes outcomes = between_the_bounds(all);
  const Sizes sizes(outcomes);
  const Places nowhere{FloatMatrix::zeros(outcomes.count(), 1), {0}};
  const double level = fit_quantile(nowhere, sizes.either, outcomes.weights, kBothTails,
                                    sizes.usual_levels(1))(0, 0);
  Matrix reaches(2, outcomes.count());
  std::fill_n(reaches.column(0), 2 * reaches.cols, std::exp(level));

  ErrorModel errors{scores_of(outcomes, reaches), outcomes.weights,
                    effective_rows(trials, outcomes.weights)};
  std::fill_n(errors.levels.column(0), 2 * errors.levels.rows, level);
  follow_the_rows(data, outcomes, sizes, interval_loss(outcomes, reaches), errors,
                  random.stream(1));
  cover_both(all, outcomes.weights, errors);
  return errors;
}

Footprint errors_footprint(const Shape& shape) {
  // Of a held-out row: its outcome, sizes, reaches and scores, and its state in each fit that runs,
  // all in vectors that grow by doubling.
  constexpr double kBytesPerRow = 320, kBytesPerFit = 128;
  const double n_fits = std::min(shape.n_threads, double(kFolds + 1));
  return {.passing = shape.n_held_out() *
                     (kBytesPerRow + n_fits * kBytesPerFit + sizeof(float) * shape.n_columns)};
}

}  // namespace fastelm::guided
