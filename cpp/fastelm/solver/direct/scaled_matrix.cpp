#include "fastelm/solver/direct/scaled_matrix.hpp"

#include <numeric>

namespace fastelm::solver {
namespace {

// A block stays in the second-level cache, and has rows enough to use whole cache lines.
Index block_rows(Index cols) { return std::max<Index>(32, (1 << 15) / (cols + 1)); }

}  // namespace

ScaledMatrix ScaledMatrix::first_columns(Index count) const {
  ScaledMatrix part = *this;
  part.values.n_columns = count;
  return part;
}

void ScaledMatrix::load(Indices rows, View out) const {
  values.load(rows, out);
  if (factor == 1 && row_factors.empty() && column_factors.empty()) return;
  for (Index i = 0; i < out.cols; ++i) {
    if (factor != 1) scale(out.columns(i, 1), factor);
    if (!row_factors.empty()) scale(out.columns(i, 1), row_factors[rows[i]]);
    double* row = out.column(i);
    for (Index j = 0; j < out.rows && !column_factors.empty(); ++j) row[j] *= column_factors[j];
  }
}

void ScaledMatrix::load(Index first, View out) const {
  std::vector<Index> rows(out.cols);
  std::iota(rows.begin(), rows.end(), first);
  load(rows, out);
}

Matrix ScaledMatrix::whole(Team& team) const {
  Matrix result(rows(), cols());
  team.for_blocks(cols(), block_rows(rows()), [&](Index first, Index count) {
    transposed().load(first, result.columns(first, count));
  });
  return result;
}

double ScaledMatrix::max_abs(Team& team) const {
  if (std::abs(values.row_stride) < std::abs(values.column_stride)) {
    return transposed().max_abs(team);
  }
  const Index step = block_rows(cols());
  Matrix largest(ceil_div(rows(), step), 1);
  team.parallel_for(largest.rows, [&](Index k) {
    Matrix block(cols(), std::min(step, rows() - k * step));
    load(k * step, block);
    largest(k, 0) = fastelm::max_abs(block);
  });
  return fastelm::max_abs(largest);
}

void ScaledRows::load(Indices rows, View out) const {
  a_.load(rows, out.row_range(0, a_.cols()));
  t_.load(rows, out.row_range(a_.cols(), t_.cols()));
}

}  // namespace fastelm::solver
