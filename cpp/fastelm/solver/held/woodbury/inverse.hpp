// With A = (HH' + alpha I)^-1, the model fitted to targets y has the squared norm y'Ay. Holding a
// fold out leaves its targets free to make that least, so its errors e solve A_kk e = (Ay)_k. New
// neurons change A by a low-rank term (Woodbury's identity), so one A serves every width and fold.
//
// Plain: A itself is kept. Its rounding errors are eps kappa^2. Cost: 3 N^2 L.
// Whitened: A = Z'BZ, where Z = R^-T comes from the QR of H' at the starting width, and B starts as
// the identity. Only B is updated, and it stays well conditioned, so the errors are eps kappa.
// Cost: 6 N^2 L.
//
// An intercept is a neuron of infinite length, for which the update has a finite limit.
#pragma once

#include "fastelm/solver/held/woodbury/merged.hpp"

namespace fastelm::solver {

class Inverse {
 public:
  // R'R = HH' + alpha I at the starting width.
  Inverse(Team& team, const Merged& merged, Matrix r, Index width, bool whiten);

  bool whitened() const { return !r_.empty(); }
  // False if B has lost too much accuracy, which leaves this object unusable.
  bool widen_to(Index width);
  // The estimate of |pinv(H)|_F.
  double inverse_norm() const;
  // Whether the ridge `alpha` may stand in for the cutoff sqrt(alpha) in every fold. Only for a
  // whitened inverse that has not been widened.
  bool ridge_acts_as_cutoff(double alpha) const;
  void write_outputs(View out) const;

 private:
  // With E_k the fold's columns of the identity, Z E_k = QS is a QR factorisation, and `block` is
  // Q'BQ. Then A_kk = S' block S, and the ill-conditioning stays in the triangle S.
  struct WhitenedFold {
    Matrix q, s, block;
  };

  // Adds the columns U to H. `penalty` is 1, or 0 for columns whose weights are free.
  bool add_columns(Matrix u, double penalty);
  Matrix errors(Index k) const;

  Team& team_;
  const Merged& merged_;
  Index width_;
  bool lacks_intercept_ = merged_.problem.intercept;
  double growth_ = 1;   // a bound on the condition number of B
  Matrix r_;            // R, if whitened
  Matrix b_;            // B, or A
  Matrix right_sides_;  // Z [y, probes]
  Matrix solutions_;    // B Z [y, probes]
  std::vector<WhitenedFold> folds_;
};

}  // namespace fastelm::solver
