// The made-up rows against which a prediction is explained.
#pragma once

#include "fastelm/models/guided/rows.hpp"

namespace fastelm::guided {

// In the units of X, with a column for each. None is a training row.
Matrix background_rows(Team& team, const Table& table, std::span<const Row> rows, Random random);

}  // namespace fastelm::guided
