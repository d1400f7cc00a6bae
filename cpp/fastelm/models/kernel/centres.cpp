#include "fastelm/models/kernel/centres.hpp"

#include <cmath>

#include "fastelm/rows/cells.hpp"
#include "fastelm/rows/ranks.hpp"
#include "fastelm/rows/statistics.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm::kernel {
namespace {

// More large rows than this are a heavy tail of the data, and no exceptions.
constexpr double kMostLargeShare = 0.1;
// Scaled rows are dense, so they are made about this many cells at a time.
constexpr Index kCellsPerBlock = 1 << 16;
// Merging the statistics of a block costs as much as reading a few rows.
constexpr Index kLeastBlockRows = 32;

// Whether k(x, x) is a squared length that grows with x.
bool grows(const Kernel& kernel) {
  return kernel.kind == KernelKind::kLinear ||
         (kernel.kind == KernelKind::kPolynomial && kernel.is_semidefinite());
}

// log k(x, x) for some rows, under a kernel that grows. A high degree would overflow k itself.
std::vector<double> log_sizes(Team& team, const MappedRows& scaled, Indices rows,
                              const Kernel& kernel) {
  constexpr double kTiny = std::numeric_limits<double>::min();
  std::vector<double> sizes(rows.size());
  const Index block = ceil_div(kCellsPerBlock, scaled.x().n_columns);
  team.for_blocks(std::ssize(rows), block, [&](Index first, Index count) {
    const Matrix x = scaled.scaled<double>(rows.subspan(first, count));
    for (Index i = 0; i < count; ++i) {
      const double squares = column_squares(x, i);
      sizes[first + i] =
          kernel.kind == KernelKind::kLinear
              ? std::log(squares + kTiny)
              : double(kernel.degree) * std::log(kernel.gamma * squares + kernel.coef0 + kTiny);
    }
  });
  return sizes;
}

// The least of the few largest sizes that exceeds all the smaller ones together, or else infinity.
double least_large(std::vector<double> log_sizes) {
  std::ranges::sort(log_sizes);
  const Index n = std::ssize(log_sizes), first = n - Index(kMostLargeShare * double(n));
  double log_total = log_sizes[0];
  for (Index i = 1; i < n; ++i) {
    const double size = log_sizes[i];
    if (i >= first && size > log_total) return size;
    log_total = std::max(log_total, size) + std::log1p(std::exp(-std::abs(log_total - size)));
  }
  return std::numeric_limits<double>::infinity();
}

// Every distinct row, in the order of their hashes.
Centres distinct_rows(Team& team, const UserMatrix& x, std::span<const double> weights,
                      std::uint64_t seed) {
  const std::vector<Index> present = present_rows(weights);
  std::vector<std::pair<std::uint64_t, Index>> keyed;
  for (std::uint64_t key : rank_keys(team, x, present)) {
    keyed.emplace_back(simd::mix(key, Index(seed)), present[keyed.size()]);
  }
  std::ranges::sort(keyed);
  Centres centres{{}, {}, std::vector<Index>(x.n_rows), std::vector<char>(x.n_rows)};
  for (std::size_t i = 0; i < keyed.size(); ++i) {
    const auto [key, row] = keyed[i];
    if (i == 0 || key != keyed[i - 1].first) {
      centres.rows.push_back(row);
      centres.weights.push_back(0);
    }
    centres.weights.back() += weights[row];
    centres.places[row] = centres.count() - 1;
  }
  return centres;
}

}  // namespace

Centres choose_centres(Team& team, const MappedRows& scaled, std::span<const double> weights,
                       const Kernel& kernel, std::optional<Index> most, std::uint64_t seed) {
  Centres all = distinct_rows(team, scaled.x(), weights, seed);
  if (grows(kernel)) {
    const std::vector<double> sizes = log_sizes(team, scaled, all.rows, kernel);
    const double least = least_large(sizes);
    for (Index row : present_rows(weights)) all.large[row] = sizes[all.places[row]] >= least;
  }
  if (!most || *most >= all.count()) return all;

  std::vector<Index> order = first_indices(all.count());
  std::stable_partition(order.begin(), order.end(),
                        [&](Index c) { return all.large[all.rows[c]]; });
  Centres some{{}, {}, {}, std::move(all.large)};
  for (Index c : Indices(order).first(*most)) {
    some.rows.push_back(all.rows[c]);
    some.weights.push_back(all.weights[c]);
  }
  return some;
}

double gamma_of_variance(Team& team, const MappedRows& scaled, std::span<const double> weights) {
  const std::vector<Index> rows = present_rows(weights);
  const Index d = scaled.x().n_columns, n = std::ssize(rows);
  const Index block = std::max(kCellsPerBlock / d, kLeastBlockRows);
  const double heaviest = std::ranges::max(weights);  // keeps the total weight finite
  ColumnStatistics columns;
  for (Index first = 0; first < n; first += block) {
    const Indices some = Indices(rows).subspan(first, std::min(block, n - first));
    std::vector<double> shares;
    for (Index row : some) shares.push_back(weights[row] / heaviest);
    const Matrix x = scaled.scaled<double>(some);
    const ColumnStatistics part = column_statistics(team, columns_as_rows(x), shares);
    columns = first == 0 ? part : merged(std::move(columns), part);
  }
  // The variance of all the cells is the mean of the columns' variances plus that of their means.
  const ConstView means{columns.mean.data(), 1, d, 1};
  const double between =
      column_statistics(team, columns_as_rows(means), std::vector<double>(d, 1)).deviation[0];
  const double squares = sum_squares({columns.deviation.data(), d, 1, d});
  const double total = squares + double(d) * between * between;
  return total > 0 ? 1 / total : 1;
}

}  // namespace fastelm::kernel
