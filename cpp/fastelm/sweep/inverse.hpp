// With A = (HH' + alpha I)^-1, the model fitted to targets y has the norm y'Ay. Holding a fold
// out leaves its targets free to make that least, so its errors e solve A_kk e = (Ay)_k. New
// neurons change A by a low-rank term, and one inverse serves every width and fold.
//
// Plain: A itself is kept. Its rounding errors are eps kappa^2. Cost: 3 N^2 L.
// Whitened: A = Z'BZ, where Z = R^-T comes from the QR of H' at an anchor width and B starts as
// the identity. Only B is updated, and it stays well conditioned, so errors are eps kappa.
// Cost: 6 N^2 L.
#pragma once

#include "fastelm/sweep/merged.hpp"

namespace fastelm::sweep {

class Inverse {
 public:
  // R'R = HH' + alpha I at the given width.
  Inverse(Team& team, const Merged& merged, Matrix r, Index width, bool whiten);

  // False if B has lost too much accuracy, which leaves this object unusable.
  bool widen_to(Index width);
  // The estimate of |pinv(H)|_F.
  double inverse_norm() const;
  // Whether the ridge `alpha` may stand in for the cutoff sqrt(alpha) in every fold. Only for a
  // whitened inverse that has not been widened.
  bool ridge_acts_as_cutoff(double alpha) const;
  void write_outputs(View out) const;

 private:
  // Z E_k = Q S, for the fold's columns E_k of the identity; block = Q'BQ.
  struct WhitenedFold {
    Matrix q, s, block;
  };

  bool whitened() const { return !anchor_.empty(); }
  Matrix errors(Index k) const;

  Team& team_;
  const Merged& merged_;
  Index width_;
  double growth_ = 1;
  Matrix anchor_;   // R, if whitened
  Matrix b_;        // B, or A
  Matrix sides_;    // Z [y, probes]
  Matrix weights_;  // B Z [y, probes]
  std::vector<WhitenedFold> folds_;
};

}  // namespace fastelm::sweep
