#include "fastelm/evidence/float_scatter.hpp"

#include <cmath>

namespace fastelm {
namespace {

// A longer product is faster, since its result is widened less often, but is rounded more.
constexpr Index kRowsPerProduct = 16 * kBlockRows;
constexpr Index kFloatsPerCacheLine = 16, kColumnsPerTask = 128;

// The Gram matrix of the rows sqrt(w) [h, t, 1], in its upper triangle.
Matrix float_gram(Team& team, const FloatRows& rows, Index first, Index count) {
  const Index n_outputs = rows.targets.rows, order = rows.n_neurons + n_outputs + 1;
  const Index length = ceil_div(count, ceil_div(count, kRowsPerProduct));
  FloatMatrix storage(ceil_div(order, kFloatsPerCacheLine) * kFloatsPerCacheLine, length);
  const Floats block = storage.row_range(0, order);
  Matrix gram = zeros(team, order, order);
  for (Index start = first; start < first + count; start += length) {
    const Index n = std::min(length, first + count - start);
    team.for_blocks(n, kBlockRows, [&](Index offset, Index some) {
      rows.fill(start + offset, block.block(0, offset, rows.n_neurons, some));
      for (Index i = offset; i < offset + some; ++i) {
        float* row = block.column(i);
        std::copy_n(rows.targets.column(start + i), n_outputs, row + rows.n_neurons);
        row[order - 1] = 1;
        const float root = std::sqrt(rows.weights[start + i]);
        for (Index j = 0; j < order; ++j) row[j] *= root;
      }
    });
    add_gram(team, block.columns(0, n), gram);
  }
  return gram;
}

}  // namespace

FloatScatter float_scatter(Team& team, const FloatRows& rows, Index first, Index count) {
  const Matrix gram = float_gram(team, rows, first, count);
  const Index n_neurons = rows.n_neurons, length = gram.rows - 1;
  const double* sums = gram.column(length);
  FloatScatter result{{Form::kScatter, sums[length], Matrix(length, 1), Matrix(n_neurons, length)}};
  Summary& summary = result.summary;
  team.for_blocks(length, kColumnsPerTask, [&](Index offset, Index some) {
    for (Index j = offset; j < offset + some; ++j) {
      const double mean = summary.mean(j, 0) = sums[j] / summary.weight, *raw = gram.column(j);
      const Index n_upper = std::min(j + 1, n_neurons);
      double* centred = summary.moments.column(j);
      for (Index i = 0; i < n_upper; ++i) centred[i] = raw[i] - sums[i] * mean;
      std::fill(centred + n_upper, centred + n_neurons, 0);
    }
  });
  for (Index j = n_neurons; j < length; ++j) {
    result.target_squares += gram(j, j) - sums[j] * summary.mean(j, 0);
  }
  return result;
}

double float_scatter_bytes(Index n_neurons, Index n_outputs, Index count) {
  const double order = double(n_neurons + n_outputs + 1);
  const double block = sizeof(float) * order * double(std::min(count, kRowsPerProduct));
  return sizeof(double) * order * order +
         std::max(block, sizeof(double) * order * double(n_neurons));
}

}  // namespace fastelm
