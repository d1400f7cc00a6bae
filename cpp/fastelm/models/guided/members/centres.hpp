// Centres for radial neurons that lie where the rows do, and from which no row can be read.
//
// A centre is made of four guiding rows that lie near each other, but are no near copies. Its
// numbers are a random mixture of theirs, in which no row has more than half. Each of its
// categories comes whole from one of the four, since the majority's would often spell out a row.
//
// Mixtures alone lie in the planes through their rows, and the planes of many meet in those rows.
// So each number is also blurred, by a share of how much the four differ in it.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

// A centre near each of the first `count` rows of split `s`, in the columns of the result and in
// the squashed warp. `placed` has the split's rows in the space whose `norm` says which are near.
FloatMatrix mixed_centres(const Data& data, Index s, ConstFloats placed, Norm norm, Index count,
                          Random random);

}  // namespace fastelm::guided
