// A fine grid over the scaled features and the targets. The cell that holds a row is the same in
// any units and nearly always under any rounding, which is not true of the row's own bits.
#pragma once

#include "fastelm/features/feature_map.hpp"

namespace fastelm {

class Grid {
 public:
  // `target_ends` has the least and the greatest value of each numeric target, 2 x M. They only set
  // the grid's origin and step, so a target may lie outside them.
  Grid(const Scaling& scaling, ConstView target_ends);

  // A hash of the cell of a row of X, dense or sparse, and of its numeric targets.
  std::uint64_t cell(const UserMatrix& x, Index row, const double* targets) const;

 private:
  struct Axis {
    double origin, unit;
    std::uint64_t factor;

    std::uint64_t term(double value) const;
  };

  std::vector<Axis> features_, targets_;
  std::vector<std::uint64_t> zero_terms_;  // of each feature, for the cells that X does not store
  std::uint64_t of_zeros_ = 0;             // their sum
};

}  // namespace fastelm
