#include "fastelm/models/kernel/factor.hpp"

#include <cmath>

#include "fastelm/linalg/pivoted_cholesky.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/penalties/inverses.hpp"

namespace fastelm::kernel {
namespace {

// The shift passes the most negative eigenvalue by a share of that, and by a share of the largest,
// which is well above the rounding of them all.
constexpr double kBeyondNegative = 1e-3, kShareOfLargest = 1e-9;
// A whitened feature is damped to this many times the size of all the ordinary centres together.
// That raises its penalty, which still moves its weight by only about the inverse square of this.
constexpr double kLoudestFeature = 1e4;
constexpr Index kColumnsPerTask = 64;

// Whether sign * T + shift * I is positive definite, by the pivots of its Cholesky factorisation.
bool is_definite(const solver::Tridiagonal& t, double sign, double shift) {
  double pivot = 1;
  for (std::size_t j = 0; j < t.diagonal.size() && pivot > 0; ++j) {
    const double coupling = j > 0 ? t.off_diagonal[j - 1] : 0;
    pivot = sign * t.diagonal[j] + shift - coupling * coupling / pivot;
  }
  return pivot > 0;
}

// The size of T's most negative eigenvalue, or with a `sign` of -1 of its most positive; 0 if there
// is none. It is the least shift that makes the matrix definite, found by bisection up to `bound`.
double least_definite_shift(const solver::Tridiagonal& t, double sign, double bound) {
  double low = 0, high = bound;
  while (high - low > kEpsilon * bound) {
    const double middle = (low + high) / 2;
    (is_definite(t, sign, middle) ? high : low) = middle;
  }
  return low;
}

double sum_of(ConstView a) {
  double sum = 0;
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) sum += a(i, j);
  }
  return sum;
}

// The trace and the largest diagonal entry of K, over the ordinary centres if they have any size.
std::pair<double, double> ordinary_size(ConstView k, std::span<const char> large) {
  double trace = 0, largest = 0;
  for (Index i = 0; i < k.rows; ++i) {
    if (!large.empty() && large[i]) continue;
    trace += k(i, i);
    largest = std::max(largest, k(i, i));
  }
  return largest > 0 || large.empty() ? std::pair(trace, largest) : ordinary_size(k, {});
}

}  // namespace

double make_definite(Team& team, View k, std::span<const double> weights, bool fit_intercept) {
  const Index n = k.rows;
  // A constant changes no exact model with an intercept, and spares most of the shift.
  const double constant = fit_intercept && sum_of(k) < 0 ? 2 * max_abs(k) : 0;
  std::vector<double> roots;
  for (double weight : weights) roots.push_back(std::sqrt(weight));
  Matrix weighted(n, n);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) weighted(i, j) = roots[i] * (k(i, j) += constant) * roots[j];
  }
  const double unit = unit_scale(max_abs(weighted));
  scale(weighted, unit);
  const double bound = std::sqrt(sum_squares(weighted));  // no eigenvalue is larger in size

  const solver::Tridiagonal t = solver::tridiagonalise(team, weighted);
  const double negative = least_definite_shift(t, 1, bound);
  const double positive = least_definite_shift(t, -1, bound);
  const double shift =
      ((1 + kBeyondNegative) * negative + kShareOfLargest * std::max(negative, positive)) / unit;
  for (Index i = 0; i < n; ++i) k(i, i) += shift / weights[i];
  return shift;
}

Factor::Factor(Team& team, Matrix k, std::span<const char> large) : r_(std::move(k)) {
  const Index n = r_.rows;
  // If the kernel is zero on all rows, one centre stays, and has no effect.
  if (ordinary_size(r_, {}).second == 0) r_(0, 0) = 1;
  const auto [trace, largest] = ordinary_size(r_, large);
  const double length = std::sqrt(trace);

  // Scaled down to the length of all the ordinary centres, the large are still the first pivots.
  std::vector<double> scales(n, 1);
  for (Index i = 0; i < n; ++i) {
    if (!large[i]) continue;
    scales[i] = std::max(std::sqrt(r_(i, i)) / length, 1.0);
    scale(r_.columns(i, 1), 1 / scales[i]);
    scale(r_.row_range(i, 1), 1 / scales[i]);
  }
  const double least_pivot = std::sqrt(double(n) * kEpsilon * largest);
  const Index rank = pivoted_cholesky(team, r_, least_pivot, order_);
  clear_lower(r_.leading(rank));

  std::vector<double> peaks(rank);
  for (Index j = 0; j < n; ++j) {
    double* column = r_.column(j);
    for (Index i = 0; i < std::min(j + 1, rank); ++i) {
      column[i] *= scales[order_[j]];
      peaks[i] = std::max(peaks[i], std::abs(column[i]));
    }
  }
  for (double peak : peaks) damping_.push_back(std::min(kLoudestFeature * length / peak, 1.0));
}

Matrix Factor::triangle(Team& team) const {
  Matrix t = copy_of(team, r_.leading(rank()));
  for (Index i = 0; i < rank(); ++i) {
    if (damping_[i] < 1) scale(t.row_range(i, 1), 1 / damping_[i]);
  }
  return t;
}

Matrix Factor::features_of(Team& team, Indices centres) const {
  std::vector<Index> columns(order_.size());
  for (Index j = 0; j < std::ssize(order_); ++j) columns[order_[j]] = j;
  Matrix features(rank(), std::ssize(centres));
  team.for_blocks(features.cols, kColumnsPerTask, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      std::transform(damping_.begin(), damping_.end(), r_.column(columns[centres[j]]),
                     features.column(j), std::multiplies());
    }
  });
  return features;
}

}  // namespace fastelm::kernel
