// Norms estimated from a few products with random vectors, called probes. For a probe w, the mean
// of |A w|^2 is |A|_F^2, which is at least |A|_2^2. The routes check their premises this way.
#pragma once

#include "fastelm/solver/problem.hpp"

namespace fastelm::solver {

// Entries of mean 0 and variance 1, the same on every call.
Matrix probes(Index rows, Index cols = tolerance::kProbes);

// The estimate of |A|_F from A * probes. Infinite if that overflowed.
double probed_norm(ConstView image);

// R^-T * probes. Its first n rows estimate |R^-1|_F for the leading block of any order n.
Matrix probe_inverse(Team& team, ConstView r);

// Whether every singular value is above the cutoff, given the norm of the (pseudo-)inverse.
inline bool clears(double inverse_norm, double cutoff) { return inverse_norm * cutoff < 1; }

// The pseudo-inverse's cutoff, for a training matrix whose largest singular value is `norm`.
inline double cutoff_of(Index rows, Index neurons, double norm) {
  return double(std::max(rows, neurons)) * kEpsilon * norm;
}

// Sets each width's norm and cutoff. The norm is a lower bound on sigma_max, from power iteration.
void set_cutoffs(Team& team, const Problem& problem, Widths& widths);

}  // namespace fastelm::solver
