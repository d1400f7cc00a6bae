// What the whole model loses on held-out rows when one of the user's columns is shuffled.
//
// That is the mean, over all pairs of rows, of the rise in the first one's loss when it takes the
// second one's cell. It is estimated from a weighted sample of such swaps, which favours the rows
// of rare classes and extreme targets, the cells that differ, and the columns that show an effect.
#pragma once

#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

// For each column of X, at least zero. That of an origin stands at its first column. The loss is
// the log loss, or else the sum of the targets' squared errors, each over its variance.
std::vector<double> importances(const Data& data, std::span<const Trial> trials, Random random);
Footprint importances_footprint(const Shape& shape);

}  // namespace fastelm::guided
