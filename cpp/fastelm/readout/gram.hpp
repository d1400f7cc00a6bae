// The one pass over a large training set, where nearly all of a fit's time goes.
#pragma once

#include "fastelm/readout/examples.hpp"

namespace fastelm::readout {

// The elements that threads may hold at once for their own partial sums.
inline constexpr Index kGramWorkspace = 12 << 20;

// The Gram matrix of the rows sqrt(w) [h - h0, t - t0, 1], in its upper triangle, where `origin`
// is [h0; t0]. Its memory does not grow with the rows. Cost: N L^2.
Matrix shifted_gram(Team& team, const Examples& examples, ConstView origin);

}  // namespace fastelm::readout
