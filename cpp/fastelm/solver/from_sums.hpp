// Ridge regression for a list of penalties, where the rows are gone and only their sums are left.
//
//   minimise  sum_i w_i |h_i B + c - t_i|^2 + p |B|^2,   c free or zero
//
// Sums square the condition number, so each answer is checked:
//
//   direct   inverts Hc'Hc + p I. Probes of the size of the sums' rounding show how far B is off.
//   by rows  A pivoted Cholesky factor stops where the rounding begins. Its rows have the same
//            sums, and solve.hpp gives their solution of least norm. That is the rows' own if H has
//            a clear rank, and leaves out the weakest directions if its spectrum fades away.
//
// Without an intercept the mean is one more row, which is kept apart: H'H itself would lose the
// digits of Hc'Hc to a large mean.
#pragma once

#include "fastelm/evidence/running_sums.hpp"
#include "fastelm/solver/penalised.hpp"
#include "fastelm/solver/solve.hpp"

namespace fastelm::solver {

struct SumsSolution {
  AffineMap maps;  // of the K penalties side by side: L x KM, and KM x 1
  // The penalties at which the rows themselves could give another answer.
  std::vector<double> unresolved;
};

// The sums must hold some rows.
SumsSolution solve_from_sums(Team& team, const RunningSums& sums, std::span<const double> penalties,
                             bool fit_intercept, const RequireBytes& require_bytes);

// The weighted mean of the squared errors over rows and outputs, for each of the maps that lie side
// by side. One too small for the sums to show is given as their rounding. Cost: L^2 M for each.
std::vector<double> mean_squared_errors(Team& team, const RunningSums& sums, ConstView weights,
                                        ConstView intercepts);

}  // namespace fastelm::solver
