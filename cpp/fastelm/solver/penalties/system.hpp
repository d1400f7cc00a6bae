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
  Matrix weights;   // width x (penalties * M)
  Matrix held_out;  // (penalties * M) x sample size, if wanted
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

  // Scales and centres columns [h; t], or h alone.
  void centre(View columns) const;
  // The sample's centred columns [h; t] as they were trained on, without and with sqrt(w).
  ConstView trained() const { return trained_; }
  Matrix weighted_columns() const;
  // The centred targets of what is held out with each member of the sample.
  Matrix held_out_targets() const;

  Matrix scatter() const;   // [Hc'Hc  Hc'Tc]
  Matrix triangle() const;  // [R  Q'Tc], from a triangular summary or a complete sample

  // A solution for each penalty, from `solve(first, count)`. It is left empty if the penalty is not
  // usable. If the ridge asks for the least error, the first is the best, and the others are empty.
  std::vector<Solution> solutions(const Inverses& inverses,
                                  const std::function<SideBySide(Index, Index)>& solve) const;
  void keep_better(Solution solution, double penalty, Solution& best,
                   std::vector<double>& least) const;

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
  Matrix narrowed(ConstView a) const;
  Matrix stored_moments() const;
  Solution in_original_units(const SideBySide& batch, Index k) const;

  Matrix trained_, mean_;
  double weight_ = 0, total_squares_ = 0, trace_ = 0;
};

}  // namespace fastelm::solver
