// A readout from a summary in the scatter form, under a penalty that is a matrix.
//
//   minimise  sum_i w_i |h_i B + c - t_i|^2 + p trace(B' R B)
//
// With S = Hc'Hc, the solution is B = (S + p R)^-1 Hc'Tc and c = mean(t) - mean(h) B. A diagonal R
// gives each neuron its own penalty, and the kernel matrix of the neurons' centres gives kernel
// ridge regression. Cost: L^3 / 3, whatever the number of rows.
#pragma once

#include "fastelm/evidence/summary.hpp"

namespace fastelm {

struct PenaltyMatrix {
  ConstView matrix;     // R: its upper triangle, or its diagonal as one column
  double strength = 1;  // p

  bool is_diagonal() const { return matrix.cols == 1; }
  double diagonal(Index j) const { return strength * matrix(j, is_diagonal() ? 0 : j); }
};

// The outputs h B + c.
struct AffineMap {
  Matrix weights;    // B, L x M
  Matrix intercept;  // c, M x 1
};

// sum_i w_i h_ij^2 of neuron j, to which the rounding of its moments is proportional.
double uncentred_squares(const Summary& scatter, Index j);

// Each diagonal element of S is first raised by the share `rounding` of its uncentred squares. If
// the system is indefinite all the same, it takes the least jitter that mends it. If none does, S
// is nothing but rounding, and B is zero.
AffineMap solve_penalised(Team& team, const Summary& scatter, const PenaltyMatrix& penalty,
                          double rounding = 0);

// sum_i w_i |h_i B + c - t_i|^2 on the summary's rows. Its moments must go on for the M more rows
// that hold Tc'Tc. Cost: L^2 M.
double squared_error(Team& team, const Summary& scatter, const AffineMap& map);

}  // namespace fastelm
