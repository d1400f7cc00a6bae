// The singular value decomposition.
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
// Throws TooLarge if LAPACK could not count the workspace for this smaller side.
void require_svd_order(Index order);

// The power of two that brings `magnitude` near 1. Scaling by it rounds nothing, and keeps
// squares clear of overflow and underflow.
double unit_scale(double magnitude);

}  // namespace fastelm
