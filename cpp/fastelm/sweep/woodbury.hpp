// The route for widths past the number of distinct rows.
#pragma once

#include "fastelm/sweep/problem.hpp"

namespace fastelm::sweep {

// Solves the widths at which the distinct rows of H are independent, or singular values crowd the
// cutoff, and returns the others.
Widths solve_by_woodbury(Team& team, const Problem& problem, const Widths& widths);

}  // namespace fastelm::sweep
