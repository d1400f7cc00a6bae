#include "fastelm/rows/scaler.hpp"

#include <cmath>

#include "fastelm/rows/cells.hpp"
#include "fastelm/rows/quantiles.hpp"
#include "fastelm/rows/ranks.hpp"

namespace fastelm {
namespace {

// A table of at least this many columns, and at most this share of nonzero cells, is like a count
// of words: each row has a few of many rare things.
constexpr Index kManyColumns = 50;
constexpr double kSparseShare = 0.1;
// A column that is nonzero in this share of the rows is no word.
constexpr double kFullShare = 0.99;

bool is_like_words(const ColumnStatistics& statistics, std::span<const bool> indicators) {
  Index n_columns = 0;
  double nonzero = 0;
  for (Index j = 0; j < statistics.n_columns(); ++j) {
    if (!indicators.empty() && indicators[j]) continue;
    ++n_columns;
    nonzero += statistics.nonzero[j];
  }
  return n_columns >= kManyColumns && nonzero / double(n_columns) <= kSparseShare;
}

// Spreads that give a row of words a length of about 1, with each word counting alike.
//
// Divided by its deviation, a word that one row has would be sqrt(N) in that row, and thousands of
// such words would drown the rest. So each column is divided by the size of its nonzero cells, and
// by the root of the number of words in a row.
std::vector<double> spreads_of_words(const ColumnStatistics& statistics) {
  const auto is_word = [](double share) { return share > 0 && share < kFullShare; };
  double words_per_row = 0;
  for (double share : statistics.nonzero) words_per_row += is_word(share) ? share : 0;
  std::vector<double> spreads = statistics.deviation;
  for (Index j = 0; j < statistics.n_columns(); ++j) {
    if (!is_word(statistics.nonzero[j])) continue;
    const double size =
        std::hypot(statistics.mean[j], spreads[j]) / std::sqrt(statistics.nonzero[j]);
    spreads[j] = size * std::sqrt(std::max(words_per_row, 1.0));
  }
  return spreads;
}

// The interquartile range. Where that is zero, it is the median distance from the median of the
// values that differ from it.
double robust_spread(std::vector<Counted> values, double middle) {
  if (const double range = quantile(values, 0.75) - quantile(values, 0.25); range > 0) return range;
  std::erase_if(values, [&](const Counted& each) { return each.value == middle; });
  for (Counted& each : values) each.value = std::abs(each.value - middle);
  return values.empty() ? 0 : median(values);
}

// Puts each column's median and robust spread in the places of its mean and deviation.
void make_robust(Team& team, const UserMatrix& x, std::span<const double> weights,
                 ColumnStatistics& statistics) {
  const std::vector<Index> rows = present_rows(weights);
  double lightest = weights[rows.front()], total = 0;
  for (Index row : rows) lightest = std::min(lightest, weights[row]);
  const auto count_of = [&](Index row) { return weights[row] / lightest; };
  for (Index row : rows) total += count_of(row);

  const CellsByColumn stored(x, rows);
  team.parallel_for(x.n_columns, [&](Index j) {
    std::vector<Counted> values;
    double n_zeros = total;
    for (const auto& [value, place] : stored.column(j)) {
      n_zeros -= values.emplace_back(Counted{value, count_of(rows[place])}).count;
    }
    if (values.size() < rows.size()) values.push_back({0, std::max(n_zeros, 1.0)});
    statistics.mean[j] = median(values);
    statistics.deviation[j] = robust_spread(std::move(values), statistics.mean[j]);
  });
}

}  // namespace

Scaler Scaler::fixed(Index n_columns, Scale scale) {
  return {scale, std::vector<double>(n_columns, 0), std::vector<double>(n_columns, 1)};
}

Scaler Scaler::of_statistics(const ColumnStatistics& statistics, Scale scale,
                             std::span<const bool> indicators) {
  if (!is_learnt(scale)) return fixed(statistics.n_columns(), scale);
  const bool has_words = scale == Scale::kStandard && is_like_words(statistics, indicators);
  Scaler scaler{scale, statistics.mean,
                has_words ? spreads_of_words(statistics) : statistics.deviation};
  for (Index j = 0; j < statistics.n_columns(); ++j) {
    const double low = statistics.minimum[j], high = statistics.maximum[j];
    double &offset = scaler.offset[j], &spread = scaler.spread[j];
    if (scale == Scale::kMinMax) offset = low, spread = high - low;
    // Divided by its deviation, the rarest category would become the loudest feature.
    if (!indicators.empty() && indicators[j]) spread = 1;
    // A column that varies only by rounding (0.3 beside 0.1 + 0.2) must not be magnified.
    if (high - low <= kDoubleRounding * std::abs(high) || spread == 0) offset = low, spread = 1;
  }
  return scaler;
}

Scaler Scaler::fit(Team& team, const UserMatrix& x, std::span<const double> weights, Scale scale,
                   std::span<const bool> indicators) {
  if (!is_learnt(scale)) return fixed(x.n_columns, scale);
  ColumnStatistics statistics = column_statistics(team, x, weights);
  if (scale == Scale::kRobust) make_robust(team, x, weights, statistics);
  return of_statistics(statistics, scale, indicators);
}

}  // namespace fastelm
