#include "fastelm/sweep/fold_factor.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/linalg/pivoted_cholesky.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

// The least x with A x = B on the directions of A above `cutoff`. `a` is [A, B], and is destroyed.
// Near the cutoff they fade, as in spectrum.hpp: the least [x; y] with A x + cutoff y = B.
Matrix truncated_solve(Team& team, View a, double cutoff) {
  const Index n = a.rows;
  const double edge = cutoff / 4;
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

FoldFactor::FoldFactor(Team& team, const Basis& basis, ConstView residual, Index first, Index count,
                       double least_pivot)
    : first_(first),
      least_pivot_(least_pivot),
      order_(count),
      s_(zeros(team, count, count + residual.cols)) {
  std::iota(order_.begin(), order_.end(), 0);
  if (basis.complete) {
    add(team, basis.complement, product(team, basis.complement, Op::T, residual));
  } else {
    start_from_gram(team, basis.q, residual);
    clear_suspects(team);
  }
}

// S'S = I - Q_k Q_k' needs no B, but loses eps / pivot^2. So it gives only the safe rows of S,
// and the suspects' rows come from their explicit images under I - QQ'.
void FoldFactor::start_from_gram(Team& team, ConstView q, ConstView residual) {
  const Index n = s_.rows;
  add_to_diagonal(s_, 1);
  rank_update(team, -1, own_rows(q), Op::N, 1, s_.leading(n));
  safe_ = pivoted_cholesky(team, s_.leading(n), least_pivot_, order_);
  const Index p = suspects();
  fill(s_.block(safe_, safe_, p, p), 0);
  copy(take_rows(own_rows(residual), order_), sides());
  solve_triangular(team, Side::Left, s_.leading(safe_), Op::T, sides().row_range(0, safe_));
  if (p == 0) return;

  Matrix images(q.rows, p + residual.cols);
  const View image = images.columns(0, p), coupling = s_.block(0, safe_, safe_, p);
  for (int pass = 0; pass < 2; ++pass) {
    Matrix x = Matrix::zeros(n, p);
    add_to_diagonal(x.row_range(safe_, p), 1);
    complete(team, x);
    const Matrix directions = in_row_order(x);
    multiply(team, -1, q, Op::N, product(team, own_rows(q), Op::T, directions), Op::N, 0, image);
    add_scaled(1, directions, image.row_range(first_, n));
    if (pass > 0) break;
    // One refinement makes the images orthogonal to those of the safe rows.
    Matrix overlap = take_rows(own_rows(image), Indices(order_).first(safe_));
    solve_triangular(team, Side::Left, s_.leading(safe_), Op::T, overlap);
    add_scaled(1, overlap, coupling);
  }
  // The target is what the safe rows leave of the residual; a suspect's image is too short for
  // its orthogonality to them to be relied on.
  const View left = images.columns(p, residual.cols);
  Matrix x = Matrix::zeros(n, residual.cols);
  copy(sides().row_range(0, safe_), x.row_range(0, safe_));
  complete(team, x);
  const Matrix errors = in_row_order(x);
  copy(residual, left);
  multiply(team, 1, q, Op::N, product(team, own_rows(q), Op::T, errors), Op::N, 1, left);
  add_scaled(-1, errors, left.row_range(first_, n));
  copy(Qr(team, std::move(images)).r.row_range(0, p), s_.block(safe_, safe_, p, p + residual.cols));
}

FoldFactor FoldFactor::clone() const {
  FoldFactor other;
  other.first_ = first_;
  other.safe_ = safe_;
  other.least_pivot_ = least_pivot_;
  other.order_ = order_;
  other.s_ = copy_of(s_);
  return other;
}

void FoldFactor::add(Team& team, ConstView directions, ConstView coordinates) {
  if (directions.cols == 0) return;
  Matrix rows(directions.cols, s_.cols);
  transpose(take_rows(own_rows(directions), order_), rows.columns(0, s_.rows));
  copy(coordinates, rows.columns(s_.rows, coordinates.cols));
  absorb_rows(team, s_, rows);
  clear_suspects(team);
}

void FoldFactor::clear_suspects(Team& team) {
  const Index p = suspects();
  const View corner = s_.block(safe_, safe_, p, s_.cols - safe_);
  // A total under 1 keeps every combination of suspects mostly inside the span of Q.
  const Pivots pivots = pivoted_qr(team, corner, p, least_pivot_, 0.7);
  if (pivots.count == 0) return;
  permute_columns(s_.block(0, safe_, safe_, p), pivots.order);
  const std::vector<Index> old(order_.begin() + safe_, order_.end());
  for (Index j = 0; j < p; ++j) order_[safe_ + j] = old[pivots.order[j]];
  safe_ += pivots.count;
  const View rest = s_.block(safe_, safe_, suspects(), s_.cols - safe_);
  copy(Qr(team, copy_of(rest)).r, rest);
}

void FoldFactor::complete(Team& team, View x) const {
  const Index p = suspects();
  const View head = x.row_range(0, safe_);
  multiply(team, -1, s_.block(0, safe_, safe_, p), Op::N, x.row_range(safe_, p), Op::N, 1, head);
  solve_triangular(team, Side::Left, s_.leading(safe_), Op::N, head);
}

Matrix FoldFactor::in_row_order(ConstView x) const {
  Matrix result(x.rows, x.cols);
  scatter_rows(x, order_, result);
  return result;
}

double FoldFactor::training_inverse_norm(Team& team, ConstView q, ConstView skeleton) const {
  for (Index i = safe_; i < s_.rows; ++i) {
    if (std::abs(s_(i, i)) < kEpsilon) return std::numeric_limits<double>::infinity();
  }
  Matrix x = probes(s_.rows);
  solve_triangular(team, Side::Left, s_.leading(s_.rows), Op::N, x);
  Matrix image = product(team, own_rows(q), Op::T, in_row_order(x));
  solve_triangular(team, Side::Left, skeleton, Op::N, image);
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
  Matrix x = copy_of(sides());
  solve_triangular(team, Side::Left, s_.leading(s_.rows), Op::N, x);
  scatter_rows(x, order_, errors.row_range(first_, s_.rows));
}

// The safe rows follow from the suspects' errors z, as e = Y z + e0. The training residual is then
// |S22 z - b| and the norm of the output weights is |G Q'(T - Ee)| = |R z - g|. In terms of
// w = R z, the singular values of S22 R^-1 are the small ones of the training rows: w follows the
// residual above the cutoff, and stays at g below it.
void FoldFactor::solve_least_norm(Team& team, ConstView q, ConstView coordinates,
                                  const Spectrum& spectrum, double cutoff, View errors) const {
  const Index n = s_.rows, p = suspects(), m = coordinates.cols;
  Matrix x = Matrix::zeros(n, p + m);
  add_to_diagonal(x.block(safe_, 0, p, p), 1);
  copy(sides().row_range(0, safe_), x.block(0, p, safe_, m));
  complete(team, x);
  const Matrix family = in_row_order(x);  // [Y, e0]

  Matrix weights = product(team, own_rows(q), Op::T, family);
  scale(weights.columns(p, m), -1);
  add_scaled(1, coordinates, weights.columns(p, m));
  spectrum.to_weights(weights);
  Matrix norm = Qr(team, std::move(weights)).r;
  const View r = norm.leading(p), w = norm.block(0, p, p, m);

  Matrix fit = copy_of(s_.block(safe_, safe_, p, p + m));
  solve_triangular(team, Side::Right, r, Op::N, fit.leading(p));
  multiply(team, -1, fit.leading(p), Op::N, w, Op::N, 1, fit.columns(p, m));
  add_scaled(1, truncated_solve(team, fit, cutoff), w);
  solve_triangular(team, Side::Left, r, Op::N, w);

  const View own = errors.row_range(first_, n);
  copy(family.columns(p, m), own);
  multiply(team, 1, family.columns(0, p), Op::N, w, Op::N, 1, own);
}

}  // namespace fastelm::sweep
