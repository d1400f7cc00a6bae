#include "fastelm/solver/probes.hpp"

#include <cmath>

#include "fastelm/simd/hash.hpp"

namespace fastelm::solver {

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

// For any unit vector u, |H'u| bounds sigma_max from below, and the running sum of its squares does
// so for every width. Two vectors u are iterated on the narrowest width, and two on the widest.
void set_cutoffs(Team& team, const Problem& problem, Widths& widths) {
  const auto normalise_columns = [](View a) {
    for (Index j = 0; j < a.cols; ++j) {
      if (const double squares = column_squares(a, j))
        scale(a.columns(j, 1), 1 / std::sqrt(squares));
    }
  };
  constexpr Index kEach = 2;
  const ConstView h = problem.h.columns(0, widths.back().size);
  Matrix right = probes(h.cols, 2 * kEach), left(h.rows, 2 * kEach);
  for (int pass = 0; pass < tolerance::kPowerPasses; ++pass) {
    fill(right.block(widths.front().size, 0, h.cols - widths.front().size, kEach), 0);
    normalise_columns(right);
    multiply(team, 1, h, Op::N, right, Op::N, 0, left);
    normalise_columns(left);
    multiply(team, 1, h, Op::T, left, Op::N, 0, right);
  }
  const Index training_rows = problem.folds.most_training_rows();
  double squares[2 * kEach] = {};
  for (Index done = 0; Width& width : widths) {
    const ConstView added = right.row_range(done, width.size - done);
    for (Index j = 0; j < added.cols; ++j) squares[j] += column_squares(added, j);
    done = width.size;
    width.norm = std::sqrt(std::ranges::max(squares));
    width.cutoff = cutoff_of(training_rows, width.neurons, width.norm);
  }
}

}  // namespace fastelm::solver
