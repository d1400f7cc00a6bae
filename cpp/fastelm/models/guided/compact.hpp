// Making a finished model smaller and quicker.
#pragma once

#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

void compact(const Data& data, std::span<const Trial> trials, Model& model);

}  // namespace fastelm::guided
