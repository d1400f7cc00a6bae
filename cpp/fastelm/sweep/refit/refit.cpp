// The definition itself, for problems so small that sharing work would gain nothing.
#include "fastelm/linalg/solve.hpp"
#include "fastelm/sweep/routes.hpp"

namespace fastelm::sweep {

Report solve_by_refit(Team& team, const Problem& problem, WidthSpan widths) {
  Report report;
  const Folds& folds = problem.folds;
  const ConstView h = problem.h.columns(0, widths.back().size);
  team.parallel_for(folds.count(), [&](Index k) {
    std::vector<Index> training = folds.rows;
    training.erase(training.begin() + folds.starts[k], training.begin() + folds.starts[k + 1]);
    const Matrix h_train = take_rows(h, training), t_train = take_rows(problem.t, training);
    const Matrix h_test = take_rows(h, folds.of(k));
    for (const Width& width : widths) {
      const Index size = width.size;
      const double rcond = double(std::max(h_train.rows, width.neurons)) * kEpsilon;
      const Matrix beta = solve(team, h_train.columns(0, size), t_train, problem.alpha, rcond);
      scatter_rows(product(team, h_test.columns(0, size), Op::N, beta), folds.of(k), width.out);
    }
  });
  report.add("refit", Verdict::kSolved, "few rows and neurons", widths);
  return report;
}

}  // namespace fastelm::sweep
