// The sums H'H from float32 products, which take half the time, where a penalty hides the rounding.
#pragma once

#include "fastelm/evidence/summary.hpp"

namespace fastelm {

// As `stream_scatter` of all the examples. Nothing if that would be unsafe under `penalty`, or save
// no time worth having.
std::optional<Summary> float32_scatter(Team& team, const Examples& examples, ConstView near_mean,
                                       double penalty);

}  // namespace fastelm
