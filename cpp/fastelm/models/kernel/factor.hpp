// The factor R of the centres' kernel matrix K = R'R, which whitens the kernel's neurons.
//
// Rounding, measured against a few large centres (centres.hpp), would seem to swamp the ordinary
// ones. So it is measured against the ordinary ones, and the large are kept to the first rows of R.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm::kernel {

// Adds s / w to the diagonal of the symmetric K, for about the least s that makes it positive
// definite, and returns s.
//
// K + alpha / w is the new K plus (alpha - s) / w. So the exact model, and its leave-one-out
// errors, are those of the new K under a penalty that is less by s.
double make_definite(Team& team, View k, std::span<const double> weights, bool fit_intercept);

class Factor {
 public:
  // It drops each centre that the others represent to rounding. `large` marks the large ones.
  Factor(Team& team, Matrix k, std::span<const char> large);

  Index rank() const { return std::ssize(damping_); }
  Indices kept() const { return Indices(order_).first(rank()); }

  // The T for which k(x, C) T^-1, over the kept centres, are the whitened features.
  Matrix triangle(Team& team) const;

  // Those features for rows that equal these centres, rank x rows. They are just columns of R.
  Matrix features_of(Team& team, Indices centres) const;

 private:
  Matrix r_;  // in the first `rank` rows, for the centres in `order_`
  std::vector<Index> order_;
  std::vector<double> damping_;  // a factor of at most 1 on each feature
};

}  // namespace fastelm::kernel
