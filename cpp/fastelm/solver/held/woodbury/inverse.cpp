#include "fastelm/solver/held/woodbury/inverse.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {

Inverse::Inverse(Team& team, const Merged& merged, Matrix r, Index width, bool whiten)
    : team_(team),
      merged_(merged),
      width_(width),
      right_sides_(r.rows, merged.targets.cols + tolerance::kProbes) {
  copy(merged.targets, right_sides_.columns(0, merged.targets.cols));
  copy(probes(r.rows), right_sides_.columns(merged.targets.cols, tolerance::kProbes));
  if (!whiten) {
    solutions_ = copy_of(right_sides_);
    solve_cholesky(team, r, solutions_);
    b_ = std::move(r);
    invert_triangular(team, b_);
    square_triangular(team, b_);
    return;
  }
  r_ = std::move(r);
  solve_triangular(team, Side::Left, r_, Op::T, right_sides_);
  solutions_ = copy_of(right_sides_);
  b_ = zeros(team, r_.rows, r_.rows);
  add_to_diagonal(b_, 1);
  folds_.resize(merged.folds.size());
  team.parallel_for(std::ssize(folds_), [&](Index k) {
    const std::vector<Index>& groups = merged.folds[k].groups;
    Matrix columns = Matrix::zeros(r_.rows, std::ssize(groups));
    for (Index p = 0; p < columns.cols; ++p) columns(groups[p], p) = 1;
    solve_triangular(team, Side::Left, r_, Op::T, columns);
    Qr qr(team, std::move(columns));
    folds_[k].s = std::move(qr.r);
    folds_[k].q = std::move(qr).thin_q(team);
    folds_[k].block = identity(std::ssize(groups));
  });
}

bool Inverse::widen_to(Index width) {
  if (std::exchange(lacks_intercept_, false) && !add_columns(merged_.columns(team_, 0, 1), 0))
    return false;
  while (width_ < width) {
    const Index count = ceil_div(width - width_, ceil_div(width - width_, tuning::kUpdateNeurons));
    if (!add_columns(merged_.columns(team_, width_, width_ + count), 1)) return false;
    width_ += count;
  }
  return true;
}

// (B^-1 + UU' / penalty)^-1 = B - VV', where V = B U C^-1 and C'C = penalty I + U'BU.
bool Inverse::add_columns(Matrix u, double penalty) {
  if (whitened()) {
    solve_triangular(team_, Side::Left, r_, Op::T, u);
    growth_ += sum_squares(u);
    if (!(growth_ < tolerance::kMostGrowth)) return false;
  }
  Matrix v = symmetric_product(team_, b_, u), c = product(team_, u, Op::T, v);
  add_to_diagonal(c, penalty);
  if (!(max_abs(c) < tolerance::kMostGrowth) || cholesky(team_, c) < u.cols) return false;
  solve_triangular(team_, Side::Right, c, Op::N, v);
  rank_update(team_, -1, v, Op::N, 1, b_);
  multiply(team_, -1, v, Op::N, product(team_, v, Op::T, right_sides_), Op::N, 1, solutions_);
  team_.parallel_for(std::ssize(folds_), [&](Index k) {
    rank_update(team_, -1, product(team_, folds_[k].q, Op::T, v), Op::N, 1, folds_[k].block);
  });
  return true;
}

double Inverse::inverse_norm() const {
  double trace = 0;
  for (Index j = merged_.targets.cols; j < right_sides_.cols; ++j) {
    trace += std::inner_product(right_sides_.column(j), right_sides_.column(j) + right_sides_.rows,
                                solutions_.column(j), 0.0);
  }
  return std::sqrt(trace / tolerance::kProbes);
}

// A ridge fits the share f = s^2 / (s^2 + alpha) of the direction with singular value s, and so
// errs by at most half of what moving the cutoff across s would change. But it also magnifies the
// rounding noise in exact null directions. That is harmless if there are none, or if so many
// singular values lie near the cutoff that the pseudo-inverse itself is less certain still.
//
// Probes of the training rows' own inverse, Z'(I - QQ')Z, measure both. The sum of 1 - f counts the
// damped directions, and the sum of f (1 - f) is the crowding (leave_out/ridge_directions.hpp).
bool Inverse::ridge_acts_as_cutoff(double alpha) const {
  const ConstView whitened_probes = right_sides_.columns(merged_.targets.cols, tolerance::kProbes);
  std::atomic<bool> acts = true;
  team_.parallel_for(std::ssize(folds_), [&](Index k) {
    if (!acts) return;
    Matrix image = copy_of(whitened_probes);
    project_out(team_, folds_[k].q, image);
    const double damped = alpha * sum_squares(image) / tolerance::kProbes;
    solve_triangular(team_, Side::Left, r_, Op::N, image);
    scale(image, alpha);
    const double crowding = damped - sum_squares(image) / tolerance::kProbes;
    if (!(damped < tolerance::kFewDamped || crowding > tolerance::kLeastFoldCrowding)) acts = false;
  });
  return acts;
}

Matrix Inverse::errors(Index k) const {
  const MergedFold& fold = merged_.folds[k];
  const Index n = std::ssize(fold.groups), unknown = fold.unknown, known = n - unknown;
  const ConstView solutions = solutions_.columns(0, merged_.targets.cols);
  Matrix block = whitened() ? copy_of(folds_[k].block) : Matrix(n, n);
  if (!whitened()) {
    for_upper_columns(team_, block, [&](Index j, View out) {
      for (Index i = 0; i <= j; ++i) {
        const auto [row, column] = std::minmax(fold.groups[i], fold.groups[j]);
        out(i, 0) = b_(row, column);
      }
    });
  }
  // The whitened system is solved for S e. S is triangular and the known errors come last, so they
  // fix the last rows of S e.
  Matrix e = whitened() ? product(team_, folds_[k].q, Op::T, solutions)
                        : take_rows(solutions, fold.groups);
  const View head = e.row_range(0, unknown), tail = e.row_range(unknown, known);
  copy(fold.known_errors, tail);
  if (whitened())
    blas::trmm(Side::Left, folds_[k].s.block(unknown, unknown, known, known), Op::N, tail);
  multiply(team_, -1, block.block(0, unknown, unknown, known), Op::N, tail, Op::N, 1, head);
  if (cholesky(team_, block.leading(unknown)) < unknown) fill(head, std::nan(""));
  solve_cholesky(team_, block.leading(unknown), head);
  copy(fold.known_errors, tail);
  if (whitened()) {
    multiply(team_, -1, folds_[k].s.block(0, unknown, unknown, known), Op::N, tail, Op::N, 1, head);
    solve_triangular(team_, Side::Left, folds_[k].s.leading(unknown), Op::N, head);
  }
  return e;
}

void Inverse::write_outputs(View out) const {
  team_.parallel_for(std::ssize(merged_.folds), [&](Index k) {
    const MergedFold& fold = merged_.folds[k];
    const Indices rows = merged_.problem.folds.of(k);
    const Matrix e = errors(k);
    for (Index j = 0; j < out.cols; ++j) {
      for (Index i = 0; i < std::ssize(rows); ++i) {
        const Index p = fold.places[i];
        out(rows[i], j) = p < 0 ? 0 : merged_.targets(fold.groups[p], j) - e(p, j);
      }
    }
  });
}

}  // namespace fastelm::solver
