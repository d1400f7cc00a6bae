// Norms from a few products with random vectors: E |A w|^2 = |A|_F^2, which is at least |A|_2^2.
//
// The routes check their premises this way. With 8 probes the estimate falls 10 times short of
// |A|_2 with a probability of about 1e-7, and the contract leaves a factor of 100 around the
// cutoff.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm::sweep {

inline constexpr Index kProbes = 8;

// Entries of mean 0 and variance 1, the same on every call.
Matrix probes(Index rows, Index cols = kProbes);

// The estimate of |A|_F from A * probes. Infinite if that overflowed.
double probed_norm(ConstView image);

// R^-T * probes. Its first n rows estimate |R^-1|_F for the leading block of any order n.
Matrix probe_inverse(Team& team, ConstView r);

// Whether a matrix whose (pseudo-)inverse has this norm is clear of the cutoff.
inline bool clears(double inverse_norm, double cutoff) { return inverse_norm * cutoff < 1; }

}  // namespace fastelm::sweep
