// Sums that stand in for a model's own where those would give its rows away.
//
// With no more distinct rows than neurons, the scatter S = Hc'Hc has a null space, and the rows are
// the x whose h(x) has no part in it. And the column of C = Hc'Tc for a class of one row is that
// row's h, as is the column of S for a neuron that only one row stirs. Changing C alone would not
// help, since the weights B give it back as (S + penalty) B.
//
// So S is replaced by S' = F'F + diag(remainder), which has no null space. F = Q'Hc, where Q is an
// orthonormal basis of Hc G for a few random columns G. That keeps most of the strong directions of
// S (the range finder of Halko, Martinsson and Tropp, 2011), and the remainder restores its
// diagonal. Then C' = C + (S' - S) B, so that B solves the new sums as it did the old. To later
// rows, the earlier ones are a pull towards B whose stiffness is S' in the place of S.
//
// The random numbers are seeded by a hash of the exact sums, which whoever has the result lacks.
#pragma once

#include "fastelm/evidence/evidence.hpp"

namespace fastelm {

struct Coarse {
  Matrix factor;     // F', L x rank
  Matrix remainder;  // L x 1
  Matrix cross;      // C', L x M
};

struct Coarsening {
  Index rank;
  // Whether F's rows are replaced by as many random mixtures of them. Without that, C' is nearly C
  // in the strong directions, which is enough to find the row of a tiny class.
  bool mixes;
  // The model's penalty on neuron j includes this times the sum of squares of its outputs.
  double dropout_odds;
};

// `weights` (L x M) are the solution of the evidence. Cost: rank * L * min(L, rows), and a
// Cholesky factorisation if the summary is a scatter matrix.
Coarse coarsen(Team& team, const Evidence& evidence, ConstView weights, const Coarsening& how);

// The moments of a summary in the scatter form, [S' C'], from the parts of a `Coarse`.
Matrix coarse_moments(Team& team, ConstView factor, ConstView remainder, ConstView cross);

}  // namespace fastelm
