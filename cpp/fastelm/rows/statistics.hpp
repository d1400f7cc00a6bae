// What a scaling needs to know of each column of X.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

// d x 5: the weighted mean and standard deviation, the minimum, the maximum, and the share of the
// weight that is not on zeros. A weight of 2 counts as a repeated row, and 0 as an absent one.
Matrix column_statistics(Team& team, const UserMatrix& features, std::span<const double> weights);

}  // namespace fastelm
