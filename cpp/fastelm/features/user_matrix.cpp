#include "fastelm/features/user_matrix.hpp"

#include <cstdlib>

namespace fastelm {
namespace {

// Where columns are the runs in memory, this many are read side by side. They fill a cache line of
// each row that is written.
constexpr Index kColumnsAtOnce = 8;

template <class T>
void load_by_rows(const UserMatrix& x, const T* values, Indices rows, View out) {
  const Index step = x.column_stride;
  for (Index i = 0; i < out.cols; ++i) {
    const T* from = values + rows[i] * x.row_stride;
    double* to = out.column(i);
    if (step == 1) {
      std::copy_n(from, out.rows, to);
    } else {
      for (Index j = 0; j < out.rows; ++j) to[j] = from[j * step];
    }
  }
}

// The runs are too short for the processor to foresee, so those of later columns are asked for: one
// line of each at every eighth row.
template <class T>
void load_by_columns(const UserMatrix& x, const T* values, Indices rows, View out) {
  constexpr Index kAhead = 2 * kColumnsAtOnce;
  const Index step = x.column_stride, whole = out.rows / kColumnsAtOnce * kColumnsAtOnce;
  for (Index first = 0; first < whole; first += kColumnsAtOnce) {
    const bool looks_ahead = first + kAhead < whole;
    for (Index i = 0; i < out.cols; ++i) {
      const T* from = values + rows[i] * x.row_stride + first * step;
      if (looks_ahead) __builtin_prefetch(from + (kAhead + i % kColumnsAtOnce) * step);
      double* to = out.column(i) + first;
      for (Index j = 0; j < kColumnsAtOnce; ++j) to[j] = from[j * step];
    }
  }
  if (whole < out.rows) {
    load_by_rows(x, values + whole * step, rows, out.row_range(whole, out.rows - whole));
  }
}

template <class T>
void load_dense(const UserMatrix& x, const T* values, Indices rows, View out) {
  const bool by_rows = std::abs(x.column_stride) <= std::abs(x.row_stride);
  (by_rows ? load_by_rows<T> : load_by_columns<T>)(x, values, rows, out);
}

}  // namespace

void UserMatrix::load(Indices rows, View out) const {
  if (!sparse()) {
    return floats ? load_dense(*this, floats, rows, out) : load_dense(*this, doubles, rows, out);
  }
  fill(out, 0);
  for (Index i = 0; i < out.cols; ++i) {
    for_entries(rows[i], [&](Index j, double value) { out(j, i) = value; });
  }
}

}  // namespace fastelm
