#include "fastelm/solver/direct/norms.hpp"

#include <cmath>

#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/direct/thresholds.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// Of a positive semidefinite tridiagonal matrix T, by bisection: x lies above every eigenvalue
// exactly if x I - T has positive pivots. `beside[j]` couples j to j - 1.
double largest_of_tridiagonal(std::span<const double> diagonal, std::span<const double> beside) {
  double low = std::ranges::max(diagonal), high = low + 2 * std::ranges::max(beside);
  while (high - low > kEpsilon * high) {
    const double middle = (low + high) / 2;
    if (middle <= low || middle >= high) break;
    double pivot = 1;
    for (std::size_t j = 0; j < diagonal.size() && pivot > 0; ++j) {
      pivot = middle - diagonal[j] - beside[j] / pivot * beside[j];
    }
    (pivot > 0 ? high : low) = middle;
  }
  return low;
}

}  // namespace

double largest_eigenvalue(Team& team, Index order, const std::function<void(View)>& multiply,
                          double accuracy) {
  Matrix basis(order, std::min(order, tolerance::kMostLanczosSteps)), next = probes(order, 1);
  std::vector<double> diagonal, beside;
  double estimate = 0, length = std::sqrt(sum_squares(next));
  for (Index step = 0; step < basis.cols && length > 0; ++step) {
    team.checkpoint();
    scale(next, 1 / length);
    copy(next, basis.columns(step, 1));
    beside.push_back(step > 0 ? length : 0);
    multiply(next);
    diagonal.push_back(product(team, basis.columns(step, 1), Op::T, next)(0, 0));
    // In a flat spectrum only rounding is left. Two passes would then let the basis lose its
    // orthogonality, and the estimate grow without bound.
    for (int pass = 0; pass < 3; ++pass) project_out(team, basis.columns(0, step + 1), next);
    length = std::sqrt(sum_squares(next));
    if (!std::isfinite(length)) return std::numeric_limits<double>::infinity();
    const double before = std::exchange(estimate, largest_of_tridiagonal(diagonal, beside));
    const bool settled =
        step >= tolerance::kLeastLanczosSteps && estimate <= before * (1 + accuracy);
    if (settled || length <= kEpsilon * estimate) break;
  }
  return estimate;
}

double triangle_norm(Team& team, ConstView r, double accuracy) {
  const auto multiply = [&](View x) {
    for (Op op : {Op::N, Op::T}) multiply_triangular(team, Side::Left, r, op, x);
  };
  return std::sqrt(largest_eigenvalue(team, r.rows, multiply, accuracy));
}

double condition_estimate(Team& team, ConstView r) {
  const auto divide = [&](View x) { solve_cholesky(team, r, x); };
  return triangle_norm(team, r, tolerance::kRoughNorm) *
         std::sqrt(largest_eigenvalue(team, r.rows, divide, tolerance::kRoughNorm));
}

bool clears_cutoff(double kappa, double rcond) {
  return kappa * rcond * tolerance::kCutoffMargin < 1;
}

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

}  // namespace fastelm::solver
