// Newton's method for a convex loss of a few unknowns, each of which may be bounded from below.
//
// Each step goes to the least point of the loss's quadratic model within the bounds, and is halved
// until the loss does not rise. Cost: a few Cholesky factorisations of the Hessian for each step.
#pragma once

#include <functional>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm {

// A loss and its derivatives at one point.
struct Quadratic {
  double value = 0;
  Matrix gradient;  // n x 1
  Matrix hessian;   // its upper triangle, or that of a bound from above

  explicit Quadratic(Index n = 0) : gradient(Matrix::zeros(n, 1)), hessian(Matrix::zeros(n, n)) {}
};

struct Minimum {
  Matrix x;
  double value = 0;
};

// `least` holds the bounds of the first unknowns, which `start` must keep; the others are free. It
// stops once a step promises to lower the loss by less than the share `least_gain`.
Minimum minimise_bounded(const std::function<Quadratic(ConstView x)>& loss, Matrix start,
                         std::span<const double> least, double least_gain);

}  // namespace fastelm
