// Products, triangular solves and Cholesky, cut into tiles for a team (tiles.hpp).
// Triangular and symmetric matrices are held in their upper triangle.
#pragma once

#include "fastelm/linalg/blas.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

// C = alpha op(A) op(B) + beta C
void multiply(Team& team, double alpha, ConstView a, Op op_a, ConstView b, Op op_b, double beta,
              View c);
Matrix product(Team& team, ConstView a, Op op_a, ConstView b, Op op_b = Op::N);

// C = alpha op(A) op(A)' + beta C
void rank_update(Team& team, double alpha, ConstView a, Op op, double beta, View c);
// op(A) op(A)', zero below the diagonal
Matrix gram(Team& team, ConstView a, Op op);

// op(A) B in float32, shared among the team by the columns of B.
FloatMatrix product(Team& team, ConstFloats a, Op op_a, ConstFloats b);
// C += A A'. The product is rounded to float32, so a long A should come a block at a time.
void add_gram(Team& team, ConstFloats a, View c);

// S B, for symmetric S
Matrix symmetric_product(Team& team, ConstView s, ConstView b);

// Y = (I - DD') Y, for orthonormal directions D
void project_out(Team& team, ConstView directions, View y);

// B = op(R)^-1 B (left) or B op(R)^-1 (right)
void solve_triangular(Team& team, Side side, ConstView r, Op op, View b);
// B = op(R) B (left) or B op(R) (right)
void multiply_triangular(Team& team, Side side, ConstView r, Op op, View b);
// R = R^-1
void invert_triangular(Team& team, View r);
// R = R R'
void square_triangular(Team& team, View r);

// A = R'R in place. Returns the order of the largest leading block that is positive definite;
// that block of R is valid.
Index cholesky(Team& team, View a);
// B = (R'R)^-1 B
void solve_cholesky(Team& team, ConstView r, View b);

Matrix copy_of(Team& team, ConstView a);
Matrix transposed(Team& team, ConstView a);
Matrix zeros(Team& team, Index rows, Index cols);

// Room for a matrix of which only the upper triangle is used. If it is large, the other half takes
// no memory, as long as nothing is written there.
Matrix upper_storage(Index rows, Index cols);
Matrix upper_zeros(Team& team, Index rows, Index cols);
double upper_bytes(Index order);
// Calls visit(j, the part of column j on and above the diagonal) for each column.
void for_upper_columns(Team& team, View a, const std::function<void(Index, View)>& visit);
void copy_upper(Team& team, ConstView from, View to);

}  // namespace fastelm
