#include "fastelm/solver/held/leave_out/fold_factor.hpp"

#include <cmath>

#include "fastelm/linalg/pivoted_cholesky.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// The least x with A x = B, where `a` is [A, B] and is destroyed. Directions of A at the level of
// rounding noise are dropped. Those near the cutoff are damped, as in spectrum.hpp, by taking the
// least [x; y] with A x + cutoff y = B.
Matrix truncated_solve(Team& team, View a, double cutoff) {
  const Index n = a.rows;
  const double edge = tolerance::kFoldNoiseShare * cutoff;
  const Pivots pivots = pivoted_qr(team, a, n, edge, edge * std::sqrt(double(n)));
  const Index kept = pivots.count;
  Matrix stacked = Matrix::zeros(n + kept, kept);
  transpose(a.block(0, 0, kept, n), stacked.row_range(0, n));
  add_to_diagonal(stacked.row_range(n, kept), cutoff);
  const Qr qr(team, std::move(stacked));
  Matrix x = Matrix::zeros(n + kept, a.cols - n);
  copy(a.block(0, n, kept, x.cols), x.row_range(0, kept));
  solve_triangular(team, Side::Left, qr.r, Op::T, x.row_range(0, kept));
  qr.apply(team, Op::N, x);
  Matrix solution(n, x.cols);
  scatter_rows(x, pivots.order, solution);
  return solution;
}

}  // namespace

FoldFactor::FoldFactor(Team& team, const Basis& basis, ConstView residual, Index first, Index count)
    : first_(first),
      least_pivot_(basis.loss == 0 ? tolerance::kStrongPivot
                                   : tolerance::kCholeskyPivotMargin * std::sqrt(basis.loss)),
      order_(first_indices(count)),
      s_(zeros(team, count, count + residual.cols)) {
  if (basis.complete) {
    add(team, basis.complement, product(team, basis.complement, Op::T, residual));
  } else {
    start_from_gram(team, basis.q, residual);
    promote_weak_rows(team);
  }
}

// Factoring S'S = I - Q_k Q_k' by Cholesky needs no B, but has errors of eps / pivot^2. So it gives
// only the strong rows of S. The weak rows' block comes from a QR of their images under I - QQ',
// after the strong rows' images are eliminated from them.
void FoldFactor::start_from_gram(Team& team, ConstView q, ConstView residual) {
  const Index n = s_.rows;
  add_to_diagonal(s_, 1);
  rank_update(team, -1, own_rows(q), Op::N, 1, s_.leading(n));
  strong_ = pivoted_cholesky(team, s_.leading(n), least_pivot_, order_);
  const Index p = weak_rows();
  fill(s_.block(strong_, strong_, p, p), 0);
  copy(take_rows(own_rows(residual), order_), s_.columns(n, residual.cols));
  solve_triangular(team, Side::Left, s_.leading(strong_), Op::T,
                   s_.block(0, n, strong_, residual.cols));
  if (p == 0) return;

  Matrix images(q.rows, p + residual.cols);
  const View image = images.columns(0, p), coupling = s_.block(0, strong_, strong_, p);
  for (int pass = 0; pass < 2; ++pass) {
    Matrix x = Matrix::zeros(n, p);
    add_to_diagonal(x.row_range(strong_, p), 1);
    const Matrix directions = back_substitute(team, std::move(x));
    multiply(team, -1, q, Op::N, product(team, own_rows(q), Op::T, directions), Op::N, 0, image);
    add_scaled(1, directions, image.row_range(first_, n));
    if (pass > 0) break;
    // One refinement makes the images orthogonal to those of the strong rows.
    Matrix overlap = take_rows(own_rows(image), Indices(order_).first(strong_));
    solve_triangular(team, Side::Left, s_.leading(strong_), Op::T, overlap);
    add_scaled(1, overlap, coupling);
  }
  // The weak rows' right side is what the strong rows leave of the residual. It is subtracted
  // explicitly, since a weak row's image is too short to be accurately orthogonal to theirs.
  const View left = images.columns(p, residual.cols);
  Matrix x = Matrix::zeros(n, residual.cols);
  copy(right_sides().row_range(0, strong_), x.row_range(0, strong_));
  const Matrix errors = back_substitute(team, std::move(x));
  copy(residual, left);
  multiply(team, 1, q, Op::N, product(team, own_rows(q), Op::T, errors), Op::N, 1, left);
  add_scaled(-1, errors, left.row_range(first_, n));
  copy(Qr(team, std::move(images)).r.row_range(0, p),
       s_.block(strong_, strong_, p, p + residual.cols));
}

FoldFactor FoldFactor::clone() const {
  FoldFactor other;
  other.first_ = first_;
  other.strong_ = strong_;
  other.least_pivot_ = least_pivot_;
  other.order_ = order_;
  other.s_ = copy_of(s_);
  return other;
}

void FoldFactor::add(Team& team, ConstView directions, ConstView coordinates) {
  if (directions.cols == 0) return;
  Matrix rows(directions.cols, s_.cols);
  team.for_blocks(directions.cols, tuning::kCopyColumns, [&](Index first, Index count) {
    for (Index i = 0; i < s_.rows; ++i) {
      for (Index j = first; j < first + count; ++j) rows(j, i) = directions(first_ + order_[i], j);
    }
  });
  copy(coordinates, rows.columns(s_.rows, coordinates.cols));
  absorb_rows(team, s_, rows);
  promote_weak_rows(team);
}

