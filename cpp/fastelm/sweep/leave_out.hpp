// The route that holds at every width, rank and condition: one nested basis for all of them.
#pragma once

#include "fastelm/sweep/problem.hpp"

namespace fastelm::sweep {

void solve_by_leaving_out(Team& team, const Problem& problem, const Widths& widths);

}  // namespace fastelm::sweep
