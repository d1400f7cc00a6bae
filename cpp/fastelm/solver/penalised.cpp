#include "fastelm/solver/penalised.hpp"

#include <cmath>
#include <stdexcept>

#include "fastelm/linalg/jitter.hpp"

namespace fastelm {
namespace {

constexpr Index kColumnsPerTask = 128;

// The upper triangle of S + p R, with the allowance for rounding.
Matrix penalised_scatter(Team& team, const Summary& scatter, const PenaltyMatrix& penalty,
                         double rounding) {
  const Index n = penalty.matrix.rows;
  Matrix system(n, n);
  team.for_blocks(n, kColumnsPerTask, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      std::copy_n(scatter.moments.column(j), j + 1, system.column(j));
      system(j, j) += penalty.diagonal(j) + rounding * uncentred_squares(scatter, j);
      if (penalty.is_diagonal()) continue;
      add_scaled(penalty.strength, penalty.matrix.block(0, j, j, 1), system.block(0, j, j, 1));
    }
  });
  return system;
}

std::optional<Matrix> factor_of(Team& team, const Summary& scatter, const PenaltyMatrix& penalty,
                                double rounding) {
  const Index n = penalty.matrix.rows;
  double mean_squares = 0;
  for (Index j = 0; j < n; ++j) mean_squares += uncentred_squares(scatter, j) / double(n);
  if (!std::isfinite(mean_squares)) {
    throw std::invalid_argument("the summary of the rows holds a NaN or an infinity");
  }
  // Nearly every system needs no jitter, and is then factored in place, which saves a copy.
  Matrix system = penalised_scatter(team, scatter, penalty, rounding);
  if (cholesky(team, system) == n) return system;
  system = penalised_scatter(team, scatter, penalty, rounding);
  return cholesky_with_jitter(team, system, rounding * mean_squares);
}

// mean(t) - mean(h) B, which is the best intercept for these rows.
Matrix best_intercept(const Summary& scatter, ConstView weights) {
  Matrix intercept = copy_of(scatter.mean.row_range(weights.rows, weights.cols));
  blas::gemm(-1, weights, Op::T, scatter.mean.row_range(0, weights.rows), Op::N, 1, intercept);
  return intercept;
}

}  // namespace

double uncentred_squares(const Summary& scatter, Index j) {
  return scatter.moments(j, j) + scatter.weight * scatter.mean(j, 0) * scatter.mean(j, 0);
}

AffineMap solve_penalised(Team& team, const Summary& scatter, const PenaltyMatrix& penalty,
                          double rounding) {
  const Index n = penalty.matrix.rows;
  Matrix weights = copy_of(scatter.moments.block(0, n, n, scatter.moments.cols - n));
  if (const auto factor = factor_of(team, scatter, penalty, rounding)) {
    solve_cholesky(team, *factor, weights);
  } else {
    fill(weights, 0);
  }
  Matrix intercept = best_intercept(scatter, weights);
  return {std::move(weights), std::move(intercept)};
}

// The error is |Hc B - Tc|^2, plus the total weight times that of the mean row.
double squared_error(Team& team, const Summary& scatter, const AffineMap& map) {
  const ConstView weights = map.weights;
  const Index n = weights.rows;
  if (scatter.moments.rows != n + weights.cols) {
    throw std::invalid_argument("the summary must hold the squares of the readout's targets");
  }
  Matrix bias = best_intercept(scatter, weights);
  add_scaled(-1, map.intercept, bias);
  double error = scatter.weight * sum_squares(bias);
  const Matrix fitted = symmetric_product(team, scatter.moments.leading(n), weights);
  for (Index k = 0; k < weights.cols; ++k) {
    error += scatter.moments(n + k, n + k);
    for (Index j = 0; j < n; ++j) {
      error += weights(j, k) * (fitted(j, k) - 2 * scatter.moments(j, n + k));
    }
  }
  return error;
}

}  // namespace fastelm
