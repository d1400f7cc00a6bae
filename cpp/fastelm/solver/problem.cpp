#include "fastelm/solver/problem.hpp"

#include <numeric>

namespace fastelm::solver {

View Hidden::rearrange(Team& team, Indices order, Index width, Index extra_rows) {
  Hidden old = std::move(*this);
  const ConstView from = old.columns(0, width);
  const bool in_place = !old.storage_.empty() && extra_rows == 0;
  *this = in_place ? std::move(old) : Hidden(Matrix(from.rows + extra_rows, width));
  cols = width;
  const View to = storage_.columns(0, width);
  gather_rows(team, from, order, to);
  fill(to.row_range(from.rows, extra_rows), 0);
  return to;
}

Folds Folds::from_ids(Indices fold_ids) {
  const Index count = std::ranges::max(fold_ids) + 1;
  const auto group = [&](Index row) { return fold_ids[row] < 0 ? count : fold_ids[row]; };
  std::vector<Index> lengths(count + 1);
  for (Index row = 0; row < std::ssize(fold_ids); ++row) ++lengths[group(row)];
  Folds folds = consecutive(lengths);
  std::vector<Index> next = folds.starts;
  for (Index row = 0; row < std::ssize(fold_ids); ++row) folds.rows[next[group(row)]++] = row;
  folds.starts.erase(std::unique(folds.starts.begin(), folds.starts.end()), folds.starts.end());
  return folds;
}

Folds Folds::consecutive(Indices lengths) {
  Folds folds;
  std::exclusive_scan(lengths.begin(), lengths.end(), std::back_inserter(folds.starts), Index{0});
  folds.rows = first_indices(folds.starts.back() + lengths.back());
  return folds;
}

Indices Folds::of(Index k) const {
  const Index end = k < count() ? starts[k + 1] : std::ssize(rows);
  return Indices(rows).subspan(starts[k], end - starts[k]);
}

Index Folds::largest() const {
  Index most = 0;
  for (Index k = 0; k < count(); ++k) most = std::max(most, size(k));
  return most;
}

Index Folds::most_training_rows() const {
  Index most = 0;
  for (Index k = 0; k < count(); ++k) most = std::max(most, training_rows(k));
  return most;
}

Outputs::Outputs(WidthSpan originals, Index rows, Index targets)
    : storage(Matrix::zeros(rows, targets * std::ssize(originals))),
      widths(originals.begin(), originals.end()) {
  for (Index s = 0; Width& width : widths) width.out = storage.columns(s++ * targets, targets);
}

void gather_rows(Team& team, ConstView from, Indices rows, View to) {
  const Index count = std::ssize(rows), block = 1 + tuning::kCopyElements / (count + 1);
  team.for_blocks(from.cols, block, [&](Index first, Index width) {
    std::vector<double> column(count);
    for (Index j = first; j < first + width; ++j) {
      for (Index i = 0; i < count; ++i) column[i] = from(rows[i], j);
      std::ranges::copy(column, to.column(j));
    }
  });
}

Matrix gather_rows(Team& team, ConstView from, Indices rows) {
  Matrix to(std::ssize(rows), from.cols);
  gather_rows(team, from, rows, to);
  return to;
}

void scatter_rows(ConstView from, Indices rows, View to) {
  for (Index j = 0; j < from.cols; ++j) {
    for (Index i = 0; i < std::ssize(rows); ++i) to(rows[i], j) = from(i, j);
  }
}

}  // namespace fastelm::solver
