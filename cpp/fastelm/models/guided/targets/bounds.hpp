// The bounds that a numeric target's mean keeps.
#pragma once

#include "fastelm/models/guided/rows.hpp"

namespace fastelm::guided {

// A hard response for each numeric target. Its least or greatest value is a bound only if rows pile
// up there, as where a scale ends. Otherwise a target that was never negative has a floor of zero.
std::vector<Response> bounds_of(const Table& table, std::span<const Row> rows);

}  // namespace fastelm::guided
