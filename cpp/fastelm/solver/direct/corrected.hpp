// Least squares from the smaller of H'H and HH', corrected against H until it is as good as QR's.
#pragma once

#include "fastelm/evidence/gram.hpp"
#include "fastelm/solver/direct/scaled_matrix.hpp"

namespace fastelm::solver {

// The output weights for each penalty. They are empty where the corrections do not converge, or a
// singular value may be under rcond * sigma_max; and all are, if the squares of H are out of range
// or not finite. Each target must be at most about 1. Cost: N L min(N, L), and 4 N L M a
// correction.
std::vector<Matrix> solve_corrected(Team& team, const ScaledMatrix& h, const ScaledMatrix& t,
                                    std::span<const double> alphas, double rcond,
                                    Precision precision);

}  // namespace fastelm::solver
