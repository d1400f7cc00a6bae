#include "fastelm/models/guided/targets/trends.hpp"

#include "fastelm/models/guided/assembly.hpp"
#include "fastelm/models/guided/targets/drift.hpp"
#include "fastelm/models/guided/targets/pilot.hpp"
#include "fastelm/models/guided/targets/plain_line.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"
#include "fastelm/rows/wild.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::trends;

// Among the members' columns, the numbers of X that follow a target best.
std::vector<Index> candidates(const Data& data) {
  const Columns& columns = data.columns[0];
  const ConstFloats targets = data.splits[0].targets.observed();
  std::vector<double> merits(columns.count()), values(std::min(targets.cols, kRowsForMerit));
  for (Index k = 0; k < targets.rows; ++k) {
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = targets(k, i);
    const auto own = squared_correlations(data.points[0].columns(0, std::ssize(values)), values);
    std::ranges::transform(merits, own, merits.begin(), std::plus());
  }
  std::vector<Index> best = first_indices(columns.count());
  std::erase_if(best, [&](Index j) {
    const Index source = columns.sources[j];
    // Such a column never moves without the other.
    const auto takes_it = [&](const Difference& d) {
      return d.column == source || d.other == source;
    };
    return source >= data.table.x.n_columns || columns.is_indicator(j) ||
           std::ranges::any_of(data.table.differences, takes_it);
  });
  std::ranges::stable_sort(best, std::greater(), [&](Index j) { return merits[j]; });
  best.resize(std::min(std::ssize(best), kMostColumns));
  return best;
}

// The scale on which an output's effects add up: a logit, the logarithm of a mean under a soft
// response, or else the mean in standard units.
struct Scale {
  Scale(const Data& data, Index output) : k(output), is_logit(data.table.classifies()) {
    if (is_logit) return;
    const StandardTargets& targets = data.splits[0].targets;
    response = targets.responses[k];
    offset = targets.offset[k];
    unit = targets.spread[k] > 0 ? targets.spread[k] : 1;
  }

  bool is_logarithm() const { return response.softness > 0; }
  double standard(double value) const { return value / unit - offset / unit; }
  double linear(const double* outputs) const {
    return is_logit ? outputs[1] - outputs[0] : standard(outputs[k]);
  }
  double of(const double* outputs) const {
    return is_logarithm() ? std::log(linear(outputs) + kLeastMean) : linear(outputs);
  }

  // The working residual of a row, as a point that is yet to get its x.
  Point residual(const Table& table, const Row& row, const double* outputs) const {
    const auto [source, weight, recurrences] = row;
    const auto& [n_outputs, labels, values] = table.targets;
    const double output = linear(outputs);
    const double mean = is_logit ? 1 / (1 + std::exp(-output)) : output;
    const double target =
        is_logit ? double(labels[source]) : standard(values[source * n_outputs + k]);
    const double slope = kLeastMean + (is_logit ? mean * (1 - mean) : is_logarithm() ? mean : 1);
    return {0, (target - mean) / slope, weight * table.class_weight(source) * slope};
  }

  Index k;
  bool is_logit;
  Response response;
  double offset = 0, unit = 1;
};

// The bare outputs of the `rows` with each of the `cells` in one column, row after row.
Matrix outputs_with(const Data& data, const Model& model, std::span<const Row> rows, Index column,
                    std::span<const double> cells) {
  const Index n_cells = std::ssize(cells);
  Matrix changed = Matrix::zeros(data.table.x.n_columns, std::ssize(rows) * n_cells);
  for (Index i = 0; i < changed.cols; ++i) {
    data.table.x.for_entries(rows[i / n_cells].source,
                             [&](Index j, double value) { changed(j, i) = value; });
    changed(column, i) = cells[i % n_cells];
  }
  return bare_outputs(data.team, model, UserMatrix::of(changed).transposed(),
                      first_indices(changed.cols));
}

// A function of one cell: the mean of `value(outputs)` over rows that `outputs_with` changed.
class Curve {
 public:
  template <class Value>
  Curve(std::span<const double> cells, std::span<const Matrix> outputs, const Value& value)
      : cells_(cells), levels_(cells.size()) {
    const Index n = std::ssize(cells);
    for (const Matrix& own : outputs) {
      const double n_rows = double(std::ssize(outputs) * own.cols / n);
      for (Index i = 0; i < own.cols; ++i) levels_[i % n] += value(own.column(i)) / n_rows;
    }
  }

  double operator()(double cell) const { return interpolated(cells_, levels_, cell); }

 private:
  std::span<const double> cells_;
  std::vector<double> levels_;
};

// How an effect changes over a distance beyond the end, in training ranges.
struct Trend {
  PlainLine line;
  bool is_in_mean = false;  // though the scale is a logarithm
  double typical = 0;       // the effect at the end, on the average row

  double at_end() const { return line.at_zero + line.slope; }
  double rise(double distance) const {
    if (!is_in_mean) return line.slope * distance;
    return std::log(std::max(1 + line.slope * distance / at_end(), 1 / kMostGrowth));
  }
};

