// The least-norm minimiser of |H beta - T|^2 + alpha |beta|^2.
#pragma once

#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

// Singular values of H up to rcond * sigma_max count as zero. H (N x L) and T (N x M) must be
// finite; the result is L x M.
Matrix solve(Team& team, ConstView h, ConstView t, double alpha, double rcond,
             Trace* trace = nullptr);

// About the most bytes that it holds beside H and T.
double solve_bytes(Index rows, Index cols);

// |R|_F |R^-1|_F, which is never below the condition number of the triangular R. Infinite if R is
// singular. Cost: order^3 / 3.
double condition_bound(Team& team, ConstView r);

}  // namespace fastelm::solver
