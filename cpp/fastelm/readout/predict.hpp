// Outputs h B + c, from tiles of H that never leave the cache. Calls no BLAS.
#pragma once

#include "fastelm/features/inputs.hpp"

namespace fastelm::readout {

// `weights` is B' (M x L), `intercept` has M values, and the result is M x rows. With `single`, a
// dense X goes through the layer in float32. A row's outputs do not depend on the other rows.
Matrix predict(Team& team, const Inputs& inputs, Indices rows, ConstView weights,
               const double* intercept, bool single = false);

}  // namespace fastelm::readout
