// The primal route: (Hc'Hc + p I) B = Hc'Tc.
#include "fastelm/solver/penalties/routes.hpp"
#include "fastelm/solver/penalties/thresholds.hpp"

namespace fastelm::solver {
namespace {

// Let g be a row as it was trained on, and h the same row without its dropout mask. With
// q(a, b) = a (Hc'Hc + p I)^-1 b' + 1 / W, where the last term is the intercept's and W is the
// total weight, the row's held-out output is h B - w q(h, g) (t - g B) / (1 - w q(g, g)).
class HeldOutOutputs {
 public:
  HeldOutOutputs(const CentredSystem& system, const Inverses& inverses)
      : system_(system), t_(system.held_out_targets()) {
    Team& team = system.team;
    const auto reduced_members = [&](bool masked) {
      return inverses.reduce(team, system.groups.averaged(system.members(masked)));
    };
    g_ = reduced_members(true);
    own_ = inverses.forms(team, g_, g_);
    if (system.evidence.mask_rate == 0) return;
    h_ = reduced_members(false);
    cross_ = inverses.forms(team, h_, g_);
  }

  // From the weights, in the basis of the inverses, of `count` penalties from `first` on.
  Matrix of(ConstView weights, Index first, Index count) const {
    const bool masked = system_.evidence.mask_rate > 0;
    const double intercept = system_.intercept_leverage();
    const Matrix fitted = product(system_.team, weights, Op::T, g_);
    Matrix outputs = masked ? product(system_.team, weights, Op::T, h_) : copy_of(fitted);
    for (Index i = 0; i < g_.cols; ++i) {
      const double weight = system_.groups.weight(i) * system_.groups.held_share(i);
      for (Index k = 0; k < count; ++k) {
        const double slack = 1 - weight * (own_(first + k, i) + intercept);
        const double gain = weight * ((masked ? cross_ : own_)(first + k, i) + intercept) /
                            std::max(slack, threshold::kLeastSlack);
        for (Index m = 0; m < t_.rows; ++m) {
          const Index row = k * t_.rows + m;
          outputs(row, i) -= gain * (t_(m, i) - fitted(row, i));
        }
      }
    }
    return outputs;
  }

 private:
  const CentredSystem& system_;
  Matrix t_, g_, h_, own_, cross_;
};

}  // namespace

Outcome solve_from_inverses(const CentredSystem& system, const Inverses& inverses,
                            ConstView reduced_targets, std::span<const double> penalties,
                            bool chooses) {
  std::optional<HeldOutOutputs> held_out;
  if (system.ridge.wants_held_out) held_out.emplace(system, inverses);
  const auto solve = [&](Index first, Index count) {
    SideBySide batch{inverses.solve(reduced_targets, first, count), {}};
    if (held_out) batch.held_out = held_out->of(batch.coefficients, first, count);
    return batch;
  };
  const auto weights_of = [&](Matrix y) { return inverses.expand(system.team, std::move(y)); };
  return system.outcome(inverses, penalties, {solve, weights_of}, chooses);
}

Outcome solve_primal(const CentredSystem& system, std::span<const double> penalties, double floor) {
  Team& team = system.team;
  Matrix moments = system.scatter();
  Matrix cross = copy_of(team, moments.columns(system.width, system.n_outputs));
  moments.cols = system.width;
  for (Index j = 0; j < std::ssize(system.ridge.base); ++j) moments(j, j) += system.ridge.base[j];
  const auto inverses = Inverses::of_gram(team, std::move(moments), penalties, floor);
  if (penalties.size() == 1 && !inverses.usable(0)) return {{}, {penalties[0]}};
  return solve_from_inverses(system, inverses, inverses.reduce(team, std::move(cross)), penalties,
                             bool(system.ridge.errors));
}

}  // namespace fastelm::solver
