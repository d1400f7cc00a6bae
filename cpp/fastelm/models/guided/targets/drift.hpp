// Targets that drift in time.
//
// The blend's constant is fitted to the held-out rows, so it knows how far their period drifted. A
// model in use cannot know that of the future, and can only start from the level that it last saw.
// Both the finished model and the trials that stand for it are therefore levelled on the latest of
// the rows that they were fitted to.
#pragma once

#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

// The share of the first split's held-out rows that lie outside its guiding rows' range in column
// j.
double share_outside(const Data& data, Index j);

// Whether the numeric targets take a step or a turn among the held-out rows, and a column of X
// tells the time. Those rows guide no neuron, so the last solve would put that down to the season,
// or the finished `model` would have the new level at all times.
// For classes, whether one of them surges there.
bool misses_a_late_change(const Data& data, std::span<const Trial> trials, const Model& model);

// In time, this trial holds out every row that another does.
const Trial& longest(std::span<const Trial> trials);

// Lowers the weights of the older guiding rows, as far as a linear model of the held-out ones
// gains.
void fade_older_rows(const Data& data, std::span<Split> splits);

// Both leave things as they are for classes, and for a table without times.
void level_on_latest(const Data& data, Model& model);
// The trial's outputs for its held-out rows.
Matrix levelled_outputs(const Data& data, const Trial& trial);

}  // namespace fastelm::guided
