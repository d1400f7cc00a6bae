// What the pseudo-inverse of H = QC does at one width, in the coordinates of Q.
#pragma once

#include "fastelm/sweep/basis.hpp"

namespace fastelm::sweep {

// Widths must be visited from the widest down.
class Spectrum {
 public:
  Spectrum(Team& team, const Basis& basis);

  // Finds the directions that the pseudo-inverse drops at this width.
  void move_to(const Width& width);
  // They are orthogonal, rank x (how many), and of unit length well under the cutoff. Near it they
  // fade as sqrt(cutoff^2 / (s^2 + cutoff^2)), which acts on each fold's training rows as a ridge
  // would. A sharp edge would lie elsewhere for them than for the whole of H.
  Matrix dropped() const;
  // The estimate of |skeleton^-1|_F at this rank, which bounds |pinv(H)|_2.
  double skeleton_inverse_norm(Index rank) const;

  // y = G y, where |G y| is the norm of the least output weights that give the kept part of Q y.
  // Several threads may call it at once, after `prepare`.
  void prepare();
  void to_weights(View y) const;

 private:
  struct Checkpoint {
    Index steps;
    Matrix r;
  };

  void factorise();
  void find_dropped(const Width& width, Index expected);
  Checkpoint advance(const Checkpoint& from, Index steps) const;

  Team& team_;
  const Basis& basis_;
  Matrix skeleton_probes_;
  Index size_ = 0, rank_ = 0;
  double floor_ = 0;
  // R'R = CC' can only be widened stably, so narrower widths are reached from saved factors.
  std::vector<Checkpoint> checkpoints_;
  ConstView r_;  // empty until needed, and where C is its own square skeleton
  Matrix dropped_, dropped_weights_;
  std::vector<double> fades_;
};

}  // namespace fastelm::sweep
