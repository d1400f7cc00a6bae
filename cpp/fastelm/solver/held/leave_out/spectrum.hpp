// Which directions the pseudo-inverse of H = QC drops at one width, and what output weights it
// gives to the others. All vectors are in the coordinates of Q.
#pragma once

#include "fastelm/solver/held/leave_out/basis.hpp"

namespace fastelm::solver {

class Spectrum {
 public:
  Spectrum(Team& team, const Basis& basis);

  // Finds the directions that are dropped at this width. Widths must come from the widest down.
  void move_to(const Width& width);
  // Those directions, as orthogonal columns. One whose singular value s is near the cutoff is only
  // damped, by giving it the length cutoff / hypot(s, cutoff), which acts on each fold as a ridge
  // would. A sharp cut through the spectrum of all rows would not match that of the training rows.
  Matrix dropped() const;
  // The estimate of |triangle^-1|_F at this rank, which bounds |pinv(H)|_2.
  double triangle_inverse_norm(Index rank) const;

  // y = G y, where |G y| is the norm of the least output weights that give the kept part of Q y.
  // Several threads may call it at once, after `prepare`.
  void prepare();
  void to_weights(View y) const;

 private:
  // R'R = CC' for the first `blocks` blocks. Neurons can be added to R stably but not removed, so a
  // narrower width is reached by widening a factor that was saved on the way up.
  struct SavedFactor {
    Index blocks;
    Matrix r;
  };

  void factorise();
  void find_dropped(const Width& width, Index expected);
  SavedFactor widened(const SavedFactor& from, Index blocks) const;

  Team& team_;
  const Basis& basis_;
  Matrix triangle_probes_;
  Index size_ = 0, rank_ = 0;
  std::vector<SavedFactor> saved_;
  ConstView r_;  // R at this width; empty until it is needed, and where C is the triangle itself
  Matrix dropped_, dropped_weights_;  // left and right singular vectors of R'
  std::vector<double> lengths_;       // of the dropped directions
};

}  // namespace fastelm::solver
