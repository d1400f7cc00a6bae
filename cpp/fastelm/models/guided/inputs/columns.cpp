#include "fastelm/models/guided/inputs/columns.hpp"

#include "fastelm/models/guided/inputs/relevance.hpp"
#include "fastelm/models/guided/tuning/inputs.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::columns;
using tuning::kKnots;

constexpr double kTiniest = std::numeric_limits<double>::min();

// Calls visit(position among `sources`, value) for a row's stored entries in those columns.
class Picker {
 public:
  Picker(const WidenedTable& table, Indices sources)
      : table_(table), position_(table.n_inputs(), -1) {
    for (Index j = 0; j < std::ssize(sources); ++j) position_[sources[j]] = j;
  }

  template <class Visit>
  void operator()(Index row, const Visit& visit) const {
    table_.for_inputs(row, [&](Index j, double value) {
      if (position_[j] >= 0) visit(position_[j], value);
    });
  }

 private:
  const WidenedTable& table_;
  std::vector<Index> position_;
};

// Evenly spaced among the distinct values, and ever closer towards both ends.
std::vector<double> choose_knots(std::span<const double> distinct) {
  const Index last = std::ssize(distinct) - 1;
  std::vector<double> knots;
  for (Index k = 0; k <= kEvenSpans; ++k) knots.push_back(distinct[k * last / kEvenSpans]);
  for (Index k = 0, from_end = 1; k < kKnotsInEachTail && from_end < last / kEvenSpans;
       ++k, from_end *= 2) {
    knots.insert(knots.end(), {distinct[from_end], distinct[last - from_end]});
  }
  std::ranges::sort(knots);
  knots.erase(std::unique(knots.begin(), knots.end()), knots.end());
  return knots;
}

// Columns that rise together have their quantiles in the same rows, whose cells the knots would
// then spell out. So a knot at a rare value moves a random way towards the next value inwards.
void move_off_rare_values(std::vector<double>& knots, std::span<const double> sorted,
                          std::span<const double> distinct, Random random) {
  for (std::size_t k = 1; k + 1 < knots.size(); ++k) {
    const auto [first, end] = std::equal_range(sorted.begin(), sorted.end(), knots[k]);
    if (end - first >= kLeastRowsAtKnot) continue;
    const auto own = std::ranges::lower_bound(distinct, knots[k]);
    knots[k] = std::lerp(*own, 2 * k < knots.size() ? own[1] : own[-1], random.uniform());
  }
  std::ranges::sort(knots);
}

// A spread that equals the standard deviation for normal data, and that no outlier changes.
double robust_spread(std::span<const double> sorted, std::span<const double> distinct) {
  const auto spread = [](std::span<const double> values) {
    const std::size_t tenth = values.size() / 10;
    return values[values.size() - 1 - tenth] / kNormalDecileRange -
           values[tenth] / kNormalDecileRange;
  };
  return std::max(spread(sorted) > 0 ? spread(sorted) : spread(distinct), kTiniest);
}

// Fills column j of the three matrices from a sample of its values.
void learn_column(Columns& columns, Index j, std::span<const double> values, Range range,
                  Random random) {
  std::vector<double> sorted{range.low, range.high}, distinct;
  sorted.insert(sorted.end(), values.begin(), values.end());
  std::ranges::sort(sorted);
  tie_roundings(sorted);
  std::ranges::unique_copy(sorted, std::back_inserter(distinct));
  const std::span<const double> sample = std::span(sorted).subspan(1, values.size());
  const bool is_indicator = distinct.size() <= 2;
  const double median = sample[sample.size() / 2], spread = robust_spread(sample, distinct);

  std::vector<double> knots = choose_knots(distinct);
  move_off_rare_values(knots, sample, distinct, random);
  const double far = kStraightReach * spread, near = kSquashedReach * spread;
  if (!is_indicator && std::isfinite((range.high + far) - (range.low - far))) {
    // New rows may fall outside the range, and a trend should go on for a little way.
    knots.insert(knots.begin(), {range.low - far, range.low - near});
    knots.insert(knots.end(), {range.high + near, range.high + far});
  }
  knots.resize(kKnots, knots.back());
  std::ranges::copy(knots, columns.knots.column(j));

  const auto rank = [&](double x) {
    const auto [first, end] = std::equal_range(sample.begin(), sample.end(), x);
    return double((first - sample.begin()) + (end - sample.begin())) / double(2 * sample.size());
  };
  const auto standard = [&](double x) {
    return std::clamp((x - median) / spread, -kLargestStandard, kLargestStandard);
  };
  const auto squashed = [&](double x) {
    x = std::clamp(x, range.low - near, range.high + near);
    return std::asinh(standard(x) / kSquashKnee) + kRiseWithRank * rank(x);
  };

  const auto fill_levels = [&](View levels, const auto& function, double widest_step) {
    double* level = levels.column(j);
    level[0] = 0;
    for (Index k = 1; k < kKnots; ++k) {
      const double step = is_indicator ? kIndicatorGap * (knots[k] > knots[k - 1])
                                       : function(knots[k]) - function(knots[k - 1]);
      level[k] = level[k - 1] + (is_indicator ? step : std::min(step, widest_step));
    }
    const Warp warp = columns.warp(levels);
    double mean = 0, square = 0;
    for (double value : sample) {
      const double warped = warp.at(j, value);
      mean += warped / double(sample.size());
      square += warped * warped / double(sample.size());
    }
    const double deviation = std::sqrt(std::max(square - mean * mean, 0.0));
    const double unit =
        is_indicator ? 1 : std::max({deviation, level[kKnots - 1] / kWidestRange, kLeastDeviation});
    for (Index k = 0; k < kKnots; ++k) level[k] = (level[k] - mean) / unit;
  };
  fill_levels(columns.straight, standard, kWidestStraightStep);
  fill_levels(columns.squashed, squashed, kWidestSquashedStep);
  for (double& level : std::span(columns.squashed.column(j), kKnots)) level = coarse(level);
}

}  // namespace

