// A user's X, dense or sparse and of either precision, read where it lies.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm {

// N x d: strided if dense, or compressed rows without repeated entries.
struct UserMatrix {
  Index n_rows = 0, n_columns = 0;
  const double* doubles = nullptr;  // one of these two holds the values
  const float* floats = nullptr;
  Index row_stride = 0, column_stride = 0;
  const Index* starts = nullptr;  // null if dense
  const Index* columns = nullptr;

  static UserMatrix of(ConstView a) { return {a.rows, a.cols, a.data, nullptr, 1, a.stride}; }

  bool sparse() const { return starts != nullptr; }

  // Of a dense matrix.
  UserMatrix transposed() const {
    return {n_columns, n_rows, doubles, floats, column_stride, row_stride};
  }

  // Writes each of `rows` to a column of `out`, which may be shorter than a row if that is dense.
  void load(Indices rows, View out) const;

  // One cell. In a sparse row, that takes a search.
  double at(Index row, Index column) const {
    Index k = row * row_stride + column * column_stride;
    if (sparse()) {
      k = std::find(columns + starts[row], columns + starts[row + 1], column) - columns;
      if (k == starts[row + 1]) return 0;
    }
    return floats ? floats[k] : doubles[k];
  }

  // Calls visit(column, value) for each stored entry of a row.
  template <class Visit>
  void for_entries(Index row, const Visit& visit) const {
    const auto walk = [&](const auto* values) {
      if (sparse()) {
        for (Index k = starts[row]; k < starts[row + 1]; ++k) visit(columns[k], double(values[k]));
        return;
      }
      values += row * row_stride;
      if (column_stride == 1) {  // a loop of its own, which the compiler can vectorise
        for (Index j = 0; j < n_columns; ++j) visit(j, double(values[j]));
      } else {
        for (Index j = 0; j < n_columns; ++j) visit(j, double(values[j * column_stride]));
      }
    };
    floats ? walk(floats) : walk(doubles);
  }
};

}  // namespace fastelm
