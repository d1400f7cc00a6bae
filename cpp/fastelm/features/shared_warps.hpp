// The warps of all the groups in a feature map. Most have the same knots, and differ only in their
// levels, so a cell is sought among those knots once for all of them.
#pragma once

#include "fastelm/features/feature_map.hpp"
#include "fastelm/features/warp.hpp"

namespace fastelm {

// Where some rows lie, rows x searches: the knot below, and the share of the way to the next.
struct Places {
  BasicMatrix<std::int32_t> knots;
  Matrix shares;
};

class SharedWarps {
 public:
  // The feature map must outlive this.
  explicit SharedWarps(const MappedRows& mapped);

  // Of the inputs `x`, which have a column for each row. Throws HiddenOverflow unless finite.
  Places locate(ConstView x) const;

  // What the inner neurons of warped group `k` see, in the first rows of `out` (rows x inputs).
  void fill(Index k, const Places& places, View out) const;

 private:
  // x[column] - factor x[other], among knots of which only the last is the greatest.
  struct Search {
    Index column, other;
    double factor;
    std::span<const double> knots;
  };
  struct Input {
    Index search;
    const double* levels;
  };

  std::vector<Search> searches_;
  std::vector<std::vector<Input>> inputs_;  // of each group
};

}  // namespace fastelm
