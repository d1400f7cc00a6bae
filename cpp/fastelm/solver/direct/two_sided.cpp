#include "fastelm/solver/direct/two_sided.hpp"

#include <cmath>

#include "fastelm/linalg/tiles.hpp"
#include "fastelm/solver/direct/dropped.hpp"
#include "fastelm/solver/direct/thresholds.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// The Frobenius norm of a part of A that is both rounding noise and well under the cutoff.
double negligible_part(ConstView a, double rcond) {
  const double norm = std::sqrt(sum_squares(a)), least_sigma_max = norm / std::sqrt(double(a.cols));
  return std::min(tolerance::kRoundingNoise * norm,
                  tolerance::kNegligibleShare * rcond * least_sigma_max);
}

std::vector<double> row_squares(ConstView r) {
  std::vector<double> squares(r.rows);
  for (Index j = 0; j < r.cols; ++j) {
    for (Index i = 0; i < std::min(j + 1, r.rows); ++i) squares[i] += r(i, j) * r(i, j);
  }
  return squares;
}

// Whether R is a diagonal times a well-conditioned matrix. Only then is its computed inverse X
// accurate from both sides, with R X and X R within eps * kappa of I.
bool is_graded(Team& team, ConstView r) {
  const std::vector<double> squares = row_squares(r);
  Matrix image = probes(r.rows);
  for (Index i = 0; i < r.rows; ++i) scale(image.row_range(i, 1), std::sqrt(squares[i]));
  solve_triangular(team, Side::Left, r, Op::N, image);
  return probed_norm(image) <= tolerance::kGraded * double(r.rows);
}

void reverse_rows(View a) {
  for (Index j = 0; j < a.cols; ++j) std::reverse(a.column(j), a.column(j) + a.rows);
}

// B = argmin |op(R) X - B|^2 + alpha |X|^2, from the triangle of [op(R) B; sqrt(alpha) I 0]. R' is
// upper triangular too, once its rows and columns are taken backwards.
void solve_with_ridge(Team& team, ConstView r, Op op, double alpha, View b) {
  const Index n = r.rows;
  Matrix both = zeros(team, n, n + b.cols);
  for_upper_columns(team, both.leading(n), [&](Index j, View column) {
    for (Index i = 0; i <= j; ++i) column(i, 0) = op == Op::N ? r(i, j) : r(n - 1 - j, n - 1 - i);
  });
  if (op == Op::T) reverse_rows(b);
  copy(b, both.columns(n, b.cols));
  both = with_ridge(team, both, std::sqrt(alpha));
  copy(both.columns(n, b.cols), b);
  solve_triangular(team, Side::Left, both.leading(n), Op::N, b);
  if (op == Op::T) reverse_rows(b);
}

}  // namespace

TwoSided TwoSided::of_tall(Team& team, Matrix a, double rcond) {
  TwoSided result(team, a.rows, a.cols);
  const double negligible = negligible_part(a, rcond);
  result.factor(std::move(a), negligible);
  result.truncate(rcond, negligible);
  return result;
}

TwoSided TwoSided::of_triangle(Team& team, Matrix r, double rcond) {
  TwoSided result(team, r.rows, r.cols);
  result.r_ = std::move(r);
  result.truncate(rcond, negligible_part(result.r_, rcond));
  return result;
}

void TwoSided::transpose() {
  std::swap(left_, right_);
  op_ = flipped(op_);
}

// `a` takes the place of R, and is factored.
void TwoSided::factor(Matrix a, double negligible) {
  Qr qr(team_, std::move(a), negligible);
  r_ = std::move(qr.r);
  row_side().factors.push_back({std::move(qr)});
}

// Factors R'. That makes a wide R square, and moves small singular values towards its last rows.
void TwoSided::flip() {
  op_ = flipped(op_);
  factor(transposed(team_, r_), 0);
}

