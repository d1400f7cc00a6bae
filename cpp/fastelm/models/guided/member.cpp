#include "fastelm/models/guided/member.hpp"

#include <numeric>

#include "fastelm/models/guided/inputs/means.hpp"

namespace fastelm::guided {

FloatMatrix Data::warped(Index s, ConstView levels) const {
  const Warp warp = columns[s].warp(levels);
  return warped_rows(team, table, splits[s].rows, warp, nullptr,
                     means ? ConstFloats(means[s].inputs) : ConstFloats());
}

Lookups Data::lookups(Index s) const { return means ? means[s].lookups : Lookups(); }

Member mean_of(std::vector<Member> members) {
  const auto parts = std::make_shared<std::vector<Member>>(std::move(members));
  const ConstFloats first = parts->front().held_out;
  FloatMatrix held_out = FloatMatrix::zeros(first.rows, first.cols);
  for (Member& part : *parts) {
    const FloatMatrix own = std::exchange(part.held_out, {});
    for (Index i = 0; i < own.rows * own.cols; ++i) {
      held_out.column(0)[i] += own.data[i] / float(parts->size());
    }
  }
  const auto gathered = [parts](const auto& terms_of) {
    std::vector<Term> terms;
    for (const Member& part : *parts) std::ranges::move(terms_of(part), std::back_inserter(terms));
    return terms;
  };
  return {std::move(held_out),
          [=](Index s) { return gathered([s](const Member& part) { return part.trial(s); }); },
          [=] { return gathered([](const Member& part) { return part.finish(); }); }};
}

WarpArrays warp_arrays(const Columns& columns, ConstView levels) {
  return {columns.sources, copy_of(columns.knots), copy_of(levels)};
}

void spell_out_inputs(const WidenedTable& table, WarpArrays& warp) {
  const Index n_columns = table.x.n_columns;
  const Index n_differences = std::ssize(table.differences);
  const auto is_difference = [&](Index j) { return j >= n_columns && j < table.n_inputs(); };
  const bool subtracts = std::ranges::any_of(warp.columns, is_difference);
  for (Index& j : warp.columns) {
    const Index own = j < n_columns ? j : j - n_differences;
    const Difference input =
        is_difference(j) ? table.differences[j - n_columns] : Difference{own, own, 0};
    j = input.column;
    if (!subtracts) continue;
    warp.others.push_back(input.other);
    warp.factors.push_back(input.factor);
  }
}

std::vector<Index> sources_of(std::span<const Row> rows) {
  std::vector<Index> sources;
  for (const Row& row : rows) sources.push_back(row.source);
  return sources;
}

double interpolated(std::span<const double> knots, std::span<const double> levels, double x) {
  const Index n = std::ssize(knots);
  return Warp{{}, {knots.data(), n, 1, n}, {levels.data(), n, 1, n}}.at(0, x);
}

std::vector<double> normalised(std::vector<double> values) {
  const double total = std::accumulate(values.begin(), values.end(), tuning::kTiny);
  for (double& value : values) value /= total;
  return values;
}

FloatMatrix transposed(Team& team, ConstFloats a) {
  constexpr Index kColumnsPerTask = 256;  // each is read a line at a time, and those stay in cache
  FloatMatrix result(a.cols, a.rows);
  team.for_blocks(a.cols, kColumnsPerTask, [&](Index first, Index count) {
    for (Index j = 0; j < a.rows; ++j) {
      for (Index i = first; i < first + count; ++i) result(i, j) = a(j, i);
    }
  });
  return result;
}

double mean_square(ConstFloats points, Index j) {
  const Index n = std::min(points.cols, tuning::kRowsForVariance);
  double sum = 0;
  for (Index i = 0; i < n; ++i) sum += points(j, i) * points(j, i);
  return sum / double(n);
}

}  // namespace fastelm::guided
