// Finding rows that are equal or nearly so, in linear time.
#pragma once

#include "fastelm/guided/random.hpp"
#include "fastelm/linalg/dense.hpp"

namespace fastelm::guided {

// For each column of `points`, the earliest column of which it is a near copy, or else itself.
// Features should be of like spread. Near means within 5% of the points' root-mean-square distance
// from their mean, and less, down to 0.5%, where unrelated points would come that close.
//
// Points are compared only within the cells of a few random grids. Equal points are nearly always
// found, and a pair at the limit may be missed. Copies of copies are not joined, so dense data
// does not link up into one cluster.
std::vector<Index> first_near_copies(Team& team, ConstFloats points, Random random);

}  // namespace fastelm::guided
