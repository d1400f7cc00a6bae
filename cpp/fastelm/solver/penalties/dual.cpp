// The dual route.
//
// With A = (Hc Hc' + p I)^-1: B = Hc' A Tc, and row i's held-out error is (A Tc)_i / A_ii.
// For a group, its unit vector v takes the place of the i-th: the error is v'A Tc / v'A v.
// Centring makes u = sqrt(w) / |sqrt(w)| a null vector of Hc Hc'. It stands for the intercept, so
// its term u_i^2 / p must be taken out of A_ii. For a small p that subtraction would cancel, so
// lift * u u' is added to the matrix first, and the term becomes u_i^2 / (lift + p).
// If only a share s of a row's weight is held out, A_ii becomes s A_ii + (1 - s) / p.
#include <cmath>

#include "fastelm/solver/penalties/routes.hpp"

namespace fastelm::solver {

Outcome solve_dual(const CentredSystem& system, std::span<const double> penalties, double floor) {
  Team& team = system.team;
  const std::vector<double>& weights = system.evidence.sample.weights;
  const Index n = std::ssize(weights);
  const double lift = system.ridge.fit_intercept ? system.trace() / double(n) : 0;
  Matrix u(n, 1);
  for (Index i = 0; i < n; ++i) u(i, 0) = std::sqrt(weights[i] * system.intercept_leverage());
  Matrix kernel(n, n);
  for_upper_columns(team, kernel, [&](Index j, View column) {
    for (Index i = 0; i <= j; ++i) column(i, 0) = lift * u(j, 0) * u(i, 0);
  });
  system.for_slabs([&](Index, ConstView slab) { rank_update(team, 1, slab, Op::T, 1, kernel); });
  const auto inverses = Inverses::of_gram(team, std::move(kernel), penalties, floor);
  if (penalties.size() == 1 && !inverses.usable(0)) return {{}, {penalties[0]}};

  const Matrix targets = inverses.reduce(team, transposed(system.weighted_targets()));
  Matrix diagonal;
  if (system.ridge.wants_held_out) {
    const Matrix basis = system.groups.times_unit_vectors(inverses.reduced_identity(team));
    diagonal = inverses.forms(team, basis, basis);
  }
  const Matrix t = system.held_out_targets();
  const auto solve = [&](Index first, Index count) {
    SideBySide batch{inverses.expand(team, inverses.solve(targets, first, count)), {}};
    if (!system.ridge.wants_held_out) return batch;
    Matrix errors = transposed(batch.coefficients);
    for (Index i = 0; i < n; ++i) scale(errors.columns(i, 1), 1 / std::sqrt(weights[i]));
    batch.held_out = system.groups.averaged(std::move(errors));
    for (Index i = 0; i < n; ++i) {
      const double u_squared = system.groups.weight(i) * system.intercept_leverage();
      for (Index k = 0; k < count; ++k) {
        const double penalty = penalties[first + k], share = system.groups.held_share(i);
        double own = diagonal(first + k, i) - (lift > 0 ? u_squared / (lift + penalty) : 0);
        if (share < 1) own = share * own + (1 - share) / penalty;
        double* outputs = batch.held_out.column(i) + k * system.n_outputs;
        for (Index m = 0; m < system.n_outputs; ++m)
          outputs[m] = t(m, i) - (own > 0 ? outputs[m] / own : 0);
      }
    }
    return batch;
  };
  const auto weights_of = [&](Matrix coefficients) {
    Matrix result(system.width, coefficients.cols);
    system.for_slabs([&](Index first, ConstView slab) {
      multiply(team, 1, slab, Op::N, coefficients, Op::N, 0, result.row_range(first, slab.rows));
    });
    return result;
  };
  return system.outcome(inverses, penalties, {solve, weights_of}, bool(system.ridge.errors));
}

}  // namespace fastelm::solver
