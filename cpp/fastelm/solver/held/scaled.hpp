// A batch's problem as the routes want it: an ordinary least-squares problem at a moderate scale.
//
// Each row of H and T is multiplied by the root of its weight. H is multiplied by a power of two if
// its scale is extreme, and gains a first column for the intercept. A fold that is solved apart has
// its held-out rows brought to the training rows' size instead of weighted, since its outputs are
// linear in those rows.
#pragma once

#include <cmath>

#include "fastelm/solver/held/batches.hpp"

namespace fastelm::solver {

class ScaledBatch {
 public:
  // `whole` has the targets and folds for `h`, and `roots` is as in group_by_scale.
  ScaledBatch(Team& team, Hidden h, const Problem& whole, std::span<const double> roots,
              bool intercept, const Batch& batch);

  // The output of the unscaled problem, from that of this one.
  double unscaled(Index row, double output) const {
    return shrink_ != 0 ? std::ldexp(output, shrink_) : output / roots_[row];
  }

  Problem problem;
  Widths widths;  // without their outputs
  int shift = 0;  // H is multiplied by 2^shift, so a penalty must be by 2^(2 shift)

 private:
  std::span<const double> roots_;
  int shrink_ = 0;  // a fold that is solved apart has its rows divided by 2^shrink
  Matrix t_;
};

}  // namespace fastelm::solver
