#include "fastelm/features/user_matrix.hpp"

#include <cstdlib>

namespace fastelm {
namespace {

// Where columns are the runs in memory, this many are read side by side. They fill a cache line of
// each row that is written.
constexpr Index kColumnsAtOnce = 8;

template <class T>
void load_dense(const UserMatrix& x, const T* values, Indices rows, View out) {
  const Index step = x.column_stride;
  const bool by_rows = std::abs(step) <= std::abs(x.row_stride);
  const Index width = by_rows ? out.rows : kColumnsAtOnce;
  for (Index first = 0; first < out.rows; first += width) {
    const Index count = std::min(width, out.rows - first);
    for (Index i = 0; i < out.cols; ++i) {
      const T* from = values + rows[i] * x.row_stride + first * step;
      double* to = out.column(i) + first;
      if (step == 1) {
        std::copy_n(from, count, to);
      } else {
        for (Index j = 0; j < count; ++j) to[j] = from[j * step];
      }
    }
  }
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
