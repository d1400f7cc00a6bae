#include "fastelm/models/guided/inputs/differences.hpp"

#include <optional>

#include "fastelm/models/guided/inputs/columns.hpp"
#include "fastelm/models/guided/tuning/inputs.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::differences;
using tuning::columns::kMostColumns;

struct Steps {
  Index column;
  std::vector<double> values;
  double rounding;  // the most that the rounding of the cells adds to a step
};

struct Pair {
  Difference difference;
  double width;
};

double median_size(std::vector<double> values) {
  for (double& value : values) value = std::abs(value);
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// Cells that all fit a float32 were probably rounded to one, unless they are counts.
double rounding_of(std::span<const double> cells, double largest) {
  constexpr double kLargestCount = 0x1p24;
  const bool are_floats = largest <= std::numeric_limits<float>::max() &&
                          std::ranges::all_of(cells, [](double x) { return float(x) == x; });
  const bool are_counts = largest <= kLargestCount &&
                          std::ranges::all_of(cells, [](double x) { return std::round(x) == x; });
  return largest * (are_floats && !are_counts ? kFloatRounding : kDoubleRounding);
}

// The steps of the columns that change in most of them, as no indicator does.
std::vector<Steps> steps_of_numbers(const Table& table, std::span<const Row> rows) {
  const Index n = std::ssize(rows);
  const double most_still = kMostStillSteps * double(n);
  const std::vector<Range> ranges = column_ranges({table}, rows);
  std::vector<Steps> columns;
  for (Index j = 0; j < table.x.n_columns && std::ssize(columns) < kMostColumns; ++j) {
    const auto [low, high, n_nonzero] = ranges[j];
    if (double(n_nonzero) < most_still || !std::isfinite(high - low)) continue;
    std::vector<double> cells;
    for (const Row& row : rows) cells.push_back(table.x.at(row.source, j));
    Steps steps{j, {}, rounding_of(cells, std::max(-low, high))};
    for (Index i = 1; i < n; ++i) {
      const double step = cells[i] - cells[i - 1];
      steps.values.push_back(std::abs(step) > kDoubleRounding * std::abs(cells[i]) ? step : 0);
    }
    if (double(std::ranges::count(steps.values, 0.0)) < most_still)
      columns.push_back(std::move(steps));
  }
  return columns;
}

// How much more often two columns step in the same direction than in opposite ones, or the reverse.
Index agreement(const Steps& a, const Steps& b) {
  const auto sign = [](double x) { return (x > 0) - (x < 0); };
  Index sum = 0;
  for (std::size_t i = 0; i < a.values.size(); ++i) sum += sign(a.values[i]) * sign(b.values[i]);
  return std::abs(sum);
}

// The f of least sum |a - f b|, which is the median of the ratios a / b under the weights |b|.
double best_factor(const Steps& a, const Steps& b) {
  std::vector<std::pair<double, double>> ratios;
  double half = 0;
  for (std::size_t i = 0; i < a.values.size(); ++i) {
    if (b.values[i] == 0) continue;
    ratios.emplace_back(a.values[i] / b.values[i], std::abs(b.values[i]) / kSampleRows);
    half += ratios.back().second / 2;
  }
  std::ranges::sort(ratios);
  auto median = ratios.begin();
  while ((half -= median->second) > 0) ++median;
  return median->first;
}

std::optional<Pair> pair_of(const Steps& column, const Steps& other) {
  const double factor = best_factor(column, other);
  if (!std::isnormal(factor)) return {};
  const double rounding = column.rounding + std::abs(factor) * other.rounding;
  std::vector<double> steps;
  double n_true = 0;
  for (std::size_t i = 0; i < column.values.size(); ++i) {
    steps.push_back(column.values[i] - factor * other.values[i]);
    n_true += std::abs(steps.back()) > rounding;
  }
  const double width = median_size(steps) / median_size(column.values);
  if (n_true < kLeastTrueSteps * double(steps.size()) || !(width < kWidest)) return {};
  return Pair{{column.column, other.column, factor}, width};
}

// The last column with the closest of the others. Only those that agree with it best are tried.
std::optional<Pair> closest_pair(std::span<const Steps> columns) {
  const Steps& last = columns.back();
  std::vector<Index> agreements;
  Index best = Index(kLeastAgreement * double(last.values.size()));
  for (const Steps& other : columns.first(columns.size() - 1)) {
    best = std::max(best, agreements.emplace_back(agreement(last, other)));
  }
  std::optional<Pair> closest;
  for (std::size_t k = 0; k < agreements.size(); ++k) {
    if (agreements[k] < best) continue;
    const std::optional<Pair> pair = pair_of(last, columns[k]);
    if (pair && (!closest || pair->width < closest->width)) closest = pair;
  }
  return closest;
}

}  // namespace

std::vector<Difference> close_differences(Team& team, const Table& table,
                                          std::span<const Row> rows) {
  if (std::ssize(rows) < kLeastRows) return {};
  const std::vector<Steps> columns =
      steps_of_numbers(table, rows.first(std::min(std::ssize(rows), kSampleRows)));
  std::vector<std::optional<Pair>> closest(columns.size());
  team.parallel_for(std::ssize(columns),
                    [&](Index j) { closest[j] = closest_pair(std::span(columns).first(j + 1)); });
  std::vector<Pair> pairs;
  for (const std::optional<Pair>& pair : closest) {
    if (pair) pairs.push_back(*pair);
  }
  std::ranges::stable_sort(pairs, {}, &Pair::width);
  pairs.resize(std::min(pairs.size(), kMostDifferences));
  std::vector<Difference> differences;
  for (const Pair& pair : pairs) differences.push_back(pair.difference);
  return differences;
}

}  // namespace fastelm::guided
