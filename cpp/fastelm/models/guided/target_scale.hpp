// The scale on which numeric targets are fitted.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

// May replace the targets of the `splits`, which are those of `data`.
void choose_response(const Data& data, std::span<Split> splits, Random random);

}  // namespace fastelm::guided
