// The singular value decomposition, and the pseudo-inverse that it defines.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm {

// Thin: A = U diag(s) Vt, with s descending.
struct Svd {
  Matrix u;
  std::vector<double> s;
  Matrix vt;

  Index rank_above(double cutoff) const;
};

// A must be finite. Divide and conquer can fail to converge, and then QR iteration takes over;
// throws NoConvergence if both fail. One LAPACK call, which the team cannot interrupt.
Svd svd(ConstView a);
// About the most bytes that it holds. Throws TooLarge if LAPACK could not count its workspace.
double svd_bytes(Index rows, Index cols);

// The power of two that brings `magnitude` near 1. Scaling by it rounds nothing, and keeps
// squares clear of overflow and underflow.
double unit_scale(double magnitude);

// out = V diag(1 / s) U', over the singular values above rcond * s[0]. `out` is cols x rows.
void pseudo_inverse(Team& team, ConstView a, double rcond, View out);
// The same, with `out`.
double pseudo_inverse_bytes(Index rows, Index cols);

}  // namespace fastelm
