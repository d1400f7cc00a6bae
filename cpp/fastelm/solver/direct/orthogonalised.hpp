// The pseudo-inverse R^-1 Q' of a tall matrix of full rank, with A = QR from Gram matrices.
#pragma once

#include "fastelm/solver/direct/scaled_matrix.hpp"

namespace fastelm::solver {

// `columns` is A', with its largest element near 1. It becomes the pseudo-inverse of A, if no
// singular value is near rcond * sigma_max and probes show the result as accurate as an SVD's.
// Otherwise it is destroyed, and this returns false. Cost: about 3 rows cols^2, or 5.
bool invert_by_gram(Team& team, View columns, double rcond);

}  // namespace fastelm::solver
