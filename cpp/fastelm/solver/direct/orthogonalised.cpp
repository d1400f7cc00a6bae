// With R'R = A'A, the columns of Q = A R^-1 are orthonormal only to eps * kappa^2. Doing the same
// to Q mends that, but costs as much again. So the first few columns, the head, are made
// orthonormal on their own, and projected out of the rest. Any few random neurons span the
// directions of H's large singular values, and what is left is then so well conditioned that once
// is often enough.
#include "fastelm/solver/direct/orthogonalised.hpp"

#include <cmath>

#include "fastelm/solver/direct/norms.hpp"
#include "fastelm/solver/direct/thresholds.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// Rows of Q', which are held as they are made, and the triangle for which A = QR throughout.
class Orthogonalisation {
 public:
  Orthogonalisation(Team& team, View columns)
      : team_(team), q_(columns), r_(zeros(team, columns.rows, columns.rows)) {
    add_to_diagonal(r_, 1);
  }

  ConstView triangle() const { return r_; }

  // One Cholesky step on some of the vectors. False if they are dependent to its precision; or, and
  // before the products of the others are paid for, if the first have an eigenvalue under `floor`.
  bool normalise(Index first, Index count, double floor = 0) {
    const Index pilot = count / tuning::kPilotDivisor, rest = count - pilot;
    const View all = q_.row_range(first, count);
    const ConstView leading = all.row_range(0, pilot), later = all.row_range(pilot, rest);
    Matrix s = zeros(team_, count, count);
    rank_update(team_, 1, leading, Op::N, 0, s.leading(pilot));
    Matrix lowered = copy_of(s.leading(pilot));
    add_to_diagonal(lowered, -floor);
    if (cholesky(team_, lowered) < pilot) return false;
    multiply(team_, 1, leading, Op::N, later, Op::T, 0, s.block(0, pilot, pilot, rest));
    rank_update(team_, 1, later, Op::N, 0, s.block(pilot, pilot, rest, rest));
    if (cholesky(team_, s) < count) return false;
    solve_triangular(team_, Side::Left, s, Op::T, all);
    multiply_triangular(team_, Side::Left, s, Op::N,
                        r_.block(first, first, count, r_.cols - first));
    return true;
  }

  // Takes the first `count` vectors, which are orthonormal, out of the others, which are untouched.
  void project_out_head(Index count) {
    const Index rest = q_.rows - count;
    const View head = q_.row_range(0, count), others = q_.row_range(count, rest);
    const Matrix shares = product(team_, head, Op::N, others, Op::T);
    multiply(team_, -1, shares, Op::T, head, Op::N, 1, others);
    add_scaled(1, shares, r_.block(0, count, count, rest));
  }

 private:
  Team& team_;
  View q_;
  Matrix r_;
};

}  // namespace

bool invert_by_gram(Team& team, View columns, double rcond) {
  const Index n = columns.rows, head = n / tuning::kHeadDivisor;
  const Matrix w = probes(n), image = product(team, columns, Op::T, w);
  Orthogonalisation qr(team, columns);
  // Twice is enough, for both (Giraud, Langou and Rozloznik, 2005).
  if (!qr.normalise(0, head) || !qr.normalise(0, head)) return false;
  for (int pass = 0; pass < 2; ++pass) qr.project_out_head(head);
  const ConstView r = qr.triangle();
  const double pilot_trace = sum_squares(r.row_range(0, head)) / tuning::kPilotDivisor;
  if (!qr.normalise(head, n - head, tuning::kPilotResolved * pilot_trace)) return false;

  double kappa = 0;
  const auto is_clear_of_cutoff = [&] {
    kappa = condition_estimate(team, r);
    return clears_cutoff(kappa, std::max(rcond, kEpsilon));
  };
  if (!is_clear_of_cutoff()) return false;
  // Whether X A = I on the probes, given X A w.
  const auto restores_probes = [&](Matrix found) {
    add_scaled(-1, w, found);
    return probed_norm(found) <= tolerance::kInverseError * std::sqrt(double(n)) * kEpsilon * kappa;
  };
  Matrix found = product(team, columns, Op::N, image);
  solve_triangular(team, Side::Left, r, Op::N, found);
  if (!restores_probes(std::move(found))) {
    // The second Gram matrix can show a tiny singular value that the first one's rounding hid.
    if (!qr.normalise(0, n) || !is_clear_of_cutoff()) return false;
  }
  solve_triangular(team, Side::Left, r, Op::N, columns);
  return restores_probes(product(team, columns, Op::N, image));
}

}  // namespace fastelm::solver
