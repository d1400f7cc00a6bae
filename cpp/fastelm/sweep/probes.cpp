#include "fastelm/sweep/probes.hpp"

#include <cmath>

#include "fastelm/simd/hash.hpp"

namespace fastelm::sweep {

Matrix probes(Index rows, Index cols) {
  const double half_range = std::sqrt(3.0);
  Matrix result(rows, cols);
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < rows; ++i) {
      result(i, j) = double(std::int64_t(simd::mix(0, j << 32 | i))) * 0x1p-63 * half_range;
    }
  }
  return result;
}

double probed_norm(ConstView image) {
  const double squares = sum_squares(image) / double(image.cols);
  return std::isnan(squares) ? std::numeric_limits<double>::infinity() : std::sqrt(squares);
}

Matrix probe_inverse(Team& team, ConstView r) {
  Matrix image = probes(r.rows);
  solve_triangular(team, Side::Left, r, Op::T, image);
  return image;
}

}  // namespace fastelm::sweep
