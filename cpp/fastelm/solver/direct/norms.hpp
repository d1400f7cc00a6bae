// The extreme singular values of a matrix, from a few products with vectors.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm::solver {

// Of a positive semidefinite matrix, which `multiply` applies to a column in place. Lanczos steps
// go on until one raises the estimate, which is never too large, by less than the share `accuracy`.
// Infinite if a product overflows.
double largest_eigenvalue(Team& team, Index order, const std::function<void(View)>& multiply,
                          double accuracy);

// |R|_2 of a triangle.
double triangle_norm(Team& team, ConstView r, double accuracy);
// A little under its condition number. Cost: some twenty products with a vector.
double condition_estimate(Team& team, ConstView r);
// Whether such an estimate leaves no doubt that every singular value is above rcond * sigma_max.
bool clears_cutoff(double kappa, double rcond);

// |R|_F |R^-1|_F, which is never below the condition number of the triangular R. Infinite if R is
// singular. Cost: order^3 / 3.
double condition_bound(Team& team, ConstView r);

}  // namespace fastelm::solver
