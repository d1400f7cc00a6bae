// The stored cells of some rows of X, a column at a time.
#pragma once

#include <numeric>

#include "fastelm/features/user_matrix.hpp"

namespace fastelm {

struct Cell {
  double value;
  Index place;  // of its row among those that were asked for
};

// The rows of positive weight.
inline std::vector<Index> present_rows(std::span<const double> weights) {
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(weights); ++row) {
    if (weights[row] > 0) rows.push_back(row);
  }
  return rows;
}

// A dense X is read where it lies, and a sparse one is sorted into columns once. X and `rows` must
// outlive it.
class CellsByColumn {
 public:
  CellsByColumn(const UserMatrix& x, Indices rows) : x_(x), rows_(rows) {
    if (!x.sparse()) return;
    starts_.resize(x.n_columns + 1);
    for (Index row : rows) x.for_entries(row, [&](Index j, double) { ++starts_[j]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    cells_.resize(starts_.back());
    for (Index i = 0; i < std::ssize(rows); ++i) {
      x.for_entries(rows[i], [&](Index j, double value) { cells_[--starts_[j]] = {value, i}; });
    }
  }

  // Without the zeros that a sparse X does not store.
  std::vector<Cell> column(Index j) const {
    if (x_.sparse()) return {cells_.begin() + starts_[j], cells_.begin() + starts_[j + 1]};
    std::vector<Cell> cells(rows_.size());
    for (Index i = 0; i < std::ssize(rows_); ++i) cells[i] = {x_.at(rows_[i], j), i};
    return cells;
  }

  std::vector<double> values(Index j) const {
    const std::vector<Cell> cells = column(j);
    std::vector<double> values(cells.size());
    std::ranges::transform(cells, values.begin(), &Cell::value);
    return values;
  }

 private:
  const UserMatrix& x_;
  Indices rows_;
  std::vector<Index> starts_;
  std::vector<Cell> cells_;
};

}  // namespace fastelm
