// The primal route: (Hc'Hc + p I) B = Hc'Tc.
#include "fastelm/solver/penalties/routes.hpp"
#include "fastelm/solver/penalties/thresholds.hpp"

namespace fastelm::solver {

std::vector<Solution> solve_primal(const CentredSystem& system, std::span<const double> penalties,
                                   double floor) {
  Team& team = system.team;
  Matrix moments = system.scatter();
  for (Index j = 0; j < std::ssize(system.ridge.base); ++j) moments(j, j) += system.ridge.base[j];
  const auto inverses =
      Inverses::of_gram(team, copy_of(team, moments.leading(system.width)), penalties, floor);
  if (penalties.size() == 1 && !inverses.usable(0)) return std::vector<Solution>(1);
  return solve_from_inverses(
      system, inverses,
      inverses.reduce(team, copy_of(moments.columns(system.width, system.n_outputs))));
}

// Let g be a row as it was trained on, and h the same row without its dropout mask. With
// q(a, b) = a (Hc'Hc + p I)^-1 b' + 1 / W, where the last term is the intercept's and W is the
// total weight, the row's held-out output is h B - w q(h, g) (t - g B) / (1 - w q(g, g)).
std::vector<Solution> solve_from_inverses(const CentredSystem& system, const Inverses& inverses,
                                          ConstView reduced_targets) {
  Team& team = system.team;
  const bool masked = system.evidence.mask_rate > 0;
  const auto reduced = [&](Matrix columns) {
    return inverses.reduce(team, system.groups.averaged(std::move(columns)));
  };
  Matrix g, clean, own, cross;
  if (system.ridge.wants_held_out) {
    g = reduced(copy_of(team, system.trained().row_range(0, system.width)));
    own = inverses.forms(team, g, g);
  }
  if (system.ridge.wants_held_out && masked) {
    clean = copy_of(team, system.evidence.sample.columns.row_range(0, system.width));
    system.centre(clean);
    clean = reduced(std::move(clean));
    cross = inverses.forms(team, clean, g);
  }
  const Matrix t = system.held_out_targets();
  return system.solutions(inverses, [&](Index first, Index count) {
    Matrix reduced_weights = inverses.solve(reduced_targets, first, count), outputs;
    if (system.ridge.wants_held_out) {
      const Matrix fitted = product(team, reduced_weights, Op::T, g);
      outputs = masked ? product(team, reduced_weights, Op::T, clean) : copy_of(fitted);
      for (Index i = 0; i < g.cols; ++i) {
        const double weight = system.groups.weight(i) * system.groups.held_share(i);
        for (Index k = 0; k < count; ++k) {
          const double slack = 1 - weight * (own(first + k, i) + system.intercept_leverage());
          const double gain = weight *
                              ((masked ? cross : own)(first + k, i) + system.intercept_leverage()) /
                              std::max(slack, threshold::kLeastSlack);
          for (Index m = 0; m < system.n_outputs; ++m) {
            const Index row = k * system.n_outputs + m;
            outputs(row, i) -= gain * (t(m, i) - fitted(row, i));
          }
        }
      }
    }
    return SideBySide{inverses.expand(team, std::move(reduced_weights)), std::move(outputs)};
  });
}

}  // namespace fastelm::solver
