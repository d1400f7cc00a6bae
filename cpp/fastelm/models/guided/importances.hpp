// What the whole model loses on held-out rows when one of the user's columns is shuffled.
#pragma once

#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

// For each column of X, at least zero. That of an origin stands at its first column.
std::vector<double> importances(const Data& data, std::span<const Trial> trials, Random random);
Footprint importances_footprint(const Shape& shape);

}  // namespace fastelm::guided
