// Cholesky with diagonal pivoting, for a team. LAPACK's pstrf can be neither shared nor stopped.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm {

// P'AP = R'R in the upper triangle of A, until no pivot is above `least`. Returns the number of
// rows of R, and in `order` the columns of A that P picks. Cost: n^3 / 3.
Index pivoted_cholesky(Team& team, View a, double least, std::vector<Index>& order);

}  // namespace fastelm
