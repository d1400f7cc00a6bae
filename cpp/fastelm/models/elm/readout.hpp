// Output weights from evidence: the choice of penalty, expected dropout, and calibration.
#pragma once

#include "fastelm/models/calibration.hpp"
#include "fastelm/models/elm/penalty.hpp"
#include "fastelm/solver/penalties/ridge.hpp"

namespace fastelm::elm {

using solver::Trace;

struct Task {
  bool classifies;
  bool fit_intercept;
  bool calibrates;
  bool wants_held_out = false;
  bool multilabel = false;  // if it classifies: each label is 1 or -1, whatever the others are
};

struct Readout {
  solver::Solution solution;  // its `penalties` are alpha, without the share of dropout
  Link link;
  // How much the outputs magnify relative errors in H, against the spread of the targets.
  double amplification = 0;
};

// The weighted standard deviation of each target over the sample; 1 for classes and for constants.
std::vector<double> target_spreads(const Evidence& evidence, const Task& task);

// A relative error e in each entry of H moves output m by about e sqrt(sum_j h_j^2 B_jm^2). This is
// the largest such factor, as a root mean square over the rows and in units of the target's spread.
double amplification(ConstView weights, std::span<const double> squares, double total_weight,
                     std::span<const double> spreads);

// A readout per penalty for the first `width` neurons, from as few decompositions as can serve
// them. Returns nothing if the summary is a scatter matrix and a penalty is too small for that.
std::optional<std::vector<Readout>> solve_readouts(Team& team, const Evidence& evidence,
                                                   Index width, std::span<const Penalty> penalties,
                                                   const Task& task, Trace* trace = nullptr);

}  // namespace fastelm::elm
