// The definition itself, for problems so small that sharing work would gain nothing.
#include <cmath>

#include "fastelm/solver/held/routes.hpp"
#include "fastelm/solver/solve.hpp"

namespace fastelm::solver {
namespace {

// Subtracts from each column of `a` its least-squares multiple of `u`, and returns the multiples.
Matrix centre(Team& team, ConstView u, View a) {
  Matrix means = product(team, u, Op::T, a);
  if (const double weight = sum_squares(u)) scale(means, 1 / weight);
  multiply(team, -1, u, Op::N, means, Op::N, 1, a);
  return means;
}

}  // namespace

Report solve_by_refit(Team& team, const Problem& problem, WidthSpan widths) {
  Report report;
  const Folds& folds = problem.folds;
  const ConstView h = problem.h.columns(0, widths.back().size);
  team.parallel_for(folds.count(), [&](Index k) {
    std::vector<Index> training = folds.rows;
    training.erase(training.begin() + folds.starts[k], training.begin() + folds.starts[k + 1]);
    Matrix h_train = take_rows(h, training), t_train = take_rows(problem.t, training);
    Matrix h_test = take_rows(h, folds.of(k));
    // Without an intercept these have no columns, and centring does nothing.
    const Matrix u = copy_of(h_train.columns(0, problem.intercept));
    const Matrix u_test = copy_of(h_test.columns(0, problem.intercept));
    const Matrix h_means = centre(team, u, h_train), t_means = centre(team, u, t_train);
    multiply(team, -1, u_test, Op::N, h_means, Op::N, 1, h_test);
    fill(h_test.columns(0, u.cols), 0);
    for (const Width& width : widths) {
      const Index size = width.size;
      // Centring leaves errors of eps times the means. A column as long as those, and orthogonal to
      // the rest and to the targets, changes no fit but keeps the cutoff above such errors.
      copy(u, h_train.columns(0, u.cols));
      scale(h_train.columns(0, u.cols), std::sqrt(sum_squares(h_means.columns(0, size))));
      const double rcond = double(std::max(h_train.rows, width.neurons)) * kEpsilon;
      const Matrix beta = solve(team, h_train.columns(0, size), t_train, problem.alpha, rcond);
      Matrix outputs = product(team, h_test.columns(0, size), Op::N, beta);
      multiply(team, 1, u_test, Op::N, t_means, Op::N, 1, outputs);
      scatter_rows(outputs, folds.of(k), width.out);
    }
  });
  report.add("refit", Verdict::kSolved, "few rows and neurons", widths);
  return report;
}

}  // namespace fastelm::solver
