#include "fastelm/solver/streamed/training.hpp"

#include <cmath>

#include "fastelm/evidence/whitener.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/prefixes.hpp"

namespace fastelm::solver {

Training::Training(Team& team, const Frame& frame, const Summary& summary, View storage,
                   double least_scale)
    : team_(team),
      frame_(frame),
      summary_(summary),
      storage_(storage),
      u_(storage.leading(storage.rows)),
      right_(storage.columns(storage.rows, storage.cols - storage.rows)),
      mean_(copy_of(summary.mean)) {
  const ConstView moments = summary.moments;
  const Index width = u_.rows, n_neurons = moments.cols - right_.cols;
  if (storage.data != moments.data) {
    copy_upper(team, moments, u_);
    copy(moments.block(0, n_neurons, width, right_.cols), right_);
  }
  if (!is_gram()) {
    double largest = least_scale;
    for (Index j = 0; j < width; ++j)
      largest = std::max(largest, max_abs(u_.block(0, j, j + 1, 1)));
    unit_ = unit_scale(largest);
    for_upper_columns(team, u_, [&](Index, View column) { scale(column, unit_); });
    return;
  }
  // The sums were taken about the origin, so that is where their rounding comes from.
  for (Index j = 0; j < width; ++j) {
    const double drift = summary.mean(j, 0);
    lengths_.push_back(std::sqrt(std::max(u_(j, j) + summary.weight * drift * drift, 0.0)));
  }
  for (Index j = n_neurons; j < moments.cols; ++j) target_squares_ += std::max(moments(j, j), 0.0);
  if (!frame.pass.centred) return;
  multiply_by_whitener(team, frame.pass.whitener, Op::T, mean_.row_range(0, n_neurons));
  add_scaled(1, frame.pass.origin, mean_);
}

bool Training::is_in_range() const {
  if (!is_gram()) return true;
  const double longest = max_abs({lengths_.data(), u_.rows, 1, u_.rows});
  return tolerance::is_safe_square(longest * longest) &&
         (tolerance::is_safe_square(target_squares_) || max_abs(right_) == 0);
}

std::vector<double> Training::norms() const {
  std::vector<double> norms = prefix_norms(u_.rows, [&](ConstView v) {
    Matrix image = copy_of(v);
    if (!is_gram()) {
      for (Op op : {Op::N, Op::T}) multiply_triangular(team_, Side::Left, u_, op, image);
      return image;
    }
    multiply_by_whitener(team_, frame_.pass.whitener, Op::N, image);
    image = symmetric_product(team_, u_, image);
    multiply_by_whitener(team_, frame_.pass.whitener, Op::T, image);
    return image;
  });
  double means = 0;
  for (Index j = 0; j < u_.rows && frame_.pass.centred; ++j) {
    means = std::hypot(means, std::sqrt(summary_.weight) * mean_(j, 0) * unit_);
    norms[j + 1] = std::hypot(norms[j + 1], means);
  }
  return norms;
}

double Training::norm_bound() const {
  double squares = summary_.weight * sum_squares(mean_.row_range(0, u_.rows));
  for (double length : lengths_) squares += length * length;
  return std::sqrt(squares);
}

Matrix Training::rounding_images() const {
  Matrix images = probes(u_.rows);
  for (Index j = 0; j < u_.rows; ++j) scale(images.row_range(j, 1), lengths_[j]);
  solve_triangular(team_, Side::Left, u_, Op::T, images);
  return images;
}

bool Training::factor(double ridge) {
  const Index width = u_.rows;
  if (!is_gram()) {
    for (Index first = 0; first < width; first += 2 * tuning::kSlab) {
      const Index rest = width - first;
      Matrix slab = zeros(team_, std::min(2 * tuning::kSlab, rest), rest + right_.cols);
      add_to_diagonal(slab.leading(slab.rows), ridge);
      absorb_rows(team_, storage_.block(first, first, rest, slab.cols), slab);
    }
    return true;
  }
  if (is_whitened()) {
    const ConstView identity = frame_.whitened_identity;
    for_upper_columns(team_, u_, [&](Index j, View column) {
      add_scaled(ridge * ridge, identity.block(0, j, j + 1, 1), column);
      lengths_[j] = std::hypot(lengths_[j], ridge * std::sqrt(identity(j, j)));
    });
  } else {
    add_to_diagonal(u_, ridge * ridge);
  }
  if (cholesky(team_, u_) < width) return false;
  solve_triangular(team_, Side::Left, u_, Op::T, right_);
  return true;
}

void Training::solve_own(Op op, Indices widths, View b) const {
  solve_prefixes(team_, u_, op, widths, b);
}

void Training::solve_whitener(Op op, Indices widths, View b) const {
  if (is_whitened()) solve_prefixes(team_, frame_.pass.whitener, op, widths, b);
}

void Training::solve(Op op, Indices widths, View b) const {
  if (op == Op::T) solve_whitener(op, widths, b);
  solve_own(op, widths, b);
  if (op == Op::N) solve_whitener(op, widths, b);
}

}  // namespace fastelm::solver
