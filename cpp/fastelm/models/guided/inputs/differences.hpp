// Differences of close columns, such as the start and the end of a trip, as inputs of their own.
//
// Such a difference can be a millionth of either column's spread. Warps, penalties and float32 all
// lose it, so it is taken first, from the cells as they are.
#pragma once

#include "fastelm/models/guided/rows.hpp"

namespace fastelm::guided {

// For each column that follows an earlier one closely, what the closest leaves unexplained. The
// factors are medians, so filled-in gaps do not move them. The rows are in random order.
std::vector<Difference> close_differences(Team& team, const Table& table,
                                          std::span<const Row> rows);

}  // namespace fastelm::guided
