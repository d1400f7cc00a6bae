// Near copies among distinct points.
//
// In few dimensions unrelated rows lie close together too, so distance alone does not mark a copy.
// Copies show as a gap: many points have a neighbour within some radius, and few more have one
// within four times that radius. The radius is at most 5% of the points' spread.
#pragma once

#include "fastelm/rows/fingerprints.hpp"

namespace fastelm {

// A group with more of the rows than this is a cluster or a common value, and not copies of a row.
inline constexpr double kLargestGroup = 0.1;

// For each of the `points`, the first of its near copies. They have a root-mean-square distance of
// 1 from their mean. Fewer than `least` near copies in all count as none.
std::vector<Index> near_leaders(Team& team, BasicView<const float> points, double least);

}  // namespace fastelm
