// From the summaries of several groups of rows, for each group the summary of all the others.
// Adding the others up cannot cancel, as taking one group from the total could.
#pragma once

#include <functional>

#include "fastelm/evidence/summary.hpp"

namespace fastelm {

// For the scatters of `scatter_from`, in place. Cost: two passes over them.
void complement_scatters(Team& team, std::span<Summary> groups);

// For triangles, calls visit(k, complement) for each k under `count`, in order. Halving the groups
// that are left out takes K log K merges in place of K^2.
void visit_triangle_complements(Team& team, std::span<const Summary> groups, Index count,
                                const std::function<void(Index, Summary&)>& visit);

}  // namespace fastelm
