// From the widest model down, the directions of Q that the model no longer has join each fold's
// factor (fold_factor.hpp). So do those that the pseudo-inverse drops, for one width (spectrum.hpp)
// or for a run of them (fading.hpp).
//
// Cost, with K equal folds and rank r: 3 N^2 r / K. A width at which some fold's training rows are
// rank-deficient adds up to a few N r^2.
#pragma once

#include "fastelm/sweep/basis.hpp"

namespace fastelm::sweep {

// The rows are in consecutive folds. False if the basis is not orthogonal enough for them.
bool descend(Team& team, const Basis& basis, ConstView t, const Folds& folds, const Widths& widths);

}  // namespace fastelm::sweep
