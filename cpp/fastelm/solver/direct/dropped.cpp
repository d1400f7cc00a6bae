// An SVD is one LAPACK call, which can be neither shared nor stopped, so only a small triangle gets
// one. For a large one and the cutoff c, the matrix
//
//     M = c^2 (R'R + c^2 I)^-1
//
// has the eigenvalue c^2 / (s^2 + c^2) for each singular value s, which is at least 1/2 exactly if
// s is dropped. It comes from the QR of [R; c I], so R is never squared, and its error is the SVD's
// own: eps * sigma_max / c. Products with M then do the rest.
#include "fastelm/solver/direct/dropped.hpp"

#include <cmath>

#include "fastelm/linalg/pivoted_cholesky.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/linalg/tiles.hpp"
#include "fastelm/solver/direct/norms.hpp"
#include "fastelm/solver/direct/thresholds.hpp"

namespace fastelm::solver {
namespace {

Matrix by_svd(ConstView r, double rcond) {
  const Svd parts = svd(r);
  const Index rank = parts.rank_above(rcond * parts.s[0]);
  return transposed(parts.vt.row_range(rank, r.rows - rank));
}

// F with F F' = S, but for a remainder whose diagonal is at most `least`.
Matrix low_rank_factor(Team& team, Matrix s, double least) {
  std::vector<Index> order;
  const Index rank = pivoted_cholesky(team, s, std::sqrt(least), order);
  Matrix factor = Matrix::zeros(s.rows, rank);
  for (Index j = 0; j < s.rows; ++j) {
    for (Index k = 0; k < std::min(j + 1, rank); ++k) factor(order[j], k) = s(k, j);
  }
  return factor;
}

// A B, where that is symmetric: strips of it are computed down to the diagonal, and mirrored.
Matrix product_if_symmetric(Team& team, ConstView a, Op op_a, ConstView b) {
  constexpr Index kStrip = 120;
  Matrix c(b.cols, b.cols);
  team.for_blocks(b.cols, kStrip, [&](Index first, Index count) {
    multiply(team, 1, rows_of(a, op_a, 0, first + count), op_a, b.columns(first, count), Op::N, 0,
             c.block(0, first, first + count, count));
  });
  mirror_upper(c);
  return c;
}

// Moves the eigenvalues of the symmetric S from [-1, 1] to -1 and 1, by the Newton-Schulz step
// s -> a s (3 - (a s)^2) / 2. With a = 1 it converges quadratically, and before that a larger a
// drives the small ones apart faster.
void take_sign(Team& team, Matrix& s) {
  constexpr int kStretchedSteps = 6, kMostSteps = 120;  // the latter parts eigenvalues eps apart
  constexpr double kStretch = 1.5;
  for (int step = 0; step < kMostSteps; ++step) {
    Matrix factor = gram(team, s, Op::N);
    mirror_upper(factor);
    add_to_diagonal(factor, -1);
    const double defect = std::sqrt(sum_squares(factor));
    const double a = step < kStretchedSteps && defect > 0.9 ? kStretch : 1;
    scale(factor, -a * a * a / 2);
    add_to_diagonal(factor, a * (3 - a * a) / 2);
    s = product_if_symmetric(team, s, Op::N, factor);
    if (defect < std::sqrt(kEpsilon)) return;
  }
}

// Orthonormal columns that span the eigenvectors of M with eigenvalues from 1/2 to 1.
Matrix upper_half(Team& team, Matrix m) {
  // Rounding can take an eigenvalue well past 1, for which the shift alone leaves room.
  add_to_diagonal(m, -0.5 + 4 * kEpsilon);  // a singular value at the cutoff itself is dropped
  take_sign(team, m);
  add_to_diagonal(m, 1);
  scale(m, 0.5);
  // While a projector has any rank left, its trace is at least 1.
  const double least = 0.25 / double(m.rows);
  return low_rank_factor(team, std::move(m), least);
}

Matrix by_products(Team& team, ConstView r, double rcond) {
  const double error = kEpsilon / rcond;
  const double cutoff = rcond * triangle_norm(team, r, error / tolerance::kNormMargin);
  Matrix stacked = with_ridge(team, r, cutoff);
  scale(stacked, 1 / cutoff);
  Matrix m = copy_of(team, stacked);
  invert_triangular(team, m);
  square_triangular(team, m);
  mirror_upper(m);

  // The factor leaves out eigenvalues up to some e, and is then off by e. Three more products with
  // M make that e^4, where a direction with that eigenvalue may be off by error * sqrt(e).
  const double least = std::pow(error, 1 / 3.5) / double(r.rows);
  const Matrix factor = low_rank_factor(team, copy_of(team, m), least);
  if (factor.empty()) return Matrix(r.rows, 0);
  const Matrix near =
      Qr(team, product(team, m, Op::N, product(team, m, Op::N, factor))).thin_q(team);
  const Matrix within =
      upper_half(team, product_if_symmetric(team, near, Op::T, product(team, m, Op::N, near)));
  Matrix dropped = product(team, near, Op::N, within);
  solve_cholesky(team, stacked, dropped);
  return dropped;
}

}  // namespace

Matrix dropped_directions(Team& team, ConstView r, double rcond) {
  if (rcond >= 1) return identity(r.rows);
  if (clears_cutoff(condition_estimate(team, r), rcond)) return Matrix(r.rows, 0);
  const bool suits_products = r.rows > tuning::kMostSvdOrder && rcond >= tolerance::kLeastRcond;
  return suits_products ? by_products(team, r, rcond) : by_svd(r, rcond);
}

}  // namespace fastelm::solver
