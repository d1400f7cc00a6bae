// From a ridge solution to the pseudo-inverse's, without an SVD for each width.
//
// A ridge r keeps the share f = s^2 / (s^2 + r^2) of the direction with singular value s, where the
// pseudo-inverse keeps all of it or none. With r near the cutoff, that takes a little from the
// directions that should be kept, and magnifies rounding noise along those that should be dropped.
// The matrix I - r^2 (R'R)^-1 has the shares f as its eigenvalues, so a polynomial in it can turn
// f into
//
//     f^a (1 + a e + a (a + 1) / 2 e^2 + ...),  with e = 1 - f and b terms.
//
// That is a step, which stays within O(f^a) of 0 and O(e^b) of 1. Applying it takes
// a + b - 2 solves with R'R.
#pragma once

#include "fastelm/solver/streamed/training.hpp"

namespace fastelm::solver {

struct Polynomial {
  int a, b;
  bool operator==(const Polynomial&) const = default;
};
inline constexpr Polynomial kPlainRidge{1, 1};

// `damped` is the sum of e over all directions.
Polynomial shortest_polynomial(double damped, bool is_whitened);

// Multiplies `columns` by the polynomial, less the `done` factors f that they get elsewhere.
void sharpen(const std::function<Matrix(Matrix)>& times_e, Polynomial polynomial, int done,
             View columns);

class Filter {
 public:
  // Each width gets the shortest polynomial that serves it. Where singular values crowd the cutoff,
  // the contract asks for no sharp step, and whitened sums keep their ridge as it is.
  Filter(const Training& training, double ridge, Indices widths);

  // `weights` has a run of columns for each of `some` of the widths, as in prefixes.hpp: the ridge
  // solutions R^-1 `projected`.
  void apply(Indices some, ConstView projected, View weights) const;

 private:
  void apply(Polynomial polynomial, Indices widths, ConstView projected, View weights) const;

  const Training& training_;
  double ridge_;
  Indices widths_;
  std::vector<Polynomial> polynomials_;
};

}  // namespace fastelm::solver
