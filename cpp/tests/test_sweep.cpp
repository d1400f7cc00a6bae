#include <optional>

#include "check.hpp"
#include "fastelm/runtime/errors.hpp"
#include "fastelm/solver/held/routes.hpp"
#include "fastelm/solver/path.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::test {
namespace {

using namespace solver;

// 150 rows in five folds, with the outputs of a refit at each size.
struct Example {
  Example(Team& team, Matrix matrix, std::vector<Index> all_sizes, double alpha = 0)
      : h(std::move(matrix)), sizes(std::move(all_sizes)) {
    for (Index i = 0; i < h.rows; ++i) fold_ids.push_back(i % 5);
    problem = {Hidden::borrowed(h), t, Folds::from_ids(fold_ids), alpha};
    Widths widths;
    for (Index size : sizes) widths.push_back({size, size});
    set_cutoffs(team, problem, widths);
    expected.emplace(widths, h.rows, t.cols);
    actual.emplace(widths, h.rows, t.cols);
    solve_by_refit(team, problem, expected->widths);
  }
  Path path(Team& team, Hidden hidden) const {
    return cv_path(team, std::move(hidden), {t, sizes, fold_ids, {&problem.alpha, 1}});
  }
  double error() const { return relative_error(actual->storage, expected->storage); }

  Matrix h, t = random_matrix(h.rows, 2);
  std::vector<Index> sizes, fold_ids;
  Problem problem;
  std::optional<Outputs> expected, actual;
};

TEST(woodbury_solves_independent_rows) {
  Example e(team, random_matrix(150, 400), {200, 400});
  const Report report = solve_by_woodbury(team, e.problem, every_row(150), e.actual->widths);
  CHECK(report.refused.empty() && report.interpolated == e.sizes && e.error() < 1e-10);
}

TEST(cholesky_solves_a_ridge_at_any_width) {
  Example e(team, random_matrix(150, 200), {10, 120, 200}, 0.5);
  CHECK(solve_by_cholesky(team, e.problem, e.actual->widths).refused.empty() && e.error() < 1e-10);
}

TEST(householder_solves_the_low_rank_that_the_others_refuse) {
  Example e(team, random_matrix(team, 150, 300, 40), {200, 300});
  const Widths& widths = e.actual->widths;
  for (const Report& report : {solve_by_woodbury(team, e.problem, every_row(150), widths),
                               solve_by_cholesky(team, e.problem, widths)}) {
    CHECK(report.refused.size() == 2 && report.steps.at(0).verdict == Verdict::kRefused);
    CHECK(max_abs(e.actual->storage) == 0);
  }
  CHECK(solve_by_householder(team, std::move(e.problem), widths).refused.empty());
  CHECK(e.error() < 1e-10);
}

TEST(the_path_equals_the_refits_and_leaves_a_borrowed_h_unchanged) {
  Example e(team, random_matrix(150, 260), {7, 110, 135, 260});
  Matrix before = copy_of(e.h);
  const Path path = e.path(team, Hidden::borrowed(e.h));
  CHECK(relative_error(e.h, before) == 0);
  for (Index s = 0; const Width& width : e.expected->widths) {
    CHECK(relative_error(transposed(path.outputs.columns(150 * s++, 150)), width.out) < 1e-10);
  }
  Team alone(1);
  CHECK(relative_error(e.path(alone, std::move(before)).outputs, path.outputs) == 0);
}

TEST(a_cancelled_team_stops_the_path) {
  const Example e(team, random_matrix(150, 20), {20});
  team.cancel();
  bool stopped = false;
  try {
    e.path(team, Hidden::borrowed(e.h));
  } catch (const Cancelled&) {
    stopped = true;
  }
  CHECK(stopped);
}

}  // namespace
}  // namespace fastelm::test
