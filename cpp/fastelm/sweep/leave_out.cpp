// H = QC is factored once (basis.hpp), and that basis serves every width and fold (descent.hpp).
// A ridge is L more training rows.
#include "fastelm/sweep/leave_out.hpp"

#include <cmath>

#include "fastelm/sweep/descent.hpp"
#include "fastelm/sweep/short_folds.hpp"

namespace fastelm::sweep {
namespace {

// `h` has its rows in consecutive folds, and is destroyed.
void solve_by_householder(Team& team, View h, ConstView t, const Folds& folds,
                          const Widths& widths) {
  Basis basis = reveal_basis(team, h, widths);
  if (basis.q.cols == 0) return;  // the outputs start as zeros
  if (basis.complete || !folds_are_tall(folds, basis.q.cols)) {
    descend(team, basis, t, folds, widths);
    return;
  }
  solve_on_short_folds(
      team, basis.q, t, folds, widths,
      [&](View q, ConstView short_t, const Folds& short_folds, const Widths& shorter) {
        basis.q = q;
        descend(team, basis, short_t, short_folds, shorter);
      });
}

void solve_in_fold_order(Team& team, const Problem& problem, const Widths& widths) {
  const Index rows = problem.h.rows, size = widths.back().size;
  const ConstView h = problem.h.columns(0, size);
  std::vector<Index> lengths;
  for (Index k = 0; k <= problem.folds.count(); ++k) lengths.push_back(problem.folds.size(k));
  const auto deliver = [&](const ScratchWidths& scratch) {
    const Indices held_out = Indices(problem.folds.rows).first(problem.folds.starts.back());
    team.parallel_for(std::ssize(widths), [&](Index s) {
      scatter_rows(scratch.widths[s].out, held_out, widths[s].out);
    });
  };

  if (problem.alpha > 0 ||
      10 * size < 9 * (rows - *std::max_element(lengths.begin(), lengths.end() - 1))) {
    if (const auto basis = cholesky_basis(team, h, problem.folds.rows, problem.alpha, widths)) {
      const ScratchWidths scratch(widths, rows);
      const Matrix t = take_rows(problem.t, problem.folds.rows);
      if (descend(team, *basis, t, Folds::consecutive(lengths), scratch.widths))
        return deliver(scratch);
    }
  }

  const Index ridge_rows = problem.alpha > 0 ? size : 0;
  lengths.back() += ridge_rows;
  const bool in_place = problem.spare && ridge_rows == 0;
  Matrix own = in_place ? Matrix() : Matrix(rows + ridge_rows, size);
  const View sorted = in_place ? View{problem.spare, rows, size, h.stride} : View(own);
  gather_rows(team, h, problem.folds.rows, sorted);
  fill(sorted.row_range(rows, ridge_rows), 0);
  add_to_diagonal(sorted.row_range(rows, ridge_rows), std::sqrt(problem.alpha));
  Matrix t = Matrix::zeros(sorted.rows, problem.t.cols);
  gather_rows(team, problem.t, problem.folds.rows, t);
  const ScratchWidths scratch(widths, sorted.rows);
  solve_by_householder(team, sorted, t, Folds::consecutive(lengths), scratch.widths);
  deliver(scratch);
}

}  // namespace

void solve_by_leaving_out(Team& team, const Problem& problem, const Widths& widths) {
  const Index size = widths.back().size;
  if (!folds_are_tall(problem.folds, size)) return solve_in_fold_order(team, problem, widths);
  solve_on_short_folds(team, problem.h.columns(0, size), problem.t, problem.folds, widths,
                       [&](View h, ConstView t, const Folds& folds, const Widths& shorter) {
                         solve_in_fold_order(team, {h, t, folds, problem.alpha, h.data}, shorter);
                       });
}

}  // namespace fastelm::sweep
