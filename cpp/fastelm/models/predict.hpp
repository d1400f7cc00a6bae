// Outputs h B + c, from tiles of H that never leave the cache. Calls no BLAS.
#pragma once

#include "fastelm/features/feature_map.hpp"

namespace fastelm {

// `weights` is B' (M x L), `intercept` has M values, and the result is M x rows. With `single`, a
// dense X goes through a feature map of one layer in float32. A row's outputs do not depend on the
// other rows.
Matrix predict(Team& team, const MappedRows& mapped, Indices rows, ConstView weights,
               const double* intercept, bool single = false);

// Each group's share in the outputs. Column k of the result is that of group k, M x rows laid flat.
Matrix group_outputs(Team& team, const MappedRows& mapped, Indices rows, ConstView weights);

// The one rule for tied classes. Outputs are tied in exact arithmetic wherever equal rows have each
// of two labels equally often, and rounding would then pick the winner, differently for each
// solver. So in each column of `outputs` (M x rows), those within rounding of the largest are made
// equal to it. The first of the largest outputs then names the class.
void level_ties(View outputs);

}  // namespace fastelm
