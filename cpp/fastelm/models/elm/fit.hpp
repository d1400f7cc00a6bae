// Output weights from evidence: the choice of penalty, expected dropout, and calibration.
#pragma once

#include "fastelm/models/calibration.hpp"
#include "fastelm/solver/penalties/ridge.hpp"

namespace fastelm::elm {

// The average over all dropout masks adds rate / (1 - rate) * sum_i w_i h_ij^2 to the penalty of
// neuron j. Sampled dropout is not a penalty: `Examples` applies its masks to the rows.
struct Penalty {
  // If missing, the one of least leave-one-out error. Each numeric target then has its own, so that
  // a noisy one does not blunt the others.
  std::optional<double> alpha;
  double expected_dropout = 0;
  std::vector<double> by_target = {};  // if given, an alpha for each; `alpha` is then their least
};

inline double odds(double rate) { return rate / (1 - rate); }

struct Task {
  bool classifies;
  bool fit_intercept;
  bool calibrates;
  bool wants_held_out = false;
};

struct Readout {
  solver::Solution solution;  // its `penalties` are alpha, without the share of dropout
  Link link;
  // How much the outputs magnify relative errors in H, against the spread of the targets.
  double amplification = 0;
};

// A readout per penalty for the first `width` neurons, from as few decompositions as can serve
// them. Returns nothing if the summary is a scatter matrix and a penalty is too small for that.
std::optional<std::vector<Readout>> solve_readouts(Team& team, const Evidence& evidence,
                                                   Index width, std::span<const Penalty> penalties,
                                                   const Task& task);

// The same, passing over the examples a second time if the triangular form is needed.
std::vector<Readout> solve_readouts(Team& team, const Examples& examples, Evidence& evidence,
                                    Index width, std::span<const Penalty> penalties,
                                    const Task& task);

// For when the rows are gone. If the penalty is too small for a summary in the scatter form, that
// is factored, and the result inherits its rounding errors.
Readout solve_evidence(Team& team, const Evidence& evidence, const Penalty& penalty,
                       const Task& task);

// Leave-one-out errors are taken on all distinct rows, or on a sample of this many.
inline constexpr Index kJudgedRows = 5000;

// How many rows a fit samples. Comparing leave-one-out errors takes more than calibrating does, and
// the dual route takes all the rows.
Index sample_capacity(const Examples& examples, bool compares_errors);

struct Fit {
  Readout readout;
  Evidence evidence;
};

Fit fit(Team& team, const Examples& examples, const Penalty& penalty, const Task& task);

struct FitShape {
  Index n_rows, n_features, n_neurons, n_outputs;
  bool allows_dual;  // whether a fit with no more rows than neurons can do without an L x L matrix
};

// About the most memory that `fit` holds at once, beyond X and the targets.
double fit_bytes(const FitShape& shape);

}  // namespace fastelm::elm