// Directions added to B can only lengthen the pivots, so weak rows may have become strong.
void FoldFactor::promote_weak_rows(Team& team) {
  const Index p = weak_rows();
  const View corner = s_.block(strong_, strong_, p, s_.cols - strong_);

  const Pivots pivots = pivoted_qr(team, corner, p, least_pivot_, tolerance::kMostWeakNorm);
  if (pivots.count == 0) return;
  permute_columns(s_.block(0, strong_, strong_, p), pivots.order);
  const std::vector<Index> old(order_.begin() + strong_, order_.end());
  for (Index j = 0; j < p; ++j) order_[strong_ + j] = old[pivots.order[j]];
  strong_ += pivots.count;
  const View rest = s_.block(strong_, strong_, weak_rows(), s_.cols - strong_);
  copy(Qr(team, copy_of(rest)).r, rest);
}

Matrix FoldFactor::back_substitute(Team& team, Matrix x) const {
  const Index p = weak_rows();
  const View head = x.row_range(0, strong_);
  multiply(team, -1, s_.block(0, strong_, strong_, p), Op::N, x.row_range(strong_, p), Op::N, 1,
           head);
  solve_triangular(team, Side::Left, s_.leading(strong_), Op::N, head);
  return in_row_order(x);
}

Matrix FoldFactor::in_row_order(ConstView x) const {
  Matrix result(x.rows, x.cols);
  scatter_rows(x, order_, result);
  return result;
}

double FoldFactor::training_inverse_norm(Team& team, ConstView q, ConstView triangle) const {
  for (Index i = strong_; i < s_.rows; ++i) {
    if (std::abs(s_(i, i)) < kEpsilon) return std::numeric_limits<double>::infinity();
  }
  Matrix x = probes(s_.rows);
  solve_triangular(team, Side::Left, s_.leading(s_.rows), Op::N, x);
  Matrix image = product(team, own_rows(q), Op::T, in_row_order(x));
  solve_triangular(team, Side::Left, triangle, Op::N, image);
  return probed_norm(image);
}

double FoldFactor::inverse_norm(Team& team) const {
  return probed_norm(probe_inverse(team, s_.leading(s_.rows)));
}

// If Q'Q = I + D, then e is off by (S'S)^-1 Q_k D c, where c = Q'(T - Ee) is the fold's own fit.
double FoldFactor::error_from_loss(Team& team, const Basis& basis, ConstView coordinates) const {
  Matrix errors(basis.q.rows, coordinates.cols), fit = copy_of(coordinates);
  solve(team, errors);
  multiply(team, -1, own_rows(basis.q), Op::T, own_rows(errors), Op::N, 1, fit);
  Matrix shift =
      take_rows(product(team, own_rows(basis.q), Op::N, basis.defect(team, fit)), order_);
  solve_cholesky(team, s_.leading(s_.rows), shift);
  return max_abs(shift);
}

void FoldFactor::solve(Team& team, View errors) const {
  Matrix x = copy_of(right_sides());
  solve_triangular(team, Side::Left, s_.leading(s_.rows), Op::N, x);
  scatter_rows(x, order_, errors.row_range(first_, s_.rows));
}

// Let z be the weak rows' errors. The strong rows' follow from them, so that e = Y z + e0. With S22
// the weak rows' block of S and b their right side, the training residual is |S22 z - b|. The norm
// of the output weights is |G Q'(T - Ee)| (spectrum.hpp), which a QR turns into |R z - g|. In terms
// of w = R z, the singular values of S22 R^-1 are the small ones of the training rows. Above the
// cutoff w minimises the residual, and below it w stays at g, which minimises the weights.
void FoldFactor::solve_least_norm(Team& team, ConstView q, ConstView coordinates,
                                  const Spectrum& spectrum, double cutoff, View errors) const {
  const Index n = s_.rows, p = weak_rows(), m = coordinates.cols;
  Matrix x = Matrix::zeros(n, p + m);
  add_to_diagonal(x.block(strong_, 0, p, p), 1);
  copy(right_sides().row_range(0, strong_), x.block(0, p, strong_, m));
  const Matrix family = back_substitute(team, std::move(x));  // [Y, e0]

  Matrix weights = product(team, own_rows(q), Op::T, family);
  scale(weights.columns(p, m), -1);
  add_scaled(1, coordinates, weights.columns(p, m));
  spectrum.to_weights(weights);
  Matrix norm = Qr(team, std::move(weights)).r;
  const View r = norm.leading(p), w = norm.block(0, p, p, m);

  Matrix fit = copy_of(s_.block(strong_, strong_, p, p + m));
  solve_triangular(team, Side::Right, r, Op::N, fit.leading(p));
  multiply(team, -1, fit.leading(p), Op::N, w, Op::N, 1, fit.columns(p, m));
  add_scaled(1, truncated_solve(team, fit, cutoff), w);
  solve_triangular(team, Side::Left, r, Op::N, w);

  const View own = errors.row_range(first_, n);
  copy(family.columns(p, m), own);
  multiply(team, 1, family.columns(0, p), Op::N, w, Op::N, 1, own);
}

}  // namespace fastelm::solver
