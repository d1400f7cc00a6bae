// The directions that the pseudo-inverse of a triangle drops.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm::solver {

// Well-conditioned columns that span the right singular vectors of R whose singular values are at
// most rcond * sigma_max. R is zero below its diagonal, and its largest element is near 1.
Matrix dropped_directions(Team& team, ConstView r, double rcond);

}  // namespace fastelm::solver
