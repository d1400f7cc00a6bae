// The routes that hold all of H, and share one factorisation of it among the folds. Between them
// they solve any problem.
#pragma once

#include "fastelm/evidence/row_source.hpp"
#include "fastelm/solver/request.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

struct HeldRows {
  Hidden h;                     // N x L, finite
  Matrix t;                     // N x M, finite
  std::vector<double> weights;  // empty for ones
};

HeldRows load_whole(Team& team, const RowSource& source, Indices rows);

// The outputs of all the folds, for some of the request's penalties.
HeldOut solve_held(Team& team, HeldRows rows, Indices fold_ids, const Request& request,
                   Indices penalties, Trace& trace);

// About the most bytes that it holds at once, H and the outputs included.
double held_bytes(const Shape& shape, const Request& request);

}  // namespace fastelm::solver
