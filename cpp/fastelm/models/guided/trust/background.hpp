// The made-up rows against which a prediction is explained.
//
// Each of the user's columns gets evenly spaced quantiles of its values, or its categories in their
// shares. A number that few rows have is mixed with its neighbours, and the category of a single
// row counts as unknown. The cells are then dealt to the rows by a Gaussian copula, whose draws are
// sums of all the training rows' ranks with random signs. So the columns keep their rank
// correlations, and no made-up row owes more to one training row than to another.
#pragma once

#include "fastelm/models/guided/footprint.hpp"
#include "fastelm/models/guided/rows.hpp"

namespace fastelm::guided {

// In the units of X, with a column for each. Most care goes to the columns of most importance.
Matrix background_rows(Team& team, const Table& table, std::span<const Row> rows, Random random,
                       std::span<const double> importances);
Footprint background_footprint(const Shape& shape);

}  // namespace fastelm::guided
