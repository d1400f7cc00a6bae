// A Gram matrix loses kappa^2 eps, so ill-conditioned rows are first multiplied by R0^-1, for a
// triangular whitener R0. That keeps the columns of H nested.
//
// A whitener is held as its first k rows, and the others are those of the identity:
//
//     R0 = [R11 R12]      H R0^-1 = [H1 R11^-1,  H2 - H1 R11^-1 R12]
//          [ 0   I ]
//
// So each later neuron loses what the first k can predict of it. The large singular values of H
// belong to directions that any k random neurons span, so a small k removes most of kappa, at
// (2kL - k^2) flops a row. With no rows at all, R0 is the identity.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm {

// B = R0^-T B, which whitens rows of H that are held as columns.
inline void whiten(Team& team, ConstView whitener, View b) {
  const Index k = whitener.rows, rest = b.rows - k;
  if (k == 0) return;
  solve_triangular(team, Side::Left, whitener.leading(k), Op::T, b.row_range(0, k));
  multiply(team, -1, whitener.columns(k, rest), Op::T, b.row_range(0, k), Op::N, 1,
           b.row_range(k, rest));
}

// B = op(R0) B, for the leading block of R0 that fits B.
inline void multiply_by_whitener(Team& team, ConstView whitener, Op op, View b) {
  const Index k = std::min(whitener.rows, b.rows), rest = b.rows - k;
  if (k == 0) return;
  const View head = b.row_range(0, k), tail = b.row_range(k, rest);
  const ConstView r12 = whitener.block(0, k, k, rest);
  if (op == Op::T) multiply(team, 1, r12, Op::T, head, Op::N, 1, tail);
  multiply_triangular(team, Side::Left, whitener.leading(k), op, head);
  if (op == Op::N && rest > 0) multiply(team, 1, r12, Op::N, tail, Op::N, 1, head);
}

}  // namespace fastelm
