#include "fastelm/solver/direct/scaled_matrix.hpp"

#include <cmath>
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
  if (out.empty()) return;  // a matrix without columns may stand beside one of more rows
  values.load(rows, out);
  if (factor == 1 && row_factors.empty() && column_factors.empty()) return;
  // The factors meet each other first, so a huge value of little weight does not overflow.
  for (Index i = 0; i < out.cols; ++i) {
    const double shared = row_factors.empty() ? factor : factor * row_factors[rows[i]];
    if (column_factors.empty()) {
      scale(out.columns(i, 1), shared);
    } else {
      double* row = out.column(i);
      for (Index j = 0; j < out.rows; ++j) row[j] *= shared * column_factors[j];
    }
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

Matrix ScaledMatrix::column_maxima(Team& team) const {
  const bool by_columns = std::abs(values.row_stride) < std::abs(values.column_stride);
  Matrix maxima = Matrix::zeros(cols(), 1);
  if (by_columns || cols() == 1) {
    team.for_blocks(cols(), (1 << 15) / rows() + 1, [&](Index first, Index count) {
      Matrix column(rows(), 1);
      for (Index j = first; j < first + count; ++j) {
        transposed().load(j, column);
        maxima(j, 0) = max_abs(column);
      }
    });
    return maxima;
  }
  const auto raise = [](ConstView a, double* most) {
    for (Index i = 0; i < a.cols; ++i) {
      for (Index j = 0; j < a.rows; ++j) {
        const double size = std::abs(a.column(i)[j]);
        most[j] = ((size > most[j]) | (size != size)) ? size : most[j];
      }
    }
  };
  const Index step = block_rows(cols());
  Matrix of_blocks = Matrix::zeros(cols(), ceil_div(rows(), step));
  team.parallel_for(of_blocks.cols, [&](Index k) {
    Matrix block(cols(), std::min(step, rows() - k * step));
    load(k * step, block);
    raise(block, of_blocks.column(k));
  });
  raise(of_blocks, maxima.column(0));
  return maxima;
}

void ScaledRows::load(Indices rows, View out) const {
  a_.load(rows, out.row_range(0, a_.cols()));
  t_.load(rows, out.row_range(a_.cols(), t_.cols()));
}

}  // namespace fastelm::solver
