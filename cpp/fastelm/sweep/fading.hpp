// A ridge on H = QC, in the coordinates of Q, for a run of widths whose singular values crowd the
// cutoff. Finding the dropped directions anew at each of them would cost far more.
//
// The ridge model leaves X'X = ridge^2 (CC' + ridge^2 I)^-1 of the span of Q unfitted. Rotating a
// step's neurons into the QR factor of [ridge I, I; C', 0] turns its right half from [X; 0] into
// [X_new; Y]. So the narrower model leaves Y'Y more: one direction for each neuron that it lacks.
// Cost: 6 rank^2 L.
#pragma once

#include "fastelm/sweep/basis.hpp"

namespace fastelm::sweep {

struct Fade {
  // What this width leaves unfitted beyond the next wider one: Y', or X' for the widest.
  Matrix directions;
  // sum f (1 - f), where the ridge passes the share f of each direction: half the number of
  // singular values within each factor e around it.
  double crowding = 0;
};

// One for each of the ascending `widths`.
std::vector<Fade> fade(Team& team, const Basis& basis, std::span<const Width> widths, double ridge);

}  // namespace fastelm::sweep
