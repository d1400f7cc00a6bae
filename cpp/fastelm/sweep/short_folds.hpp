// A fold with more rows than the matrix has columns carries no more than its QR triangle does.
// Rotating each fold's rows on their own changes no fit, so the sweep can run on the triangles.
#pragma once

#include <functional>

#include "fastelm/sweep/problem.hpp"

namespace fastelm::sweep {

// Whether the rows would shrink by enough to repay the 2 N cols^2 of rotating them.
bool folds_are_tall(const Folds& folds, Index cols);

// Calls solve(a, t, folds, widths) on the shortened rows, which are in consecutive folds, and
// rotates its outputs back into `widths`.
using ShortSolver = std::function<void(View, ConstView, const Folds&, const Widths&)>;
void solve_on_short_folds(Team& team, ConstView a, ConstView t, const Folds& folds,
                          const Widths& widths, const ShortSolver& solve);

}  // namespace fastelm::sweep
