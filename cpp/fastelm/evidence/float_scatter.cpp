#include "fastelm/evidence/float_scatter.hpp"

#include <cmath>

namespace fastelm {
namespace {

// A longer product is faster, since its result is widened less often, but is rounded more.
constexpr Index kRowsPerProduct = 16 * kBlockRows;
constexpr Index kFloatsPerCacheLine = 16;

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

Summary float_scatter(Team& team, const FloatRows& rows, Index first, Index count) {
  return summary_of_gram(team, float_gram(team, rows, first, count), true);
}

// A block of rows, and its product before that is widened.
double float_scatter_bytes(Index n_neurons, Index n_outputs, Index count) {
  const double order = double(n_neurons + n_outputs + 1);
  return sizeof(float) * order * (double(std::min(count, kRowsPerProduct)) + order);
}

}  // namespace fastelm
