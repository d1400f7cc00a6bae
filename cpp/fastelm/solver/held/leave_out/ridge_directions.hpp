// A ridge in place of the cutoff, for a run of widths that have many singular values near it.
// Finding the directions under the cutoff anew at each of those widths would cost far more.
//
// With H = QC, and in the coordinates of Q, the ridge model leaves the part
// X'X = ridge^2 (CC' + ridge^2 I)^-1 of the targets unfitted. X is the right half of the triangular
// factor of [ridge I, I; C', 0]. Rotating further neurons into that factor turns [X; 0] into
// [X_new; Y]. So the narrower model leaves Y'Y more unfitted than the wider one: one direction for
// each neuron that it lacks. Cost: 6 rank^2 L.
#pragma once

#include "fastelm/solver/held/leave_out/basis.hpp"

namespace fastelm::solver {

struct RidgeDirections {
  // What this width leaves unfitted beyond the next wider one: Y', or X' for the widest.
  Matrix unfitted;
  // The sum of f (1 - f), where the ridge fits the share f of each direction. That is half the
  // number of singular values within each factor e = 2.718 around the ridge.
  double crowding = 0;
};

// One for each of the `widths`.
std::vector<RidgeDirections> ridge_directions(Team& team, const Basis& basis, WidthSpan widths,
                                              double ridge);

}  // namespace fastelm::solver
