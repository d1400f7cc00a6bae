#include "fastelm/solver/streamed/filter.hpp"

#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/prefixes.hpp"

namespace fastelm::solver {

void sharpen(const std::function<Matrix(Matrix)>& times_e, Polynomial polynomial, int done,
             View columns) {
  const auto [a, b] = polynomial;
  for (int power = done; power < a; ++power) add_scaled(-1, times_e(copy_of(columns)), columns);
  Matrix term = copy_of(columns);
  for (int power = 1; power < b; ++power) {
    term = times_e(std::move(term));
    scale(term, double(a + power - 1) / power);
    add_scaled(1, term, columns);
  }
}

// Each choice leaves an error of 1e-7 at most.
//
// A direction that the training rows lack may be strong in the held-out rows, and f^a must make up
// for that. Whitened sums are refused unless that strength is under 5e6 ridges, which a = 4 covers
// for singular values 100 times under the cutoff. Other forms have no such bound.
Polynomial shortest_polynomial(double damped, bool is_whitened) {
  if (damped < 1e-7) return kPlainRidge;
  if (damped < 3e-4) return {1, 2};
  if (damped < 1e-2) return {1, 4};
  return is_whitened ? Polynomial{4, 2} : Polynomial{8, 4};
}

// For a probe p, |r R^-T p|^2 estimates the sum of e, and |r^2 (R'R)^-1 p|^2 that of e^2. Their
// difference, the sum of e f, counts the singular values near the ridge.
Filter::Filter(const Training& training, double ridge, Indices widths)
    : training_(training), ridge_(ridge), widths_(widths) {
  constexpr Index kProbes = 4;
  Matrix half = probes(widths.back(), kProbes);
  // A neuron that is zero on all the training rows gets a weight of exactly zero, with no filter.
  for (Index j = 0; j < half.rows && training.is_gram() && !training.is_whitened(); ++j) {
    if (training.lengths()[j] == 0) fill(half.row_range(j, 1), 0);
  }
  training.solve(Op::T, widths.last(1), half);
  scale(half, ridge);
  std::vector<double> damped;
  for (Index width : widths) {
    damped.push_back(sum_squares(half.row_range(0, width)) / kProbes);
    polynomials_.push_back(shortest_polynomial(damped.back(), training.is_whitened()));
  }
  const Index n_widths = std::ssize(widths);
  const Index n_sparse = std::ranges::lower_bound(damped, tolerance::kCrowd) - damped.begin();
  if (!training.is_whitened() || n_sparse == n_widths) return;
  Matrix whole = for_each_width(half, widths.subspan(n_sparse));
  training.solve(Op::N, widths.subspan(n_sparse), whole);
  scale(whole, ridge);
  for (Index s = n_sparse; s < n_widths; ++s) {
    const double twice = sum_squares(whole.columns((s - n_sparse) * kProbes, kProbes)) / kProbes;
    if (damped[s] - twice > tolerance::kCrowd) polynomials_[s] = kPlainRidge;
  }
}

void Filter::apply(Indices some, ConstView projected, View weights) const {
  const Index count = std::ssize(some);
  const auto polynomial = [&](Index s) {
    return polynomials_[std::ranges::lower_bound(widths_, some[s]) - widths_.begin()];
  };
  for (Index first = 0, end = 0; first < count; first = end) {
    while (end < count && polynomial(end) == polynomial(first)) ++end;
    if (polynomial(first) == kPlainRidge) continue;
    const Index run = weights.cols / count;
    apply(polynomial(first), some.subspan(first, end - first), projected,
          weights.block(0, first * run, some[end - 1], (end - first) * run));
  }
}

// A ridge solution can be huge along the directions of noise, and taking that part away from it
// would leave its rounding in all the others. So the first steps take it from R times the weights,
// where it is small. The last work on the weights, and remove the rounding that R^-1 has magnified.
void Filter::apply(Polynomial polynomial, Indices widths, ConstView projected, View weights) const {
  const auto times_e = [&](Matrix columns) {
    for (Op op : {Op::T, Op::N}) {
      training_.solve(op, widths, columns);
      scale(columns, ridge_);
    }
    return columns;
  };
  const int a = polynomial.a;
  Matrix image = a > 1 ? for_each_width(projected, widths) : Matrix();
  for (int power = 1; power < a / 2; ++power) {
    scale(weights, ridge_);
    training_.solve(Op::T, widths, weights);
    add_scaled(-ridge_, weights, image);
    copy(image, weights);
    training_.solve(Op::N, widths, weights);
  }
  sharpen(times_e, polynomial, std::max(a / 2, 1), weights);
}

}  // namespace fastelm::solver
