// A fold with more rows than the matrix has columns carries no more than its triangular factor
// does. Rotating each fold's rows on their own changes no fit, so a route can run on the triangles.
#pragma once

#include <optional>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/problem.hpp"

namespace fastelm::solver {

// Whether the rows would shrink by enough to repay the 2 N cols^2 of rotating them.
inline bool folds_are_tall(const Folds& folds, Index cols) {
  return folds.largest() > tuning::kTallRatio * cols + tuning::kTallMargin;
}

class ShortFolds {
 public:
  ShortFolds(Team& team, ConstView tall_a, ConstView tall_t, const Folds& tall_folds);

  // Rotates the outputs of the short problem back, into those of the original `widths`.
  void expand(Team& team, const Outputs& outputs, WidthSpan widths) const;

  Matrix a, t;
  Folds folds;  // consecutive

 private:
  const Folds& tall_folds_;
  std::vector<std::optional<Qr>> rotations_;
};

}  // namespace fastelm::solver
