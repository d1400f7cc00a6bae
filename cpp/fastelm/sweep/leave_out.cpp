// H = QC is factored once (basis.hpp). At each width, from the widest down, the directions of Q
// that the model no longer has join each fold's factor (fold_factor.hpp), as do, for this width
// alone, those that the pseudo-inverse drops (spectrum.hpp). A ridge is L more training rows.
//
// Cost, with K equal folds and rank r: the basis, and 2 N^2 r / K. A width at which some fold's
// training rows are rank-deficient adds up to a few N r^2.
#include "fastelm/sweep/leave_out.hpp"

#include <cmath>

#include "fastelm/sweep/fold_factor.hpp"
#include "fastelm/sweep/probes.hpp"
#include "fastelm/sweep/short_folds.hpp"

namespace fastelm::sweep {
namespace {

// A pivot of S is how much of a direction the training rows see. Above this, holding the fold out
// cannot take a singular value from clearly above the cutoff to clearly below it.
constexpr double kSafePivot = 0.05;
// What a basis from Cholesky may cost in accuracy, against the largest output.
constexpr double kMostError = 3e-8;

// Whether a basis from Cholesky serves at the widest width, where its errors are magnified most.
// They are measured on the fold that is nearest to singular.
bool is_accurate(Team& team, const Basis& basis, ConstView t, ConstView coordinates,
                 const Folds& folds, const std::vector<FoldFactor>& factors, double cutoff) {
  if (std::ranges::any_of(factors, &FoldFactor::suspects)) return false;
  std::vector<double> norms(factors.size());
  team.parallel_for(folds.count(), [&](Index k) { norms[k] = factors[k].inverse_norm(team); });
  const Index worst = std::ranges::max_element(norms) - norms.begin();
  if (!clears(probed_norm(probe_inverse(team, basis.skeleton)) * norms[worst], cutoff)) return false;
  const Matrix outputs = copy_of(t);
  factors[worst].solve(team, outputs);
  add_scaled(-1, t, outputs);  // zero outside the fold
  return factors[worst].error_from_loss(team, basis, coordinates) <= kMostError * max_abs(outputs);
}

// The rows are in consecutive folds. False if the basis is not orthogonal enough for them.
bool descend(Team& team, const Basis& basis, ConstView t, const Folds& folds,
             const Widths& widths) {
  const Matrix coordinates = product(team, basis.q, Op::T, t), residual = copy_of(t);
  multiply(team, -1, basis.q, Op::N, coordinates, Op::N, 1, residual);
  Spectrum spectrum(team, basis);
  const bool exact = basis.loss == 0;
  const double least_pivot = exact ? kSafePivot : 30 * std::sqrt(basis.loss);
  std::vector<FoldFactor> factors(folds.count()), truncated(folds.count());
  team.parallel_for(folds.count(), [&](Index k) {
    factors[k] = FoldFactor(team, basis, residual, folds.starts[k], folds.size(k), least_pivot);
  });
  if (!exact && !is_accurate(team, basis, t, coordinates, folds, factors, widths.back().cutoff)) {
    return false;
  }

  // Training rows of full rank keep it as the model narrows and the cutoff falls.
  std::vector<char> full_rank(folds.count(), false), solved(folds.count());
  Index rank = basis.q.cols;
  for (auto width = widths.rbegin(); width != widths.rend(); ++width) {
    const Index lost = rank - basis.rank_at(width->size);
    rank -= lost;
    const ConstView q = basis.q.columns(0, rank), fitted = coordinates.row_range(0, rank);
    spectrum.move_to(*width);
    const Matrix directions = spectrum.dropped(), dropped = product(team, q, Op::N, directions);
    const Matrix dropped_coordinates = product(team, directions, Op::T, fitted);
    const bool skeleton_clears = clears(spectrum.skeleton_inverse_norm(), width->cutoff);
    const auto current = [&](Index k) -> FoldFactor& {
      return dropped.cols > 0 ? truncated[k] : factors[k];
    };

    team.parallel_for(folds.count(), [&](Index k) {
      factors[k].add(team, basis.q.columns(rank, lost), coordinates.row_range(rank, lost));
      if (dropped.cols > 0) {
        truncated[k] = factors[k].clone();
        truncated[k].add(team, dropped, dropped_coordinates);
      }
      if (skeleton_clears && !full_rank[k] && factors[k].suspects() > 0) {
        const double norm = factors[k].training_inverse_norm(team, q, basis.skeleton.leading(rank));
        full_rank[k] = norm * width->cutoff < 1;
      }
      solved[k] = full_rank[k] || current(k).suspects() == 0;
      if (solved[k]) current(k).solve(team, width->out);
    });
    if (std::ranges::count(solved, false) > 0) {
      spectrum.prepare();
      team.parallel_for(folds.count(), [&](Index k) {
        if (!solved[k])
          current(k).solve_least_norm(team, q, fitted, spectrum, width->cutoff, width->out);
      });
    }
    const View held_out = width->out.row_range(0, folds.starts.back());
    scale(held_out, -1);
    add_scaled(1, t.row_range(0, held_out.rows), held_out);
  }
  return true;
}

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
  const Matrix own = in_place ? Matrix() : Matrix(rows + ridge_rows, size);
  const View sorted = in_place ? View{problem.spare, rows, size, h.stride} : View(own);
  gather_rows(team, h, problem.folds.rows, sorted);
  fill(sorted.row_range(rows, ridge_rows), 0);
  add_to_diagonal(sorted.row_range(rows, ridge_rows), std::sqrt(problem.alpha));
  const Matrix t = Matrix::zeros(sorted.rows, problem.t.cols);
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
