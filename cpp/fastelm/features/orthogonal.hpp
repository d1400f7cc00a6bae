// Orthogonal random weights, from normal draws.
#pragma once

#include "fastelm/linalg/matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

// Gram-Schmidt on the columns of W (d x L) in place, begun afresh after every d of them, since no
// more can be orthonormal. A column depends on the earlier ones alone, to the last bit, so a
// narrower layer stays a prefix of a wider one. Cost: 4 d L min(d, L).
void orthonormalise_runs(Team& team, View w);

}  // namespace fastelm
