#include "fastelm/sweep/probes.hpp"

#include <cmath>

namespace fastelm::sweep {

Matrix probes(Index rows, Index cols) {
  const double half_range = std::sqrt(3.0);
  Matrix result(rows, cols);
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < rows; ++i) {
      // SplitMix64 of the position (Steele, Lea and Flood, 2014).
      std::uint64_t z = (std::uint64_t(j) << 32 | std::uint64_t(i + 1)) * 0x9e3779b97f4a7c15;
      z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
      z = (z ^ z >> 27) * 0x94d049bb133111eb;
      result(i, j) = double(std::int64_t(z ^ z >> 31)) * 0x1p-63 * half_range;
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
