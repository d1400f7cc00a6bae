// Under a ridge that dwarfs H the outputs are tiny. The other routes compute them as the targets
// less the held-out errors, and would lose them to cancellation. But here beta = H'T / alpha, to a
// relative error of sigma_max^2 / alpha, and each neuron adds its own term to the outputs.
// With an intercept, H and T are measured from their means on the training rows.
#include "fastelm/solver/held/routes.hpp"

namespace fastelm::solver {

Report solve_to_first_order(Team& team, const Problem& problem, WidthSpan widths) {
  Report report;
  const Folds& folds = problem.folds;
  const ConstView h = problem.h.columns(0, widths.back().size);
  const Matrix moment = product(team, h, Op::T, problem.t);
  const Matrix sums = product(team, h.columns(0, problem.intercept), Op::T, h);
  team.parallel_for(folds.count(), [&](Index k) {
    Matrix h_test = take_rows(h, folds.of(k));
    Matrix beta = copy_of(moment), outputs = Matrix::zeros(h_test.rows, moment.cols);
    multiply(team, -1, h_test, Op::T, take_rows(problem.t, folds.of(k)), Op::N, 1, beta);
    if (problem.intercept) {
      // With u the intercept's column, the means are u'H / u'u and u'T / u'u.
      const Matrix u_test = copy_of(h_test.columns(0, 1));
      Matrix h_means = copy_of(sums), t_sums = copy_of(beta.row_range(0, 1));
      multiply(team, -1, u_test, Op::T, h_test, Op::N, 1, h_means);
      const double per_weight = h_means(0, 0) > 0 ? 1 / h_means(0, 0) : 0;
      scale(h_means, per_weight);
      multiply(team, -1, h_means, Op::T, t_sums, Op::N, 1, beta);
      multiply(team, -1, u_test, Op::N, h_means, Op::N, 1, h_test);
      multiply(team, per_weight, u_test, Op::N, t_sums, Op::N, 1, outputs);
    }
    Index done = problem.intercept;
    for (const Width& width : widths) {
      const Index count = width.size - done;
      multiply(team, 1 / problem.alpha, h_test.columns(done, count), Op::N,
               beta.row_range(done, count), Op::N, 1, outputs);
      scatter_rows(outputs, folds.of(k), width.out);
      done = width.size;
    }
  });
  report.add("first_order", Verdict::kSolved, "the ridge dwarfs H", widths);
  return report;
}

}  // namespace fastelm::solver
