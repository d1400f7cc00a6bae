#include "fastelm/evidence/coarse.hpp"

#include <cmath>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// Rows [A Y] with A'A = S and A'Y = C: the centred rows themselves if they are few, else [R Q'Tc].
Matrix root_of_sums(Team& team, const Evidence& evidence) {
  const Sample& sample = evidence.sample;
  if (!sample.complete || sample.size() > evidence.n_neurons) {
    return summary_in(team, evidence, Form::kTriangle).moments;
  }
  Matrix columns = trained_columns(team, evidence, evidence.n_neurons);
  const Summary first = summarise(team, columns, sample.weights, evidence.n_neurons, Form::kNone);
  for (Index i = 0; i < columns.cols; ++i) {
    add_scaled(-1, first.mean, columns.columns(i, 1));
    scale(columns.columns(i, 1), std::sqrt(sample.weights[i]));
  }
  return transposed(team, columns);
}

// Uniform entries of mean 0 and variance 1 / rows.
Matrix random_matrix(Key seed, Index rows, Index cols) {
  Matrix result(rows, cols);
  const double width = std::sqrt(12 / double(rows));
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < rows; ++i) {
      result(i, j) = width * (double(simd::mix(seed, j * rows + i)) * 0x1p-64 - 0.5);
    }
  }
  return result;
}

}  // namespace

Coarse coarsen(Team& team, const Evidence& evidence, ConstView weights, const Coarsening& how) {
  const Index width = evidence.n_neurons, n_outputs = evidence.n_outputs();
  if (weights.rows != width || weights.cols != n_outputs || how.rank < 1) {
    throw std::invalid_argument("the output weights do not match the sums");
  }
  const Matrix root = root_of_sums(team, evidence);
  const ConstView a = root.columns(0, width);
  const Key secret = simd::hash_row(root.data, root.rows * root.cols);

  const Matrix probes = random_matrix(simd::mix(secret, 0), width, how.rank);
  const Matrix q = Qr(team, product(team, a, Op::N, probes)).thin_q(team);
  Matrix f = product(team, q, Op::T, a), outside = copy_of(team, a);
  multiply(team, -1, q, Op::N, f, Op::N, 1, outside);
  if (how.mixes) f = product(team, random_matrix(simd::mix(secret, 1), f.rows, f.rows), Op::N, f);

  // C' = A'(Y - A B) + S' B, and the change in the penalty of dropout.
  Matrix errors = copy_of(root.columns(width, n_outputs));
  multiply(team, -1, a, Op::N, weights, Op::N, 1, errors);
  Coarse coarse{transposed(f), Matrix(width, 1), product(team, a, Op::T, errors)};
  multiply(team, 1, f, Op::T, product(team, f, Op::N, weights), Op::N, 1, coarse.cross);
  for (Index j = 0; j < width; ++j) {
    const double remainder = coarse.remainder(j, 0) = column_squares(outside, j);
    const double gained = column_squares(f, j) + remainder - column_squares(a, j);
    add_scaled(remainder + how.dropout_odds * gained, weights.row_range(j, 1),
               coarse.cross.row_range(j, 1));
  }
  return coarse;
}

Matrix coarse_moments(Team& team, ConstView factor, ConstView remainder, ConstView cross) {
  const Index width = remainder.rows;
  if (factor.rows != width || cross.rows != width) {
    throw std::invalid_argument("the parts of the sums differ in their neurons");
  }
  Matrix moments = zeros(team, width, width + cross.cols);
  rank_update(team, 1, factor, Op::N, 1, moments.leading(width));
  for (Index j = 0; j < width; ++j) moments(j, j) += remainder(j, 0);
  copy(cross, moments.columns(width, cross.cols));
  return moments;
}

}  // namespace fastelm
