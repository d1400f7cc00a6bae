// Least squares with nothing held out, and the pseudo-inverse.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

// Hears about how many more bytes a route is going to take, and may throw to refuse them.
using RequireBytes = std::function<void(double)>;

// For each alpha, the beta (L x M) of least norm that minimises
//
//     sum_i w_i |H_i beta - T_i|^2 + alpha |beta|^2,
//
// where singular values of the weighted H up to rcond * sigma_max count as zero. H (N x L) and
// T (N x M) are dense, and without `weights` each row has a weight of one. If H is float32, beta
// may be only as accurate as that. Throws NotFinite and TooLarge.
std::vector<Matrix> solve(Team& team, const UserMatrix& h, const UserMatrix& t,
                          std::span<const double> weights, std::span<const double> alphas,
                          double rcond, Trace* trace = nullptr,
                          const RequireBytes& require_bytes = {});
Matrix solve(Team& team, ConstView h, ConstView t, double alpha, double rcond);

// The pseudo-inverse of whichever of H and H' has no more columns than rows. Throws NotFinite.
Matrix pseudo_inverse_of_tall(Team& team, const UserMatrix& h, double rcond,
                              Trace* trace = nullptr);

// About the most bytes that each route holds beside H and T. Throws TooLarge.
struct SolveBytes {
  double corrected, householder;
};
SolveBytes solve_bytes(Index rows, Index cols, Index n_targets, Index n_penalties);
double pseudo_inverse_bytes(Index rows, Index cols);

}  // namespace fastelm::solver
