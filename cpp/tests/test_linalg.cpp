#include "allocations.hpp"
#include "check.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/solve.hpp"

namespace fastelm::test {
namespace {

static_assert(std::is_convertible_v<Matrix&, View> && !std::is_convertible_v<const Matrix&, View>);
static_assert(!std::is_assignable_v<decltype(std::declval<const Matrix&>()(0, 0)), double>);
static_assert(std::is_same_v<decltype(std::declval<const Matrix&>().leading(1)), ConstView>);

constexpr std::pair<Index, Index> kShapes[] = {{1, 1}, {300, 70}, {130, 130}, {50, 210}};
constexpr double kRounding = 300 * kEpsilon;

TEST(qr_is_orthogonal_and_gives_the_matrix_back) {
  for (const auto& [rows, cols] : kShapes) {
    const Matrix a = random_matrix(rows, cols);
    Qr qr(team, copy_of(a));
    const Matrix r = std::move(qr.r), q = std::move(qr).thin_q(team);
    CHECK(relative_error(product(team, q, Op::N, r), a) < kRounding);
    CHECK(relative_error(product(team, q, Op::T, q), identity(q.cols)) < kRounding);
  }
}

TEST(absorbed_rows_and_cholesky_factor_the_gram_matrix) {
  const Matrix a = random_matrix(500, 200), expected = product(team, a, Op::T, a);
  Matrix absorbed = Qr(team, copy_of(a.row_range(0, 250))).r, factor = gram(team, a, Op::T);
  absorb_rows(team, absorbed, copy_of(a.row_range(250, 250)));
  CHECK(cholesky(team, factor) == 200);
  CHECK(relative_error(product(team, absorbed, Op::T, absorbed), expected) < kRounding);
  CHECK(relative_error(product(team, factor, Op::T, factor), expected) < kRounding);
}

TEST(pivoting_reveals_the_rank) {
  CHECK(pivoted_qr(team, random_matrix(team, 90, 60, 17), 60, 1e-10, 1e-9).count == 17);
}

TEST(solve_applies_a_pseudo_inverse_that_meets_the_penrose_conditions) {
  for (const auto& [rows, cols] : kShapes) {
    const Matrix a = random_matrix(team, rows, cols, std::min<Index>(rows, 20));
    Matrix inverse = solver::pseudo_inverse_of_tall(team, UserMatrix::of(a), kRounding);
    if (rows < cols) inverse = transposed(inverse);
    const Matrix left = product(team, a, Op::N, inverse), right = product(team, inverse, Op::N, a);
    CHECK(relative_error(product(team, left, Op::N, a), a) < kRounding);
    CHECK(relative_error(product(team, right, Op::N, inverse), inverse) < kRounding);
    CHECK(relative_error(transposed(left), left) < kRounding);
    CHECK(relative_error(transposed(right), right) < kRounding);
    const Matrix t = random_matrix(rows, 2), expected = product(team, inverse, Op::N, t);
    CHECK(relative_error(solver::solve(team, a, t, 0, kRounding), expected) < 10 * kRounding);
  }
}

TEST(the_estimates_of_memory_are_near_the_peaks) {
  const auto check = [](double estimate, double peak) {
    CHECK(peak < 1.05 * estimate);
    CHECK(estimate < 3 * peak + 16e6);
  };
  struct Job {
    Index rows, cols, n_targets, n_penalties;
  };
  for (const auto& [rows, cols, n_targets, n_penalties] : {Job{6000, 150, 1, 1},
                                                           {150, 6000, 3, 4},
                                                           {400, 320, 1, 4},
                                                           {2500, 8, 300, 6},
                                                           {30, 2000, 100, 6}}) {
    for (Index rank : {std::min(rows, cols), std::min(rows, cols) * 9 / 10}) {
      const Matrix h = random_matrix(team, rows, cols, rank), t = random_matrix(rows, n_targets);
      const auto bytes = solver::solve_bytes(rows, cols, n_targets, n_penalties);
      const std::vector<double> penalties(n_penalties, 1);
      const auto peak_at = [&](double rcond) {
        return peak_allocated_bytes([&] {
          solver::solve(team, UserMatrix::of(h), UserMatrix::of(t), {}, penalties, rcond);
        });
      };
      check(bytes.corrected, peak_at(kEpsilon));
      check(bytes.householder, peak_at(1e-3));
      check(solver::pseudo_inverse_bytes(rows, cols), peak_allocated_bytes([&] {
              solver::pseudo_inverse_of_tall(team, UserMatrix::of(h), 1e-3);
            }));
    }
  }
}

TEST(a_ridge_holds_no_copy_of_h) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{30'000, 100}, {100, 30'000}}) {
    const Matrix h = random_matrix(rows, cols), t = random_matrix(rows, 2);
    const double peak = peak_allocated_bytes([&] { solver::solve(team, h, t, 1, kEpsilon); });
    CHECK(peak < 0.5 * sizeof(double) * double(rows * cols));
  }
}

}  // namespace
}  // namespace fastelm::test
