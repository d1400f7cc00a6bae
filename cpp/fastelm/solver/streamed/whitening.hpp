// A Gram matrix loses kappa^2 eps, so an ill-conditioned H is first multiplied by R0^-1, where R0
// is the triangular factor of a sketch of H. A sketch adds each row, with random signs, to a few of
// its own 1.25 L rows, and so keeps the length of every H v within a small factor. Unlike a sample
// of the rows, it cannot miss an outlier. Sketches of different rows add up.
#pragma once

#include "fastelm/solver/streamed/sums.hpp"

namespace fastelm::solver::streamed {

// What a few rows say of them all.
struct Pilot {
  Matrix mean;  // of [h; t], exact where that is constant
  // For each penalty, whether a plain Gram matrix is likely to be accurate enough.
  std::vector<bool> promising;
};

// The rows that `run_pilot` wants.
Index pilot_rows(Index n_neurons);

// `total_weight` is that of all the rows for which the examples stand.
Pilot run_pilot(Team& team, const Examples& examples, bool intercept,
                std::span<const double> alphas, double total_weight);

Index sketch_rows(Index n_neurons);

// `sketch` is transposed, L x sketch_rows(L). `first_row` is the place of the examples' X among all
// the rows, which seeds their signs.
void add_to_sketch(Team& team, const Examples& examples, ConstView origin, Index first_row,
                   View sketch);

// R0, with R0'R0 = S'S + ridge^2 I for the sketch S of `n_rows` rows. The ridge is sqrt(alpha) or
// the pseudo-inverse's cutoff, if that is larger. Empty if the squares of S are out of range.
Matrix whitener(Team& team, ConstView sketch, Index n_rows, double alpha);

// R0^-T R0^-1, which is what a ridge's identity matrix becomes after whitening.
void whiten_identity(Team& team, ConstView whitener, Packed out);

}  // namespace fastelm::solver::streamed
