// The routes, each in its own folder. A route writes the outputs of the widths that it can solve
// within the contract, and reports why it refused the others. None calls another: held.cpp chooses.
#pragma once

#include "fastelm/solver/held/distinct_rows.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

inline constexpr std::string_view kCrowded = "singular values crowd the cutoff";

// One fit for each width and fold.  Refuses nothing.
Report solve_by_refit(Team& team, const Problem& problem, WidthSpan widths);

// For a ridge that dwarfs H. Refuses nothing.
Report solve_to_first_order(Team& team, const Problem& problem, WidthSpan widths);

// For more neurons than distinct rows. Refuses widths at which those rows are dependent, unless
// singular values crowd the cutoff.
Report solve_by_woodbury(Team& team, const Problem& problem, DistinctRows distinct,
                         WidthSpan widths);

// Leave-out with a basis from Cholesky. Refuses all the widths if the widest is ill-conditioned.
Report solve_by_cholesky(Team& team, const Problem& problem, WidthSpan widths);

// Leave-out for any width, rank and condition. Uses up H, and refuses nothing.
Report solve_by_householder(Team& team, Problem problem, WidthSpan widths);

}  // namespace fastelm::solver
