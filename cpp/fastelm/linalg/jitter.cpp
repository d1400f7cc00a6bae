#include "fastelm/linalg/jitter.hpp"

#include <cmath>

namespace fastelm {

std::optional<Matrix> cholesky_with_jitter(Team& team, ConstView s, double first_jitter) {
  double largest = std::numeric_limits<double>::min();
  for (Index j = 0; j < s.rows; ++j) largest = std::max(largest, s(j, j));
  const double last_jitter = std::max(largest, first_jitter);
  for (double jitter = first_jitter; jitter <= last_jitter && std::isfinite(jitter);
       jitter = std::max(4 * jitter, kEpsilon * largest)) {
    Matrix r = copy_of(team, s);
    add_to_diagonal(r, jitter);
    if (cholesky(team, r) < r.rows) continue;
    clear_lower(r);
    if (!std::isfinite(max_abs(r))) break;
    return r;
  }
  return {};
}

}  // namespace fastelm
