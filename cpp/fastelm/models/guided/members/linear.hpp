// The linear members, which are hard to beat on few rows or very many columns.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

// A ridge on the columns through their straight warp.
Member fit_linear(const Data& data);
Footprint linear_footprint(const Shape& shape);

// Least squares on every column of an X that is too wide for the other members, by conjugate
// gradients. Stopping them early acts as the penalty. Each step costs two passes over the stored
// entries of X, which is never copied.
Member fit_wide_linear(const Data& data);
Footprint wide_linear_footprint(const Shape& shape);

}  // namespace fastelm::guided
