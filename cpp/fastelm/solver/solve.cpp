// Three routes to one answer, cheapest first. Each proves its premise by `condition_bound`.
//
//   Cholesky   of H'H + alpha I (HH' if wide), refined once against H.   NL^2
//   QR         where no singular value can be under the cutoff.          2NL^2
//   SVD        of that QR's triangle, for all the rest.                  2NL^2 + 20L^3
#include "fastelm/solver/solve.hpp"

#include <cmath>
#include <optional>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/linalg/svd.hpp"

namespace fastelm::solver {
namespace {

// The normal equations are off by eps kappa^2, and one refinement squares that. Up to this kappa
// the result is as accurate as QR's (Bjorck, 1987).
constexpr double kCholeskyCondition = 1e5;

std::optional<Matrix> solve_by_cholesky(Team& team, ConstView h, ConstView t, double alpha,
                                        double rcond) {
  // A ridge hides small singular values from the test below. Dropping one, s, would change beta
  // by s / alpha, which only a cutoff at rounding level makes negligible.
  if (alpha > 0 && rcond > double(std::max(h.rows, h.cols)) * kEpsilon) return {};
  const bool tall = h.rows >= h.cols;
  Matrix r = gram(team, h, tall ? Op::T : Op::N);
  add_to_diagonal(r, alpha);
  if (cholesky(team, r) < r.rows) return {};
  if (!(condition_bound(team, r) < std::min(kCholeskyCondition, 0.5 / rcond))) return {};

  Matrix beta = Matrix::zeros(h.cols, t.cols), dual = Matrix::zeros(h.rows, t.cols);
  for (int pass = 0; pass < 2; ++pass) {
    Matrix residual = copy_of(t);
    if (pass > 0) multiply(team, -1, h, Op::N, beta, Op::N, 1, residual);
    if (tall) {
      Matrix step = product(team, h, Op::T, residual);
      add_scaled(-alpha, beta, step);
      solve_cholesky(team, r, step);
      add_scaled(1, step, beta);
    } else {
      add_scaled(-alpha, dual, residual);
      solve_cholesky(team, r, residual);
      add_scaled(1, residual, dual);
      multiply(team, 1, h, Op::T, residual, Op::N, 1, beta);
    }
  }
  return beta;
}

// B = argmin |op(R) x - B|^2 + alpha |x|^2, for square triangular R.
void solve_triangle(Team& team, ConstView r, Op op, double alpha, double rcond, View b) {
  if (alpha == 0 && condition_bound(team, r) * std::max(rcond, kEpsilon) < 0.5) {
    return solve_triangular(team, Side::Left, r, op, b);
  }
  const Svd parts = svd(op == Op::N ? copy_of(r) : transposed(r));
  const Index rank = parts.rank_above(rcond * parts.s[0]);
  Matrix c = product(team, parts.u.columns(0, rank), Op::T, b);
  for (Index i = 0; i < rank; ++i) scale(c.row_range(i, 1), 1 / (parts.s[i] + alpha / parts.s[i]));
  multiply(team, 1, parts.vt.row_range(0, rank), Op::T, c, Op::N, 0, b);
}

Matrix solve_by_qr(Team& team, Matrix h, Matrix t, double alpha, double rcond) {
  const Index rows = h.rows, cols = h.cols;
  if (rows >= cols) {
    const Qr qr(team, std::move(h));
    qr.apply(team, Op::T, t);
    solve_triangle(team, qr.r, Op::N, alpha, rcond, t.row_range(0, cols));
    return copy_of(t.row_range(0, cols));
  }
  const Qr qr(team, transposed(team, h));  // H = R'Q', and beta lies in the span of Q
  solve_triangle(team, qr.r, Op::T, alpha, rcond, t);
  Matrix beta = Matrix::zeros(cols, t.cols);
  copy(t, beta.row_range(0, rows));
  qr.apply(team, Op::N, beta);
  return beta;
}

}  // namespace

double condition_bound(Team& team, ConstView r) {
  constexpr double kSingular = std::numeric_limits<double>::infinity();
  Matrix work = copy_of(team, r);
  clear_lower(work);
  scale(work, unit_scale(max_abs(work)));
  for (Index i = 0; i < r.rows; ++i) {
    if (work(i, i) == 0) return kSingular;
  }
  const double squares = sum_squares(work);
  invert_triangular(team, work);
  const double bound = std::sqrt(squares * sum_squares(work));
  return std::isnan(bound) ? kSingular : bound;
}

Matrix solve(Team& team, ConstView h, ConstView t, double alpha, double rcond) {
  const double h_scale = unit_scale(std::max(max_abs(h), std::sqrt(alpha)));
  const double t_scale = unit_scale(max_abs(t));
  Matrix unit_h = copy_of(team, h), unit_t = copy_of(t);
  scale(unit_h, h_scale);
  scale(unit_t, t_scale);
  alpha = alpha * h_scale * h_scale;

  std::optional<Matrix> fast = solve_by_cholesky(team, unit_h, unit_t, alpha, rcond);
  Matrix beta = fast ? std::move(*fast)
                     : solve_by_qr(team, std::move(unit_h), std::move(unit_t), alpha, rcond);
  const int exponent = std::ilogb(h_scale) - std::ilogb(t_scale);
  for (Index j = 0; j < beta.cols; ++j) {
    for (Index i = 0; i < beta.rows; ++i) beta(i, j) = std::ldexp(beta(i, j), exponent);
  }
  return beta;
}

}  // namespace fastelm::solver
