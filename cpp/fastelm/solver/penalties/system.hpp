// The least-squares system [Hc Tc] of one width, in each form that a route needs, and the way from
// a route's results back to the caller's units. Its neurons are multiplied by `column_scale`, and
// its columns are centred if there is an intercept.
#pragma once

#include "fastelm/solver/penalties/held_out.hpp"
#include "fastelm/solver/penalties/inverses.hpp"
#include "fastelm/solver/penalties/ridge.hpp"

namespace fastelm::solver {

// The results of some consecutive penalties.
struct SideBySide {
  Matrix coefficients;  // (penalties * M) columns, from which the route can make the weights
  Matrix held_out;      // (penalties * M) x sample size, if wanted
};

// What a route makes of some penalties.
struct Outcome {
  std::vector<Solution> solutions;  // of the penalties that are not refused, or the best of those
  std::vector<double> refused;
};

class CentredSystem {
 public:
  CentredSystem(Team& workers, const Evidence& rows, const Ridge& request);

  // The trace of Hc'Hc, by which penalties are measured.
  double trace() const { return trace_; }
  double automatic_penalty(Index k) const;
  // The squares of the weighted H before centring, and the part of them that centring removes.
  double total_squares() const { return total_squares_; }
  double removed_squares() const;
  // The intercept's share of the leverage of a row of weight 1.
  double intercept_leverage() const { return ridge.fit_intercept ? 1 / weight_ : 0; }

  // The centred h of each member of the sample, as it was trained on or without its mask.
  Matrix members(bool masked) const;
  // Calls visit(first neuron, slab) for slabs of consecutive rows of the sample's Hc'. Not for rows
  // with masks.
  void for_slabs(const std::function<void(Index, ConstView)>& visit) const;
  Matrix weighted_columns() const;  // [Hc Tc]' of the sample
  Matrix weighted_targets() const;  // its last rows
  // The centred targets of what is held out with each member of the sample.
  Matrix held_out_targets() const;

  Matrix scatter() const;   // [Hc'Hc  Hc'Tc], with nothing written below the diagonal
  Matrix triangle() const;  // [R  Q'Tc], from a triangular summary or a complete sample

  // How a route solves for `count` penalties from `first` on, and turns coefficients into weights.
  struct Steps {
    std::function<SideBySide(Index first, Index count)> solve;
    std::function<Matrix(Matrix)> weights_of;
  };
  // If it `chooses`, only the best penalty gets weights.
  Outcome outcome(const Inverses& inverses, std::span<const double> penalties, const Steps& steps,
                  bool chooses) const {
    return chooses ? solve_best(inverses, penalties, steps)
                   : solve_each(inverses, penalties, steps);
  }

  Team& team;
  const Evidence& evidence;
  const Ridge& ridge;
  const Index width, n_outputs;
  const HeldOutGroups groups;

 private:
  double factor(Index neuron) const {
    return ridge.column_scale.empty() ? 1 : ridge.column_scale[neuron];
  }
  void scale_neurons(View columns) const;
  void load(Index member, Index first_neuron, bool masked, View out) const;
  void weigh(Index member, View column) const;
  Matrix stored_scatter() const;
  Matrix stored_triangle() const;
  Outcome solve_each(const Inverses&, std::span<const double> penalties, const Steps&) const;
  Outcome solve_best(const Inverses&, std::span<const double> penalties, const Steps&) const;
  Matrix held_out_of(const SideBySide& batch, Index k) const;
  void set_weights(ConstView weights, Solution& solution) const;

  Matrix mean_, targets_;  // the sample's targets are centred
  double weight_ = 0, total_squares_ = 0, trace_ = 0;
};

}  // namespace fastelm::solver
