// The level of a finished model with a soft response.
//
// The blend's constant suits the held-out rows, whose mean is off by chance, and by much where a
// few claims make most of it. Under a soft response the last solve moves the mean too. So the
// constant is set again, to give the mean of the training targets.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

// What must be added to the `outputs` for their soft response to have the `wanted` mean.
double shift_to_mean(const Response& response, std::span<const double> outputs,
                     std::span<const double> weights, double wanted);

// It leaves any other model as it is.
void level_on_mean(const Data& data, Model& model);

}  // namespace fastelm::guided
