// A triangular system [R Z] that gains a few equations at a time, each for 3 order^2 flops.
#pragma once

#include "fastelm/runtime/team.hpp"

namespace fastelm {

// It is packed by rows, along which both a rotation and a back-substitution run.
class PackedTriangle {
 public:
  // From the upper triangle of [R Z]. R's diagonal must have squares that do not underflow.
  PackedTriangle(Team& team, ConstView rz);

  // It becomes the factor of [R Z; columns'], by Givens rotations, which unlike an update of the
  // inverse are backward stable. The bits are the same whether the columns come together or one at
  // a time. If the team is stopped, it is left in between.
  void add_rows(Team& team, ConstView columns);

  Matrix solve() const;  // R^-1 Z

 private:
  // Where row i is stored.
  Index start(Index i) const;

  Index order_, n_outputs_;
  Index square_, length_;  // the padded lengths of a whole row of R, and of [R Z]
  Matrix rows_;
};

}  // namespace fastelm
