// Whether the rows need a whitener (evidence/whitener.hpp), and which.
#pragma once

#include <string_view>

#include "fastelm/solver/streamed/blocks.hpp"

namespace fastelm::solver {

// ---- The pilot: what a few rows say of them all

// Sets the pass's size and width.
void size_pilot(SummaryPass& pass, Index n_neurons);

// Whether a plain Gram matrix of all the rows is likely to be accurate enough under this penalty.
bool looks_well_conditioned(Team& team, const Summary& pilot, const Shape& shape, double alpha);

// ---- The whitener

// How many rows a sketch needs for a whitener of `depth` rows.
Index sketch_rows_for(Index depth, Index n_neurons);

struct Whitening {
  Matrix whitener;           // empty if none was found
  std::string_view finding;  // for the trace
};

// At most the first `depth` rows of R0, with R0'R0 = S'S + ridge^2 I for the sketch S. The ridge is
// sqrt(alpha) or the pseudo-inverse's cutoff, if that is larger. Unless `depth` is all the neurons,
// it takes only as many rows as that ridge needs.
Whitening whitening_from(Team& team, const Summary& sketch, ConstView origin, const Shape& shape,
                         double alpha, Index depth, bool stops_at_low_rank);

// R0^-T R0^-1, which is what a ridge's identity matrix becomes. Only its upper triangle is written.
Matrix whitened_identity(Team& team, ConstView whitener);

}  // namespace fastelm::solver