// Where a line towards x = 1 is looked for: over all the points, over their nearer half, or short
// of a tail that is too thin to fill a window.
std::vector<std::pair<double, double>> stretches(std::span<const Point> points) {
  std::vector<double> xs;
  for (const Point& point : points) xs.push_back(point.x);
  const double least = std::ranges::min(xs), span = 1 - least, unseen = 1 - std::ranges::max(xs);
  std::vector<std::pair<double, double>> found;
  if (unseen <= kMostUnseenShare * span) found = {{least, 1}, {least + span / 2, 1}};
  if (unseen > kMostUnseenTail * span) return found;
  for (const double share : kRowsInTail) {
    const auto end = xs.begin() + Index((1 - share) * double(xs.size() - 1));
    std::ranges::nth_element(xs, end);
    if (1 - *end > kLeastTail * span) found.emplace_back(least, *end);
  }
  return found;
}

// `in_mean` has the same rows as `effects` without the logarithm, if the scale is one.
std::optional<Trend> trend_of(std::span<const Point> effects, std::span<const Point> in_mean) {
  for (const auto& [start, end] : stretches(effects)) {
    const auto line = plain_line(effects, start, end), other = plain_line(in_mean, start, end);
    // In doubt, growth is the slower kind.
    const bool compounds = line && other && line->bend + other->bend_error < other->bend;
    if (other && Trend{*other}.at_end() > 0 && !compounds) return Trend{*other, true};
    if (line) return Trend{*line};
  }
  return {};
}

// Rows, and a trial's outputs for them.
struct Witnesses {
  std::span<const Row> rows;
  ConstView outputs;
};

// What the witnesses show of one column of X.
class Evidence {
 public:
  Evidence(const Data& data, std::span<const Trial> trials, std::span<const Witnesses> witnesses,
           Index column, Range range)
      : table_(data.table), witnesses_(witnesses), range_(range) {
    for (const Witnesses& some : witnesses) {
      for (const Row& row : some.rows) cells_.push_back(table_.x.at(row.source, column));
    }
    // The nodes are cells that occur, since a lookup knows no others.
    const auto [least, greatest] = std::ranges::minmax(cells_);
    for (Index node = 0; node < kNodes; ++node) {
      const double place = std::lerp(least, greatest, double(node) / (kNodes - 1));
      nodes_.push_back(std::ranges::min(cells_, {}, [&](double x) { return std::abs(x - place); }));
    }
    const Index n_each = ceil_div(kRowsInCurve, std::ssize(trials));
    for (const Trial& trial : trials) {
      const std::span rows = trial.held_out().first(std::min(n_each, trial.split.n_held_out()));
      outputs_.push_back(outputs_with(data, trial.model, rows, column, nodes_));
      respond(trial.model.responses, outputs_.back());
    }
  }

  // Beyond the low end and the high one.
  std::array<std::optional<Trend>, 2> trends(const Scale& scale) const {
    const Curve curve(nodes_, outputs_, [&](const double* own) { return scale.of(own); });
    const Curve mean(nodes_, outputs_, [&](const double* own) { return scale.linear(own); });
    std::vector<Point> effects, in_mean;
    double lift = 0;  // from the curve's few rows to the average one
    for (const auto& [rows, outputs] : witnesses_) {
      for (Index i = 0; i < outputs.cols; ++i) {
        const double cell = cells_[effects.size()];
        const double x = (cell - range_.low) / (range_.high - range_.low);
        const Point residual = scale.residual(table_, rows[i], outputs.column(i));
        effects.push_back({x, curve(cell) + residual.y, residual.weight});
        lift += (scale.of(outputs.column(i)) - curve(cell)) / double(cells_.size());
        if (!scale.is_logarithm()) continue;
        const double level = mean(cell) + kLeastMean;
        in_mean.push_back({x, level * (1 + residual.y), residual.weight / (level * level)});
      }
    }
    std::optional<Trend> upwards = trend_of(effects, in_mean);
    for (std::vector<Point>* points : {&effects, &in_mean}) {
      for (Point& point : *points) point.x = 1 - point.x;
    }
    std::optional<Trend> downwards = trend_of(effects, in_mean);
    if (downwards) downwards->typical = curve(range_.low) + lift;
    if (upwards) upwards->typical = curve(range_.high) + lift;
    return {downwards, upwards};
  }

 private:
  const Table& table_;
  std::span<const Witnesses> witnesses_;
  Range range_;
  std::vector<double> cells_, nodes_;
  std::vector<Matrix> outputs_;  // of each trial, at the nodes
};

// One output of the warp. Each end has kKnotsBeyond knots, and one on it.
struct Extension {
  Index column, output;
  std::array<double, 2 * (kKnotsBeyond + 1)> knots, levels = {};
};

