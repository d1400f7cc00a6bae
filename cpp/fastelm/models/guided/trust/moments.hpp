// Makes a few rows stand for many in the ways that their columns go together.
//
// A hundred random rows miss a correlation, or any other mixed moment, by about a tenth. The effect
// of an interaction would be measured from a base that is as far off.
#pragma once

#include <functional>

#include "fastelm/models/guided/random.hpp"

namespace fastelm::guided {

// `scores` (columns x rows) are to have the means of all products of two or three columns that
// `sample` (its rows x columns) has, under `weights` that sum to 1. Two cells of a column are
// exchanged wherever that brings them closer, and exchange(column, row, other row) is told.
// A product counts by the product of its columns' `emphasis`, which is at most 1.
void match_moments(ConstView scores, ConstView sample, std::span<const double> weights,
                   std::span<const double> emphasis, Random random,
                   const std::function<void(Index, Index, Index)>& exchange);

}  // namespace fastelm::guided
