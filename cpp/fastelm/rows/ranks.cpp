#include "fastelm/rows/ranks.hpp"

#include <atomic>
#include <cmath>

#include "fastelm/rows/cells.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// The narrowest gaps may be rounding if together they are less than this share of the next one.
constexpr double kShareOfNextGap = 1e-5;

// Calls visit(run) for each run of ascending values in which no gap is wider than `gap`.
template <class Visit>
void for_runs(std::span<double> values, double gap, const Visit& visit) {
  for (std::size_t first = 0, end = 1; first < values.size(); first = end++) {
    while (end < values.size() && values[end] - values[end - 1] <= gap) ++end;
    visit(values.subspan(first, end - first));
  }
}

// The widest gap between the distinct values that is only rounding, or else zero.
double rounding_gap(std::span<double> distinct) {
  if (distinct.size() == 1) return 0;
  const double range = distinct.back() - distinct.front();
  if (range <= kDoubleRounding * std::abs(distinct.front())) return range;
  std::vector<double> gaps(distinct.size() - 1);
  for (std::size_t k = 0; k < gaps.size(); ++k) gaps[k] = distinct[k + 1] - distinct[k];
  // Only the few that are narrow beside the widest need to be in order, and the next after them.
  const double narrow = kShareOfNextGap * std::ranges::max(gaps);
  const auto wide = std::ranges::partition(gaps, [=](double gap) { return gap < narrow; });
  wide.front() = std::ranges::min(wide);
  gaps.erase(wide.begin() + 1, wide.end());
  std::ranges::sort(gaps);

  // Beside a code such as 1e20 all the true gaps look narrow. So a run that holds most of the
  // values is rounding only if they also share their leading digits.
  const auto is_rounding = [&](double gap) {
    bool all_are = true;
    for_runs(distinct, gap, [&](std::span<const double> run) {
      all_are &= 2 * run.size() <= distinct.size() ||
                 run.back() - run.front() <= kFloatRounding * std::abs(run.front());
    });
    return all_are;
  };
  double widest = 0, total = 0;
  for (std::size_t k = 0; k + 1 < gaps.size(); ++k) {
    total += gaps[k];
    if (total < kShareOfNextGap * gaps[k + 1] && is_rounding(gaps[k])) widest = gaps[k];
  }
  return widest;
}

}  // namespace

void tie_roundings(std::span<double> ascending) {
  if (ascending.empty()) return;
  std::vector<double> distinct;
  std::ranges::unique_copy(ascending, std::back_inserter(distinct));
  for_runs(ascending, rounding_gap(distinct),
           [](std::span<double> run) { std::ranges::fill(run, double(run.front())); });
}

std::vector<std::uint64_t> rank_keys(Team& team, const UserMatrix& x, Indices rows) {
  // A key is a sum over the columns, which wraps around and so is the same in any order. One cell
  // stands for all the zeros that a column does not store. Its term goes to the extra last sum,
  // which every row gets, and the stored cells add what they differ from it by.
  const Index n = std::ssize(rows);
  std::vector<std::atomic<std::uint64_t>> sums(n + 1);
  const CellsByColumn stored(x, rows);
  const auto add_column = [&](Index j) {
    std::vector<Cell> cells = stored.column(j);
    if (std::ssize(cells) < n) cells.push_back({0, n});
    std::ranges::sort(cells, {}, &Cell::value);
    std::vector<double> values;
    for (const Cell& cell : cells) values.push_back(cell.value);
    tie_roundings(values);

    std::vector<std::uint64_t> terms;
    std::uint64_t of_zero = 0;
    for (Index k = 0, rank = 0; k < std::ssize(cells); ++k) {
      rank += k > 0 && values[k] > values[k - 1];
      terms.push_back(simd::mix(simd::mix(0, j), rank));
      if (cells[k].place == n) of_zero = terms.back();
    }
    for (Index k = 0; k < std::ssize(cells); ++k) {
      sums[cells[k].place] += cells[k].place == n ? of_zero : terms[k] - of_zero;
    }
  };
  constexpr Index kMostTasks = 256;
  team.for_blocks(x.n_columns, ceil_div(x.n_columns, kMostTasks), [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) add_column(j);
  });
  std::vector<std::uint64_t> keys(n);
  for (Index i = 0; i < n; ++i) keys[i] = sums[i] + sums[n];
  return keys;
}

}  // namespace fastelm
