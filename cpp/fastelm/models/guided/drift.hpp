// The level of numeric targets that drift in time.
//
// The blend's constant is fitted to the held-out rows, so it knows how far their period drifted. A
// model in use cannot know that of the future, and can only start from the level that it last saw.
// Both the finished model and the trials that stand for it are therefore levelled on the latest of
// the rows that they were fitted to.
#pragma once

#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

// Both leave things as they are for classes, and for a table without times.
void level_on_latest(const Data& data, Model& model);
// The trial's outputs for its held-out rows.
Matrix levelled_outputs(const Data& data, const Trial& trial);

}  // namespace fastelm::guided
