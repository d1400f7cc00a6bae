// For folds that need a factor each, where the neurons outnumber the rows.
//
// Z is a fold's weighted, centred and scaled training matrix, and R'R = ZZ' + r^2 I for a ridge r.
// New neurons are new rows of Z', which R absorbs, so one pass over H serves every width. With
// y = R^-T T, the residuals of the training rows are r^2 R^-1 y. Any other row z rides along as a
// further column, where it becomes c = R^-T Z z', and its outputs are c'y.
//
// Without a penalty, r stands in for the cutoff as in streamed/filter.hpp. Nothing is squared, so
// this serves any rank and condition. Cost: 2 n^2 L for each fold of n training rows, and penalty.
#pragma once

#include "fastelm/solver/held/held.hpp"

namespace fastelm::solver {

void solve_by_row_triangles(Team& team, const HeldRows& rows, Indices fold_ids,
                            const Request& request, const Receiver& receive);

// About the most bytes that it holds at once, H and the outputs included.
double row_triangle_bytes(const Shape& shape, const Request& request, int threads);

}  // namespace fastelm::solver
