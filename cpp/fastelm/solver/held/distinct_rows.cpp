#include "fastelm/solver/held/distinct_rows.hpp"

#include <cmath>

#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

using tolerance::kEqualRows;

bool agree(ConstView h, Index a, Index b, Index narrowest) {
  double difference = 0, squares = 0;
  for (Index j = 0; j < h.cols; ++j) {
    difference += (h(a, j) - h(b, j)) * (h(a, j) - h(b, j));
    squares += h(a, j) * h(a, j);
    if (j + 1 >= narrowest && difference > kEqualRows * kEqualRows * squares) return false;
  }
  return true;
}

DistinctRows in_order_of_appearance(DistinctRows old) {
  std::vector<Index> numbers(old.rows.size(), -1), rows;
  for (Index& group : old.group) {
    if (group < 0) continue;
    if (numbers[group] < 0) {
      numbers[group] = std::ssize(rows);
      rows.push_back(old.rows[group]);
    }
    group = numbers[group];
  }
  return {std::move(rows), std::move(old.group)};
}

}  // namespace

DistinctRows merge_repeated_rows(Team& team, ConstView h, Index narrowest) {
  // Equal rows have equal projections on a random vector, and so lie side by side once sorted.
  const Matrix weights = probes(h.cols, 1);
  std::vector<double> keys(h.rows), lengths(h.rows);
  team.for_blocks(h.rows, tuning::kRowsPerTask, [&](Index first, Index count) {
    for (Index j = 0; j < h.cols; ++j) {
      for (Index i = first; i < first + count; ++i) {
        keys[i] += h(i, j) * weights(j, 0);
        lengths[i] += std::abs(h(i, j));
      }
    }
  });
  std::vector<Index> sorted = first_indices(h.rows);
  std::ranges::stable_sort(sorted, {}, [&](Index row) { return keys[row]; });

  DistinctRows distinct{{}, std::vector<Index>(h.rows, -1)};
  for (Index row : sorted) {
    if (lengths[row] == 0) continue;
    team.checkpoint();
    Index& group = distinct.group[row];
    for (Index g = std::ssize(distinct.rows) - 1; g >= 0 && group < 0; --g) {
      // A probe's entries are under 2, which bounds how far apart the keys of equal rows can lie.
      if (keys[row] - keys[distinct.rows[g]] > 4 * kEqualRows * lengths[row]) break;
      if (agree(h, row, distinct.rows[g], narrowest)) group = g;
    }
    if (group < 0) {
      group = std::ssize(distinct.rows);
      distinct.rows.push_back(row);
    }
  }
  return in_order_of_appearance(std::move(distinct));
}

}  // namespace fastelm::solver
