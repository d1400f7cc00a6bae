// Plain trends go on beyond the training range, where the members turn flat.
//
// A column's effect on a held-out row is the trials' mean output at the row's cell, over a few
// other rows, plus the row's residual. Where those effects follow a plain line up to an end of the
// range, a warp that is zero within the range makes up what the model falls short of that line
// beyond it. Under a soft response, the line may be in the mean or in its logarithm. In time, the
// guiding rows count too.
#pragma once

#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

// For numbers and for two classes. The `model` is finished, and has its lookups.
void continue_trends(const Data& data, std::span<const Trial> trials, Model& model);

}  // namespace fastelm::guided