// With the longest rows first, a flip is nearly a pivoted QR. Without that, each one moves a small
// singular value only some way down.
void TwoSided::sort_rows() {
  const std::vector<double> squares = row_squares(r_);
  std::vector<Index>& order = row_side().factors.back().order = first_indices(r_.rows);
  std::ranges::stable_sort(order, std::greater(), [&](Index i) { return squares[i]; });
  r_ = gather_rows(team_, r_, order);
}

void TwoSided::truncate(double rcond, double negligible) {
  const std::vector<double> squares = row_squares(r_);
  Index kept = r_.rows;
  for (double sum = 0; kept > 0 && (sum += squares[kept - 1]) <= negligible * negligible;) --kept;
  // Cutting rows off costs a flip, which pays if they are many, or if it leaves nothing to drop.
  // Any rows that the reflections did not reach are there, and zero.
  const bool pays = double(kept) <= tuning::kMostKeptShare * double(r_.cols) ||
                    std::sqrt(squares[kept - 1]) > tuning::kClearGap * negligible;
  r_.rows = pays ? kept : r_.cols;
  if (r_.rows == 0) return;
  if (r_.rows < r_.cols) flip();

  Matrix dropped = dropped_directions(team_, r_, rcond);
  const Index n_dropped = dropped.cols, rank = r_.rows - n_dropped;
  if (rank == 0) {
    r_ = {};
  } else if (n_dropped > 0) {
    // The reflections that triangulate the dropped directions turn the last axes into the others.
    Qr turn(team_, std::move(dropped));
    Matrix turned = transposed(team_, r_);
    turn.apply(team_, Op::T, turned);
    column_side().factors.push_back({std::move(turn), n_dropped});
    factor(transposed(team_, turned.row_range(n_dropped, rank)), 0);
  }
  // A cutoff under the rounding errors can keep a direction that is exactly singular here.
  for (Index i = 0; i < rank; ++i) {
    if (r_(i, i) == 0) r_(i, i) = kEpsilon * max_abs(r_);
  }
}

Matrix TwoSided::reduce(const Bases& side, ConstView b) const {
  Matrix work = copy_of(team_, b);
  View rest = work;
  for (const auto& [qr, skipped, order] : side.factors) {  // only `pseudo_inverse` sorts
    qr.apply(team_, Op::T, rest.row_range(0, qr.rows()));
    rest = rest.row_range(skipped, qr.rows() - skipped);
  }
  return copy_of(team_, rest.row_range(0, r_.rows));
}

Matrix TwoSided::expand(const Bases& side, Matrix y) const {
  const auto padded = [&](Index above, Index rows) {
    Matrix longer = zeros(team_, rows, y.cols);
    copy(y, longer.row_range(above, y.rows));
    return longer;
  };
  for (auto basis = side.factors.rbegin(); basis != side.factors.rend(); ++basis) {
    if (!basis->order.empty()) scatter_rows(copy_of(team_, y), basis->order, y);
    if (basis->skipped > 0) y = padded(basis->skipped, basis->skipped + y.rows);
    y = basis->qr.expand(team_, y);
  }
  if (y.rows < side.length) y = padded(0, side.length);
  return y;
}

Matrix TwoSided::solve(ConstView b, double alpha) const {
  if (r_.empty()) return zeros(team_, right_.length, b.cols);
  Matrix y = reduce(left_, b);
  if (alpha > 0) {
    solve_with_ridge(team_, r_, op_, alpha, y);
  } else {
    solve_triangular(team_, Side::Left, r_, op_, y);
  }
  return expand(right_, std::move(y));
}

// V op(R)^-1 U' is built as its transpose, so that the long side, U, is applied last.
Matrix TwoSided::pseudo_inverse() && {
  if (r_.empty()) return zeros(team_, right_.length, left_.length);
  for (int flips = 0; flips < tolerance::kMostFlips && !is_graded(team_, r_); ++flips) {
    sort_rows();
    flip();
  }
  invert_triangular(team_, r_);
  if (op_ == Op::T) r_ = transposed(team_, r_);
  Matrix result = expand(left_, transposed(team_, expand(right_, std::move(r_))));
  left_.factors.clear();
  return transposed(team_, result);
}

}  // namespace fastelm::solver
