#include "fastelm/sweep/inverse.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

constexpr double kMostGrowth = 1e8;  // of cond(B), before a new anchor
constexpr Index kMostColumns = 192;  // per update, which also costs 3 N columns^2

}  // namespace

Inverse::Inverse(Team& team, const Merged& merged, Matrix r, Index width, bool whiten)
    : team_(team), merged_(merged), width_(width), sides_(r.rows, merged.targets.cols + kProbes) {
  copy(merged.targets, sides_.columns(0, merged.targets.cols));
  copy(probes(r.rows), sides_.columns(merged.targets.cols, kProbes));
  if (!whiten) {
    weights_ = copy_of(sides_);
    solve_cholesky(team, r, weights_);
    b_ = std::move(r);
    invert_triangular(team, b_);
    square_triangular(team, b_);
    return;
  }
  anchor_ = std::move(r);
  solve_triangular(team, Side::Left, anchor_, Op::T, sides_);
  weights_ = copy_of(sides_);
  b_ = zeros(team, anchor_.rows, anchor_.rows);
  add_to_diagonal(b_, 1);
  folds_.resize(merged.folds.size());
  team.parallel_for(std::ssize(folds_), [&](Index k) {
    const std::vector<Index>& groups = merged.folds[k].groups;
    Matrix columns = Matrix::zeros(anchor_.rows, std::ssize(groups));
    for (Index p = 0; p < columns.cols; ++p) columns(groups[p], p) = 1;
    solve_triangular(team, Side::Left, anchor_, Op::T, columns);
    Qr qr(team, std::move(columns));
    folds_[k].s = std::move(qr.r);
    folds_[k].q = std::move(qr).thin_q(team);
    folds_[k].block = identity(std::ssize(groups));
  });
}

bool Inverse::widen_to(Index width) {
  while (width_ < width) {
    const Index count = ceil_div(width - width_, ceil_div(width - width_, kMostColumns));
    Matrix u = merged_.columns(team_, width_, width_ + count);
    if (whitened()) {
      solve_triangular(team_, Side::Left, anchor_, Op::T, u);
      growth_ += sum_squares(u);
      if (!(growth_ < kMostGrowth)) return false;
    }
    // (B^-1 + UU')^-1 = B - VV', where V = B U C^-1 and C'C = I + U'BU.
    Matrix v = symmetric_product(team_, b_, u), c = product(team_, u, Op::T, v);
    add_to_diagonal(c, 1);
    if (!(max_abs(c) < kMostGrowth) || cholesky(team_, c) < count) return false;
    solve_triangular(team_, Side::Right, c, Op::N, v);
    rank_update(team_, -1, v, Op::N, 1, b_);
    multiply(team_, -1, v, Op::N, product(team_, v, Op::T, sides_), Op::N, 1, weights_);
    team_.parallel_for(std::ssize(folds_), [&](Index k) {
      rank_update(team_, -1, product(team_, folds_[k].q, Op::T, v), Op::N, 1, folds_[k].block);
    });
    width_ += count;
  }
  return true;
}

double Inverse::inverse_norm() const {
  double trace = 0;
  for (Index j = merged_.targets.cols; j < sides_.cols; ++j) {
    trace += std::inner_product(sides_.column(j), sides_.column(j) + sides_.rows,
                                weights_.column(j), 0.0);
  }
  return std::sqrt(trace / kProbes);
}

// A ridge passes the share f = s^2 / (s^2 + alpha) of the direction with singular value s, and so
// errs by at most half of what moving the cutoff across s would change. But it also magnifies
// rounding noise in exact null directions, which only a spectrum that crowds the cutoff dwarfs.
// With the training rows' own inverse, Z'(I - QQ')Z, probes count both: sum (1 - f) directions lie
// under the cutoff, and sum f (1 - f) is half the number within each factor e around it.
bool Inverse::ridge_acts_as_cutoff(double alpha) const {
  const ConstView whitened_probes = sides_.columns(merged_.targets.cols, kProbes);
  std::atomic<bool> acts = true;
  team_.parallel_for(std::ssize(folds_), [&](Index k) {
    if (!acts) return;
    Matrix image = copy_of(whitened_probes);
    project_out(team_, folds_[k].q, image);
    const double under = alpha * sum_squares(image) / kProbes;
    solve_triangular(team_, Side::Left, anchor_, Op::N, image);
    scale(image, alpha);
    const double near = under - sum_squares(image) / kProbes;
    if (!(under < 0.1 || near > 1)) acts = false;
  });
  return acts;
}

Matrix Inverse::errors(Index k) const {
  const MergedFold& fold = merged_.folds[k];
  const Index n = std::ssize(fold.groups), unknown = fold.unknown, known = n - unknown;
  const ConstView weights = weights_.columns(0, merged_.targets.cols);
  Matrix block = whitened() ? copy_of(folds_[k].block) : Matrix(n, n);
  for (Index j = 0; j < n && !whitened(); ++j) {
    for (Index i = 0; i <= j; ++i) {
      const auto [row, column] = std::minmax(fold.groups[i], fold.groups[j]);
      block(i, j) = b_(row, column);
    }
  }
  // In the fold's basis the unknowns are S e, whose last rows the known errors fix.
  Matrix e =
      whitened() ? product(team_, folds_[k].q, Op::T, weights) : take_rows(weights, fold.groups);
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

}  // namespace fastelm::sweep
