// The scale on which numeric targets are fitted.
//
// Every target gets its bounds. A single one that leans on its floor, as prices and counts do on
// zero, gets a soft response too, unless a pilot predicts the held-out rows better without. The
// boxes and the blend descend its deviance. The ridges get one step of Fisher's scoring from the
// pilot's outputs:
//
//   value = output + residual / curvature,   weight = curvature
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

// Sets the responses of the `splits`, which are those of `data`, and may replace their targets.
void choose_response(const Data& data, std::span<Split> splits, Random random);

}  // namespace fastelm::guided