// `own` is the model's output as it is. The knots are closest near the ends, where that bends.
Extension extension(Index column, Range range, const Scale& scale, const Curve& own,
                    std::span<const std::optional<Trend>, 2> trends) {
  Extension result{column, scale.k, {}};
  const Response response{.floor = 0, .softness = scale.response.softness / scale.unit};
  for (const bool is_high : {false, true}) {
    const double end = is_high ? range.high : range.low, other = is_high ? range.low : range.high;
    for (Index step = 0; step <= kKnotsBeyond; ++step) {
      const double distance = kVoidRanges * std::pow(double(step) / kKnotsBeyond, 2);
      const Index k = kKnotsBeyond + (is_high ? 1 + step : -step);
      result.knots[k] = end + distance * (end - other);
      if (!trends[is_high] || step == 0) continue;
      double rise = trends[is_high]->rise(distance);
      if (scale.is_logarithm()) {
        const double growth = std::clamp(std::exp(rise), 1 / kMostGrowth, kMostGrowth);
        const double mean = std::exp(trends[is_high]->typical);
        rise = response.inverse(mean * growth) - response.inverse(mean);
      }
      result.levels[k] = rise - (own(result.knots[k]) - own(end));
    }
  }
  return result;
}

// The ends of the range, and the knots of the members' warps beyond them.
std::vector<double> outer_knots(const Columns& columns, Index j, Range range) {
  std::vector<double> knots{range.low, range.high};
  for (const double knot : std::span(columns.knots.column(j), columns.knots.rows)) {
    if (knot < range.low || knot > range.high) knots.push_back(knot);
  }
  std::ranges::sort(knots);
  knots.erase(std::unique(knots.begin(), knots.end()), knots.end());
  return knots;
}

// As a linear neuron for each output.
void add_to_model(const Data& data, std::span<const Extension> extensions, Model& model) {
  const Index count = std::ssize(extensions), n_knots = std::ssize(extensions[0].knots);
  const Index n_outputs = data.n_outputs(), n_before = model.weights.cols;
  WarpArrays warp{{}, Matrix(n_knots, count), Matrix(n_knots, count)};
  LayerArrays layer{"identity", Matrix::zeros(n_outputs, count), Matrix::zeros(n_outputs, 1)};
  for (Index j = 0; j < count; ++j) {
    warp.columns.push_back(extensions[j].column);
    std::ranges::copy(extensions[j].knots, warp.knots.column(j));
    std::ranges::copy(extensions[j].levels, warp.levels.column(j));
    layer.weights_transposed(extensions[j].output, j) = 1;
  }
  model.groups.push_back({std::move(warp), std::move(layer)});
  Matrix weights(model.weights.rows, n_before + n_outputs);
  copy(model.weights, weights.columns(0, n_before));
  copy(in_users_terms(data.table, data.splits[0].targets, identity(n_outputs)),
       weights.columns(n_before, n_outputs));
  model.weights = std::move(weights);
  model.term_sizes.push_back(n_outputs);
}

}  // namespace

void continue_trends(const Data& data, std::span<const Trial> trials, Model& model) {
  const bool has_many_classes = data.table.classifies() && data.n_outputs() > 1;
  if (model.groups.empty() || has_many_classes || model.n_columns > kWidestTable) return;
  std::vector<Witnesses> witnesses;
  Matrix of_guides;
  if (!data.table.times
           .empty()) {  // the held-out rows alone would show only the last of a date's range
    trials = {&longest(trials), 1};
    const Split& split = trials[0].split;
    const std::span guides = std::span(split.rows).first(std::min(split.n_guides, kMostGuides));
    of_guides = predict(data.team, trials[0].model, data.table.x, sources_of(guides));
    witnesses.push_back({guides, of_guides});
  }
  for (const Trial& trial : trials) witnesses.push_back({trial.held_out(), trial.outputs});
  const std::span<const Row> rows = data.splits[0].rows;
  const std::vector<Range> ranges = column_ranges(data.table, rows);
  const std::vector<Index> chosen = candidates(data);
  std::vector<std::vector<Extension>> found(chosen.size());
  data.team.parallel_for(std::ssize(chosen), [&](Index c) {
    const Index column = data.columns[0].sources[chosen[c]];
    const Range range = ranges[column];
    if (!std::isfinite((1 + kVoidRanges) * (std::abs(range.low) + std::abs(range.high)))) return;
    const Evidence evidence(data, trials, witnesses, column, range);
    const std::vector<double> knots = outer_knots(data.columns[0], chosen[c], range);
    Matrix outputs;
    for (Index k = 0; k < data.n_outputs(); ++k) {
      const Scale scale(data, k);
      const auto trends = evidence.trends(scale);
      if (!trends[0] && !trends[1]) continue;
      if (outputs.empty()) {
        outputs = outputs_with(data, model, rows.first(std::min(kRowsInCurve, std::ssize(rows))),
                               column, knots);
      }
      const Curve own(knots, {&outputs, 1}, [&](const double* each) { return scale.linear(each); });
      found[c].push_back(extension(column, range, scale, own, trends));
    }
  });
  std::vector<Extension> extensions;
  for (const auto& own : found) extensions.insert(extensions.end(), own.begin(), own.end());
  if (!extensions.empty()) add_to_model(data, extensions, model);
}

}  // namespace fastelm::guided
