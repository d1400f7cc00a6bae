// For a tall H in so many folds that their sums would take more memory than H does.
//
// One pass sums up all the rows, and R'R = H'H + alpha I. A second takes a few folds at a time.
// With the fold's rows as the columns Y = R^-T H_k', the roots of their weights D, and the outputs
// F of the fit to all rows, the outputs of the fit without the fold are
//
//     F - K D (I - D K D)^-1 D (T_k - F),    K = Y'Y.
//
// A narrower model takes the first rows of Y. An intercept centres H and T, and adds 1 / (the total
// weight) to each element of K. Cost: 2 N L^2, and for each fold of n rows n^3 / 3 at each width.
#pragma once

#include "fastelm/solver/streamed/route.hpp"

namespace fastelm::solver {

// Returns the penalties that it refuses: those for which H'H, or the rows that train some fold, are
// too ill-conditioned.
Penalties solve_small_folds(Team& team, const RowSource& source, Indices rows, Indices fold_ids,
                            const Shape& shape, const Request& request, const Receiver& receive,
                            Trace& trace);

}  // namespace fastelm::solver
