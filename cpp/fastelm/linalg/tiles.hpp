// How a product or a small triangular solve is cut into tiles for a team, without changing a bit.
//
// Where the processor has our own kernels (simd/strip_kernels.hpp), the tiles follow the number of
// threads. Elsewhere, and for long, thin matrices, BLAS gets tiles that follow the shape alone.
#pragma once

#include "fastelm/linalg/blas.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

inline Op flipped(Op op) { return op == Op::N ? Op::T : Op::N; }
// Some rows, or columns, of op(A), as a part of A.
inline ConstView rows_of(ConstView a, Op op, Index first, Index count) {
  return op == Op::N ? a.row_range(first, count) : a.columns(first, count);
}
inline ConstView columns_of(ConstView a, Op op, Index first, Index count) {
  return rows_of(a, flipped(op), first, count);
}

// C = alpha op(A) op(B) + beta C
void multiply_tiles(Team& team, double alpha, ConstView a, Op op_a, ConstView b, Op op_b,
                    double beta, View c);
// The upper triangle of C = alpha op(A) op(A)' + beta C
void rank_update_tiles(Team& team, double alpha, ConstView a, Op op, double beta, View c);

// The largest triangle that the next two take.
inline constexpr Index kMostLeafOrder = 128;
void solve_leaf(Team& team, Side side, ConstView r, Op op, View b);
void multiply_leaf(Team& team, Side side, ConstView r, Op op, View b);

// For BLAS: an edge that gives at least two tiles, once `work` multiply-adds are enough for two.
Index fixed_edge(Index length, double work);
// The corners of the tiles that cover an upper triangle. The half-size diagonal ones go last.
std::vector<std::pair<Index, Index>> upper_tiles(Index order, Index edge);

}  // namespace fastelm
