// Making a finished model smaller and quicker.
//
// The hinges and radial neurons of several rounds and splits tell much the same. So such terms are
// dropped one by one, and the others scaled to make up for them, while the outputs hardly change.
// Then the numbers lose their last bits, which a file does not have to store.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

// It leaves the lookups as they are.
void compact(const Data& data, Model& model);

Footprint compact_footprint(const Shape& shape);

}  // namespace fastelm::guided
