// The model of width w uses the first w columns of H, so its triangular factor is the leading block
// of the widest model's. These functions serve many widths in one pass over that factor.
#pragma once

#include <functional>

#include "fastelm/linalg/dense.hpp"

namespace fastelm::solver {

// For ascending widths, B has an equal run of columns for each. A run uses as many rows as its
// width, and the rest of it is zero.

// The same columns for every width, each cut to its length.
Matrix for_each_width(ConstView columns, Indices widths);

// Each run becomes op(R_w)^-1 times itself, where R_w is the leading block of R of its width. If R
// has fewer rows than columns, the rest are those of the identity.
void solve_prefixes(Team& team, ConstView r, Op op, Indices widths, View b);

// Element w is a lower bound on sigma_max of the first w columns of H, given a function for H'H v.
// The last is within a small factor. All come from one left singular vector u, as |H_w' u|.
std::vector<double> prefix_norms(Index width, const std::function<Matrix(ConstView)>& apply_gram);

}  // namespace fastelm::solver