std::vector<Range> column_ranges(const WidenedTable& table, std::span<const Row> rows) {
  std::vector<Range> ranges(table.n_inputs());
  const auto include = [&](Index j, double value) {
    Range& range = ranges[j];
    range = {std::min(range.low, value), std::max(range.high, value),
             range.n_nonzero + (value != 0)};
  };
  for (const Row& row : rows) table.for_inputs(row.source, include);
  for (Index j = 0; j < table.n_inputs(); ++j) {
    if (ranges[j].n_nonzero < std::ssize(rows)) include(j, 0);
  }
  return ranges;
}

Columns learn_columns(Team& team, const WidenedTable& table, std::span<const Row> rows,
                      std::span<const Row> guides, Random random) {
  const std::vector<Range> ranges = column_ranges(table, rows);
  std::vector<Index> sources;
  for (Index j = 0; j < table.n_inputs(); ++j) {
    if (ranges[j].varies()) sources.push_back(j);
  }
  if (sources.empty()) sources.push_back(0);
  if (std::ssize(sources) > kMostColumns) {
    std::vector<double> merit;
    for (const Range& range : ranges) merit.push_back(double(range.n_nonzero));
    if (!guides.empty()) merit = relevance(table, guides);
    std::ranges::stable_sort(sources, std::greater(), [&](Index j) { return merit[j]; });
    sources.resize(kMostColumns);
    std::ranges::sort(sources);
  }

  const Index d = std::ssize(sources);
  Matrix sample = zeros(team, std::min(std::ssize(rows), kSampleRows), d);
  const Picker pick(table, sources);
  team.for_blocks(sample.rows, tuning::kLightRowsPerTask, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      pick(rows[i].source, [&](Index j, double value) { sample(i, j) = value; });
    }
  });
  Columns columns{sources, {0}, Matrix(kKnots, d), Matrix(kKnots, d), Matrix(kKnots, d)};
  for (Index j = 1; j <= d; ++j) {
    if (j == d || table.origin(sources[j]) != table.origin(sources[j - 1])) {
      columns.starts.push_back(j);
    }
  }
  team.parallel_for(d, [&](Index j) {
    learn_column(columns, j, std::span(sample.column(j), sample.rows), ranges[sources[j]],
                 random.stream(sources[j]));
  });
  return columns;
}

Columns widened(const Columns& columns, const WidenedTable& table, ConstFloats more,
                Random random) {
  const Index n_own = columns.count(), d = n_own + more.rows;
  Columns all{columns.sources, columns.starts, Matrix(kKnots, d), Matrix(kKnots, d),
              Matrix(kKnots, d)};
  copy(columns.knots, all.knots.columns(0, n_own));
  copy(columns.straight, all.straight.columns(0, n_own));
  copy(columns.squashed, all.squashed.columns(0, n_own));
  for (Index k = 0; k < more.rows; ++k) {
    all.sources.push_back(table.n_inputs() + k);
    all.starts.push_back(n_own + k + 1);
    std::vector<double> sample;
    Range range;
    for (Index i = 0; i < more.cols; ++i) {
      const double value = more(k, i);
      range = {std::min(range.low, value), std::max(range.high, value)};
      if (i < kSampleRows) sample.push_back(value);
    }
    learn_column(all, n_own + k, sample, range, random.stream(all.sources.back()));
  }
  return all;
}

FloatMatrix warped_rows(Team& team, const WidenedTable& table, std::span<const Row> rows,
                        const Warp& warp, double (*round)(double), ConstFloats more) {
  const auto at = [&](Index j, double x) {
    return float(round ? round(warp.at(j, x)) : warp.at(j, x));
  };
  FloatMatrix points(warp.n_outputs(), std::ssize(rows));
  std::vector<float> at_zero(points.rows);
  for (Index j = 0; j < points.rows; ++j) at_zero[j] = at(j, 0);
  const Index n_own = points.rows - more.rows;
  const Picker pick(table, warp.columns.first(n_own));
  team.for_blocks(points.cols, tuning::kLightRowsPerTask, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      std::ranges::copy(at_zero, points.column(i));
      pick(rows[i].source, [&](Index j, double value) { points(j, i) = at(j, value); });
      for (Index k = 0; k < more.rows; ++k) points(n_own + k, i) = at(n_own + k, more(k, i));
    }
  });
  return points;
}

Footprint columns_footprint(const Shape& shape) {
  const double d = shape.n_columns, n_sampled = std::min(shape.n_rows, double(kSampleRows));
  const double warps = 3 * sizeof(double) * kKnots * d;
  // A sample of the columns, and for every input its range and the five sums behind its relevance.
  const double learning =
      sizeof(double) * n_sampled * d + (sizeof(Range) + 5 * sizeof(double)) * shape.n_inputs;
  return {.kept = warps + shape.n_splits * (warps + sizeof(float) * d * shape.n_rows),
          .passing = learning * (d < kMostColumns ? 1 : shape.splits_at_once())};
}

}  // namespace fastelm::guided
