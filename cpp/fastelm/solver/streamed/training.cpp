#include "fastelm/solver/streamed/training.hpp"

#include "fastelm/linalg/qr.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/streamed/prefixes.hpp"
#include "fastelm/solver/streamed/thresholds.hpp"

namespace fastelm::solver::streamed {

Training::Training(Team& team, const Frame& frame, std::span<const ConstPacked> parts,
                   Index n_neurons)
    : team_(team),
      frame_(frame),
      parts_(parts),
      n_neurons_(n_neurons),
      n_outputs_(frame.origin.rows - n_neurons),
      mean_(copy_of(frame.origin)),
      centring_(Matrix::zeros(frame.origin.rows, 1)),
      storage_(n_neurons, frame.origin.rows) {
  const auto fits = [&](const ConstPacked& part) { return part.order == frame.origin.rows + 1; };
  const bool whitens = frame.form == Form::kWhitened;
  if (n_outputs_ < 1 || parts.empty() || !std::ranges::all_of(parts, fits) ||
      (frame.form == Form::kTriangle && parts.size() > 1) ||
      (whitens &&
       (frame.whitener.rows != n_neurons || frame.whitened_identity.order != n_neurons))) {
    throw std::invalid_argument("the folds' sums do not belong together");
  }
  if (frame.intercept) find_means();
  for (Index j = n_neurons; j < mean_.rows && frame.form != Form::kTriangle; ++j) {
    target_squares_ += std::max(element(j, j) - centring_(j, 0) * centring_(j, 0), 0.0);
  }
}

// Adding the other folds up cannot cancel, as taking one fold from the total could.
double Training::element(Index i, Index j) const {
  double sum = 0;
  for (const ConstPacked& part : parts_) sum += part(i, j);
  return sum;
}

void Training::find_means() {
  const Index length = mean_.rows;
  const bool triangle = frame_.form == Form::kTriangle;
  const double root = triangle ? element(0, 0) : std::sqrt(element(length, length));
  if (root == 0) return;
  root_weight_ = std::abs(root);
  for (Index j = 0; j < length; ++j) {
    centring_(j, 0) = triangle ? element(0, j + 1) : element(j, length) / root;
  }
  Matrix shift = copy_of(centring_);
  if (frame_.form == Form::kWhitened) {
    multiply_triangular(team_, Side::Left, frame_.whitener, Op::T, shift.row_range(0, n_neurons_));
  }
  add_scaled(1 / root, shift, mean_);
}

bool Training::load(Index width, double least_scale) {
  u_ = storage_.leading(width);
  right_ = storage_.block(0, width, width, n_outputs_);
  if (frame_.form == Form::kTriangle) {
    load_triangle(width, least_scale);
    return true;
  }
  load_gram(width);
  const double longest = max_abs({lengths_.data(), width, 1, width});
  return longest * longest < kMostSquares && longest * longest > 1 / kMostSquares;
}

void Training::load_gram(Index width) {
  const auto gather = [&](Index j, View column) {
    copy(parts_[0].column(j, column.rows), column);
    for (const ConstPacked& part : parts_.subspan(1)) {
      add_scaled(1, part.column(j, column.rows), column);
    }
    if (frame_.intercept) add_scaled(-centring_(j, 0), centring_.row_range(0, column.rows), column);
  };
  lengths_.resize(width);
  team_.for_blocks(width, 32, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      gather(j, u_.block(0, j, j + 1, 1));
      lengths_[j] = std::sqrt(element(j, j));
    }
  });
  for (Index m = 0; m < n_outputs_; ++m) gather(n_neurons_ + m, right_.columns(m, 1));
}

// The first row of the triangle holds the means, and the rest is the factor of the centred rows.
void Training::load_triangle(Index width, double least_scale) {
  unpack(team_, parts_[0], 1, u_);
  for (Index m = 0; m < n_outputs_; ++m) {
    copy(parts_[0].column(1 + n_neurons_ + m).row_range(1, width), right_.columns(m, 1));
  }
  unit_ = unit_scale(std::max(max_abs(u_), least_scale));
  scale(u_, unit_);
}

std::vector<double> Training::norms() const {
  const auto times = [&](ConstView r, Op op, Matrix v) {
    multiply_triangular(team_, Side::Left, r, op, v);
    return v;
  };
  std::vector<double> norms = prefix_norms(u_.rows, [&](ConstView v) {
    if (frame_.form == Form::kGram) return symmetric_product(team_, u_, v);
    if (frame_.form == Form::kTriangle) return times(u_, Op::T, times(u_, Op::N, copy_of(v)));
    return times(whitener(), Op::T,
                 symmetric_product(team_, u_, times(whitener(), Op::N, copy_of(v))));
  });
  double means = 0;
  for (Index j = 0; j < u_.rows && frame_.intercept; ++j) {
    means = std::hypot(means, root_weight_ * mean_(j, 0) * unit_);
    norms[j + 1] = std::hypot(norms[j + 1], means);
  }
  return norms;
}

bool Training::factor(double ridge) {
  const Index width = u_.rows;
  if (frame_.form == Form::kTriangle) {
    for (Index first = 0; first < width; first += 2 * kSlab) {
      const Index rest = width - first;
      Matrix slab = zeros(team_, std::min(2 * kSlab, rest), rest + n_outputs_);
      add_to_diagonal(slab.leading(slab.rows), ridge);
      absorb_rows(team_, storage_.block(first, first, rest, slab.cols), slab);
    }
    return true;
  }
  if (frame_.form == Form::kGram) {
    add_to_diagonal(u_, ridge * ridge);
  } else {
    team_.for_blocks(width, 64, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        add_scaled(ridge * ridge, frame_.whitened_identity.column(j), u_.block(0, j, j + 1, 1));
        lengths_[j] = std::hypot(lengths_[j], ridge * std::sqrt(frame_.whitened_identity(j, j)));
      }
    });
  }
  if (cholesky(team_, u_) < width) return false;
  solve_triangular(team_, Side::Left, u_, Op::T, right_);
  return true;
}

void Training::solve_own(Op op, Indices widths, View b) const {
  solve_prefixes(team_, u_, op, widths, b);
}

void Training::solve_whitener(Op op, Indices widths, View b) const {
  if (frame_.form == Form::kWhitened) solve_prefixes(team_, whitener(), op, widths, b);
}

void Training::solve(Op op, Indices widths, View b) const {
  if (op == Op::T) solve_whitener(op, widths, b);
  solve_own(op, widths, b);
  if (op == Op::N) solve_whitener(op, widths, b);
}

}  // namespace fastelm::solver::streamed
