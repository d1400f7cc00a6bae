// The cross-validated path over widths and penalties (request.hpp). All these functions lead to the
// one planner, in plan.cpp.
#pragma once

#include "fastelm/solver/streamed/blocks.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

// ---- Outputs that arrive a piece at a time, in memory that need not grow with the rows

// `fold_ids` has the fold, from 0, of each of `rows`, or -1 if it always trains. A row may be
// listed several times.
Trace cross_validate(Team& team, const RowSource& source, Indices rows, Indices fold_ids,
                     const Request& request, const Receiver& receive);

// For rows that lie elsewhere, as on a cluster. They are always streamed.
Trace cross_validate(Team& team, Blocks& blocks, const Shape& shape, const Request& request);

struct Footprint {
  double bytes;         // about the most that is held at once. A double cannot overflow.
  double piece_values;  // the most outputs in one HeldOut
};
Footprint footprint(const Shape& shape, const Request& request, int threads);

// ---- All the outputs at once

struct PathRequest {
  ConstView t;       // N x M, finite
  Indices sizes;     // ascending, and at most the columns of H
  Indices fold_ids;  // each row's fold from 0, or -1 for a row that always trains
  std::span<const double> alphas;
  std::span<const double> weights = {};  // of the rows, finite and not negative; empty for ones
  bool fit_intercept = false;            // whether c is free, or zero
  Routes routes = Routes::kAny;
};

struct Path {
  // Column (a * sizes + s) * N + i has the M outputs of row i at alphas[a] and sizes[s], or NaN if
  // the row is never held out.
  Matrix outputs;
  Trace trace;
};

// H (N x L) must be finite.
Path cv_path(Team& team, Hidden h, const PathRequest& request);
// For N of the source's rows, which bring their own targets and weights. The last size must be all
// its neurons.
Path cv_path(Team& team, const RowSource& source, Indices rows, const PathRequest& request);

}  // namespace fastelm::solver
