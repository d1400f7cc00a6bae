// Cholesky for a matrix that is positive semidefinite but for rounding.
#pragma once

#include <optional>

#include "fastelm/linalg/dense.hpp"

namespace fastelm {

// R with R'R = S + jitter I, zero below its diagonal, from the upper triangle of S. The jitter
// starts at `first_jitter` and grows fourfold until the factor exists; from zero it goes on at the
// rounding of the diagonal. Nothing once it passes the largest diagonal element, which only a
// matrix that is far from semidefinite, or not finite, can need.
std::optional<Matrix> cholesky_with_jitter(Team& team, ConstView s, double first_jitter);

}  // namespace fastelm
