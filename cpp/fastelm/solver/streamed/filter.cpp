#include "fastelm/solver/streamed/filter.hpp"

#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/prefixes.hpp"
#include "fastelm/solver/streamed/thresholds.hpp"

namespace fastelm::solver::streamed {
namespace {

constexpr Index kProbes = 4;

struct Step {
  int a, b;
  bool operator==(const Step&) const = default;
};
constexpr Step kPlainRidge{1, 1}, kSharpest{8, 4};

// `damped` is the sum of e over all directions. Each choice leaves an error of 1e-8 at most.
Step step_for(double damped) {
  if (damped < 1e-8) return kPlainRidge;
  if (damped < 1e-4) return {1, 2};
  return damped < 1e-2 ? Step{1, 4} : kSharpest;
}

void apply(const Training& training, double ridge, Step step, Indices widths, View weights) {
  const auto times_e = [&](ConstView columns) {
    Matrix result = copy_of(columns);
    for (Op op : {Op::T, Op::N}) {
      training.solve(op, widths, result);
      scale(result, ridge);
    }
    return result;
  };
  for (int power = 1; power < step.a; ++power) add_scaled(-1, times_e(weights), weights);
  Matrix term = copy_of(weights);
  for (int power = 1; power < step.b; ++power) {
    term = times_e(term);
    scale(term, double(step.a + power - 1) / power);
    add_scaled(1, term, weights);
  }
}

}  // namespace

void sharpen(const Training& training, double ridge, bool spares_crowds, Indices widths,
             View weights) {
  // For a probe p, |r R^-T p|^2 estimates the sum of e, and |r^2 (R'R)^-1 p|^2 that of e^2. Their
  // difference, the sum of e f, counts the singular values near the ridge.
  Matrix half = probes(widths.back(), kProbes);
  training.solve(Op::T, widths.last(1), half);
  scale(half, ridge);
  std::vector<double> damped;
  std::vector<Step> steps;
  for (Index width : widths) {
    damped.push_back(sum_squares(half.row_range(0, width)) / kProbes);
    steps.push_back(step_for(damped.back()));
  }
  const Index n_widths = std::ssize(widths), run = weights.cols / n_widths;
  const Index n_sparse = std::ranges::lower_bound(damped, kCrowd) - damped.begin();
  if (spares_crowds && n_sparse < n_widths) {
    Matrix whole = for_each_width(half, widths.subspan(n_sparse));
    training.solve(Op::N, widths.subspan(n_sparse), whole);
    scale(whole, ridge);
    for (Index s = n_sparse; s < n_widths; ++s) {
      const double twice = sum_squares(whole.columns((s - n_sparse) * kProbes, kProbes)) / kProbes;
      if (damped[s] - twice > kCrowd) steps[s] = kPlainRidge;
    }
  }
  for (Index first = 0, end = 0; first < n_widths; first = end) {
    while (end < n_widths && steps[end] == steps[first]) ++end;
    apply(training, ridge, steps[first], widths.subspan(first, end - first),
          weights.block(0, first * run, widths[end - 1], (end - first) * run));
  }
}

}  // namespace fastelm::solver::streamed
