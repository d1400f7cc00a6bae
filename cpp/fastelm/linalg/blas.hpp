// The only raw BLAS and LAPACK calls. Each runs on the calling thread, accepts empty matrices,
// checks that its sizes fit LAPACK's integers and owns its workspace.
//
// Triangular and symmetric matrices are always held in their upper triangle.
#pragma once

#include <functional>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm {

enum class Op : char { N = 'N', T = 'T' };
enum class Side : char { Left = 'L', Right = 'R' };

using FloatMatrix = BasicMatrix<float>;
using Floats = BasicView<float>;
using ConstFloats = BasicView<const float>;

namespace blas {

// Looks up every routine by its Fortran name ("dgemm"), once, before any other call. They take
// 32-bit integers and no hidden string lengths.
void bind(const std::function<void*(const char*)>& find);

// C = alpha op(A) op(B) + beta C
void gemm(double alpha, ConstView a, Op op_a, ConstView b, Op op_b, double beta, View c);
void gemm(float alpha, ConstFloats a, Op op_a, ConstFloats b, Op op_b, float beta, Floats c);
// C = alpha op(A) op(A)' + beta C
void syrk(double alpha, ConstView a, Op op, double beta, View c);
void syrk(float alpha, ConstFloats a, Op op, float beta, Floats c);
// B = op(R)^-1 B (left) or B op(R)^-1 (right)
void trsm(Side side, ConstView r, Op op, View b);
// B = op(R) B (left) or B op(R) (right)
void trmm(Side side, ConstView r, Op op, View b);

// A = R'R in place. Returns the order of the largest leading block that is positive definite.
Index potrf(View a);
// R = R^-1 in place; R must have no zero on its diagonal.
void trtri(View r);

// A = QR: R and the reflectors replace A. T is (block size) x min(rows, cols).
void geqrt(View a, View t);
// One Householder step on all of A, which leaves zeros below its first element.
void eliminate_column(View a);

// Thin SVD A = U diag(s) Vt, destroying A. False if it did not converge.
enum class SvdDriver { DivideAndConquer, QrIteration };
[[nodiscard]] bool gesvd(SvdDriver driver, View a, View u, std::span<double> s, View vt);

// Brings as many leading columns as W has of the symmetric A, held in its *lower* triangle, to
// tridiagonal form. The reflectors V replace them; the rest of A still needs A -= V W' + W V'.
void latrd(View a, double* beside, double* tau, View w);
// The triangular T for which the reflectors in V multiply to I - V T V'.
void larft(ConstView v, const double* tau, View t);

}  // namespace blas
}  // namespace fastelm
