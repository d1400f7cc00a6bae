// A sketch adds each row of H, with random signs, to a few of its own rows. One of s rows keeps the
// length of H v within a small factor, for all v in any space of fewer than s dimensions. Unlike a
// sample of the rows, it cannot miss an outlier.
#pragma once

#include "fastelm/evidence/summary.hpp"

namespace fastelm {

// Rounds a number of rows up to one that a sketch can have.
Index sketch_size(Index least_rows);

// The sketch of the rows sqrt(w) (h - h0), uncentred. `places` gives each row a number, which seeds
// its signs and must differ from those of all rows whose sketches are merged with this one.
Summary sketch_from(Team& team, const RowSource& source, Indices rows, Indices places,
                    ConstView origin, Index size);

}  // namespace fastelm
