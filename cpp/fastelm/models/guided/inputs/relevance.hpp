// Which of too many columns are worth holding densely.
#pragma once

#include "fastelm/models/guided/rows.hpp"

namespace fastelm::guided {

// For each input, its squared correlations with the targets, summed; or those of its square, if
// that is more, which finds a column whose middle is unlike both its ends. The input is first
// clipped to its usual values and measured from their middle, so no wild cell and no offset can
// hide it. The rows are in random order. The cost follows the stored entries.
std::vector<double> relevance(const WidenedTable& table, std::span<const Row> rows);

}  // namespace fastelm::guided
