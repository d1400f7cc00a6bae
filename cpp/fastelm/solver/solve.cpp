// Three routes to one answer, cheapest first. Each proves its premise by `condition_bound`. A tall
// H is first summed up (evidence/summary.hpp), as the rows of a fit or a fold are.
//
//   cholesky   of H'H + alpha I (HH' if wide), refined once against H.   NL^2
//   qr         where no singular value can be under the cutoff.          2NL^2
//   svd        of that QR's triangle, for all the rest.                  2NL^2 + 20L^3
#include "fastelm/solver/solve.hpp"

#include <cmath>
#include <optional>

#include "fastelm/evidence/summary.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/linalg/svd.hpp"

namespace fastelm::solver {
namespace {

// The rows of an H that is held by neurons. It is read in runs of consecutive rows.
class RunsOfRows final : public RowSource {
 public:
  RunsOfRows(ConstView h, ConstView t) : h_(h), t_(t) {}

  Index n_neurons() const override { return h_.cols; }
  Index n_outputs() const override { return t_.cols; }
  double weight(Index) const override { return 1; }
  void load(Indices rows, View out) const override {
    transpose(h_.row_range(rows[0], out.cols), out.row_range(0, h_.cols));
    transpose(t_.row_range(rows[0], out.cols), out.row_range(h_.cols, t_.cols));
  }

 private:
  ConstView h_, t_;
};

// The smaller of H'H and HH'. The targets are left out, since the refinement needs H'T afresh.
Matrix smaller_gram(Team& team, ConstView h) {
  if (h.rows < h.cols) return gram(team, h, Op::N);
  const RunsOfRows rows(h, h.columns(0, 0));
  return scatter_from(team, rows, first_indices(h.rows), Matrix::zeros(h.cols, 1), {}, false)
      .moments;
}

std::optional<Matrix> solve_by_cholesky(Team& team, ConstView h, ConstView t, double alpha,
                                        double rcond) {
  // A ridge hides small singular values from the test below. Dropping one, s, would change beta
  // by s / alpha, which only a cutoff at rounding level makes negligible.
  if (alpha > 0 && rcond > double(std::max(h.rows, h.cols)) * kEpsilon) return {};
  const bool tall = h.rows >= h.cols;
  Matrix r = smaller_gram(team, h);
  add_to_diagonal(r, alpha);
  if (cholesky(team, r) < r.rows) return {};
  if (!(condition_bound(team, r) < std::min(tolerance::kRefinedCondition, 0.5 / rcond))) return {};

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

// Hears of the route that gave the answer, and why it could.
using Solved = std::function<void(std::string_view route, std::string_view reason)>;

// B = argmin |op(R) x - B|^2 + alpha |x|^2, for square triangular R.
void solve_triangle(Team& team, ConstView r, Op op, double alpha, double rcond, View b,
                    const Solved& solved) {
  if (alpha == 0 && condition_bound(team, r) * std::max(rcond, kEpsilon) < 0.5) {
    solve_triangular(team, Side::Left, r, op, b);
    return solved("qr", "no singular value is under the cutoff");
  }
  const Svd parts = svd(op == Op::N ? copy_of(r) : transposed(r));
  const Index rank = parts.rank_above(rcond * parts.s[0]);
  Matrix c = product(team, parts.u.columns(0, rank), Op::T, b);
  for (Index i = 0; i < rank; ++i) scale(c.row_range(i, 1), 1 / (parts.s[i] + alpha / parts.s[i]));
  multiply(team, 1, parts.vt.row_range(0, rank), Op::T, c, Op::N, 0, b);
  solved("svd", "the triangle's singular values give the weights of least norm");
}

Matrix solve_by_qr(Team& team, ConstView h, ConstView t, double alpha, double rcond,
                   const Solved& solved) {
  if (h.rows >= h.cols) {
    Summary triangle = empty_triangle(h.cols, t.cols);
    absorb(team, triangle, RunsOfRows(h, t), first_indices(h.rows), false);
    Matrix beta = copy_of(triangle.moments.columns(h.cols, t.cols));
    solve_triangle(team, triangle.moments.leading(h.cols), Op::N, alpha, rcond, beta, solved);
    return beta;
  }
  const Qr qr(team, transposed(team, h));  // H = R'Q', and beta lies in the span of Q
  Matrix beta = Matrix::zeros(h.cols, t.cols);
  copy(t, beta.row_range(0, h.rows));
  solve_triangle(team, qr.r, Op::T, alpha, rcond, beta.row_range(0, h.rows), solved);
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

Matrix solve(Team& team, ConstView h, ConstView t, double alpha, double rcond, Trace* trace) {
  Recorder recorder(trace, h.cols);
  const double requested[] = {alpha};
  const auto solved = [&](std::string_view route, std::string_view reason) {
    recorder.add(route, Verdict::kSolved, reason, requested);
  };
  // H is copied only if its scale is extreme.
  double h_scale = unit_scale(std::max(max_abs(h), std::sqrt(alpha)));
  Matrix unit_h, unit_t = copy_of(t);
  if (std::abs(std::ilogb(h_scale)) > tolerance::kMostScaleBits) {
    h = unit_h = copy_of(team, h);
    scale(unit_h, h_scale);
    alpha = alpha * h_scale * h_scale;
  } else {
    h_scale = 1;
  }
  const double t_scale = unit_scale(max_abs(t));
  scale(unit_t, t_scale);

  std::optional<Matrix> fast = solve_by_cholesky(team, h, unit_t, alpha, rcond);
  recorder.add("cholesky", fast ? Verdict::kSolved : Verdict::kRefused,
               fast ? "H is well conditioned" : "H may be too ill-conditioned", requested);
  Matrix beta = fast ? std::move(*fast) : solve_by_qr(team, h, unit_t, alpha, rcond, solved);
  const int exponent = std::ilogb(h_scale) - std::ilogb(t_scale);
  for (Index j = 0; j < beta.cols; ++j) {
    for (Index i = 0; i < beta.rows; ++i) beta(i, j) = std::ldexp(beta(i, j), exponent);
  }
  return beta;
}

// H at another scale and its reflectors; the triangle, its copy for the SVD, and the SVD's own.
double solve_bytes(Index rows, Index cols) {
  const Index order = std::min(rows, cols);
  const double size = double(rows) * double(cols), square = double(order) * double(order);
  return sizeof(double) * ((rows < cols ? 2 : 1) * size + 2 * square) + svd_bytes(order, order);
}

}  // namespace fastelm::solver
