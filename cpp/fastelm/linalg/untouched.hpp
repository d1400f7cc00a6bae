// Zeros that cost nothing until they are written.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm {

// As `upper_storage`, but zero throughout, so that it may also be read below its diagonal.
Matrix untouched_zeros(Team& team, Index rows, Index cols);

}  // namespace fastelm
