// What a column's values have in common whatever their unit, offset and rounding: their order.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

// A few units in the last place of a float64 and of a float32, as shares of a number's size.
inline constexpr double kDoubleRounding = 8 * kEpsilon, kFloatRounding = 0x1p-21;

// Replaces each of the ascending values by the least one that differs from it only by rounding, as
// 0.3 does from 0.1 + 0.2.
//
// No fixed tolerance can tell: 1.7e9 and 1.7e9 + 1 are two timestamps, while the sines of two equal
// hours differ by 1e-11. But rounding leaves gaps that are far narrower than all the others, and
// that holds in any unit and at any offset.
void tie_roundings(std::span<double> ascending);

// For each of the rows, a hash of its cells' ranks among those rows. Rows have the same key if they
// are equal up to rounding, and keys are the same for dense and sparse X. Cost: a sort per column.
std::vector<std::uint64_t> rank_keys(Team& team, const UserMatrix& x, Indices rows);

}  // namespace fastelm
