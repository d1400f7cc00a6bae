#include "fastelm/evidence/summary.hpp"

#include <cmath>

#include "fastelm/linalg/jitter.hpp"
#include "fastelm/linalg/qr.hpp"

namespace fastelm {
namespace {

// The rows that join a triangle at once.
constexpr Index kTriangleBlock = 2048;

// Column i becomes sqrt(w_i) (column i - origin).
void shift_and_weigh(double* column, const double* origin, Index length, double weight) {
  const double root = std::sqrt(weight);
  for (Index j = 0; j < length; ++j) column[j] = root * (column[j] - origin[j]);
}

Summary first_moments(ConstView columns, std::span<const double> weights) {
  Summary summary{Form::kNone, 0, Matrix::zeros(columns.rows, 1), {}};
  for (double weight : weights) summary.weight += weight;
  // Measuring from one of the columns makes the mean of a constant exact.
  const double* origin = columns.column(0);
  for (Index i = 0; i < columns.cols; ++i) {
    const double share = weights[i] / summary.weight, *column = columns.column(i);
    for (Index j = 0; j < columns.rows; ++j) summary.mean(j, 0) += share * (column[j] - origin[j]);
  }
  add_scaled(1, columns.columns(0, 1), summary.mean);
  return summary;
}

// The centred moments of two sets together are those of each, plus those of one more row,
// sqrt(w1 w2 / (w1 + w2)) (mean2 - mean1) (Chan, Golub and LeVeque, 1979). This writes that row to
// `extra` as a column, and gives `summary` the weight and the mean of both sets. It returns the
// sign with which that row counts: that of w1 w2 / (w1 + w2).
double pool_means(Summary& summary, const Summary& other, View extra) {
  const double share = other.weight / (summary.weight + other.weight);
  const double extra_weight = summary.weight * share;
  copy(other.mean, extra);
  add_scaled(-1, summary.mean, extra);
  add_scaled(share, extra, summary.mean);
  scale(extra, std::sqrt(std::abs(extra_weight)));
  summary.weight += other.weight;
  return extra_weight < 0 ? -1 : 1;
}

}  // namespace

Summary summarise(Team& team, ConstView columns, std::span<const double> weights, Index n_neurons,
                  Form form) {
  Summary summary = first_moments(columns, weights);
  summary.form = form;
  if (form == Form::kNone) return summary;
  Matrix centred = copy_of(team, columns);
  for (Index i = 0; i < centred.cols; ++i) {
    shift_and_weigh(centred.column(i), summary.mean.data, centred.rows, weights[i]);
  }
  summary.moments = zeros(team, n_neurons, centred.rows);
  if (form == Form::kTriangle) {
    absorb_rows(team, summary.moments, transposed(team, centred));
    return summary;
  }
  const Index n_outputs = centred.rows - n_neurons;
  const ConstView h = centred.row_range(0, n_neurons), t = centred.row_range(n_neurons, n_outputs);
  rank_update(team, 1, h, Op::N, 1, summary.moments.leading(n_neurons));
  multiply(team, 1, h, Op::N, t, Op::T, 0, summary.moments.columns(n_neurons, n_outputs));
  return summary;
}

Summary summary_of_gram(Team& team, Matrix gram, bool centred) {
  const Index length = gram.rows - 1;
  const ConstView sums = gram.block(0, length, length, 1);
  Summary summary{Form::kScatter, gram(length, length), Matrix::zeros(length, 1), {}};
  gram.rows = gram.cols = length;
  if (centred && summary.weight > 0) {
    for_upper_columns(team, gram, [&](Index j, View column) {
      summary.mean(j, 0) = sums(j, 0) / summary.weight;
      add_scaled(-summary.mean(j, 0), sums.row_range(0, column.rows), column);
    });
  }
  summary.moments = std::move(gram);
  return summary;
}

Summary stream_scatter(Team& team, const Examples& examples, Indices rows, ConstView near_mean,
                       Precision precision) {
  Summary summary =
      summary_of_gram(team, shifted_gram(team, examples, rows, near_mean, precision), true);
  add_scaled(1, near_mean, summary.mean);
  Matrix moments = zeros(team, examples.n_neurons(), examples.length());
  copy_upper(team, summary.moments, moments);
  summary.moments = std::move(moments);
  return summary;
}

Summary scatter_from(Team& team, const RowSource& source, Indices rows, ConstView origin) {
  return summary_of_gram(team, shifted_gram(team, source, rows, origin, ConstView()), true);
}

Summary empty_triangle(Index n_neurons, Index n_outputs) {
  const Index length = n_neurons + n_outputs;
  return {Form::kTriangle, 0, Matrix::zeros(length, 1), Matrix::zeros(n_neurons, length)};
}

void absorb_block(Team& team, Summary& summary, View block, std::span<const double> weights,
                  bool centred) {
  const Index count = block.cols - 1;
  Summary part = first_moments(block.columns(0, count), weights);
  if (!centred) fill(part.mean, 0);
  for (Index i = 0; i < count; ++i) {
    shift_and_weigh(block.column(i), part.mean.data, block.rows, weights[i]);
  }
  pool_means(summary, part, block.columns(count, 1));
  if (summary.form != Form::kScatter) {
    return absorb_rows(team, summary.moments, transposed(team, block));
  }
  const Index order = summary.moments.rows, n_beside = block.rows - order;
  const ConstView squared = block.row_range(0, order), beside = block.row_range(order, n_beside);
  rank_update(team, 1, squared, Op::N, 1, summary.moments.leading(order));
  multiply(team, 1, squared, Op::N, beside, Op::T, 1, summary.moments.columns(order, n_beside));
}

void absorb(Team& team, Summary& triangle, const RowSource& source, Indices rows, bool centred) {
  Matrix room(source.length(), std::min(kTriangleBlock, std::ssize(rows)) + 1);
  for (Index first = 0; first < std::ssize(rows); first += kTriangleBlock) {
    const Index count = std::min(kTriangleBlock, std::ssize(rows) - first);
    const View block = room.columns(0, count + 1);
    std::vector<double> weights(count);
    for (Index i = 0; i < count; ++i) weights[i] = source.weight(rows[first + i]);
    team.for_blocks(count, kBlockRows, [&](Index start, Index n) {
      source.load(rows.subspan(first + start, n), block.columns(start, n));
    });
    absorb_block(team, triangle, block, weights, centred);
  }
}

void absorb(Team& team, Summary& summary, const Summary& other) {
  if (summary.form != other.form || summary.mean.rows != other.mean.rows ||
      summary.moments.rows != other.moments.rows || summary.moments.cols != other.moments.cols) {
    throw std::invalid_argument("only summaries of one form and size can merge");
  }
  if (other.weight == 0) return;
  Matrix extra(summary.mean.rows, 1);
  const double sign = pool_means(summary, other, extra);
  if (summary.form == Form::kSketch) return add_scaled(1, other.moments, summary.moments);
  if (summary.form == Form::kTriangle) {
    return absorb_triangle(team, summary.moments, other.moments, transposed(extra));
  }
  for_upper_columns(team, summary.moments, [&](Index j, View column) {
    add_scaled(1, other.moments.block(0, j, column.rows, 1), column);
    add_scaled(sign * extra(j, 0), extra.row_range(0, column.rows), column);
  });
}

Summary copy_summary(Team& team, const Summary& summary) {
  return {summary.form, summary.weight, copy_of(summary.mean), copy_of(team, summary.moments)};
}

bool resolves(Team& team, ConstView s, double penalty, double share) {
  double floor = 0;
  for (Index j = 0; j < s.rows; ++j) floor += share * s(j, j);
  if (!std::isfinite(floor)) return false;
  if (penalty > floor) return true;
  Matrix shifted = copy_of(team, s);
  add_to_diagonal(shifted, penalty - floor);
  return cholesky(team, shifted) == s.rows;
}

Summary squared(Team& team, const Summary& triangle) {
  const Index n_neurons = triangle.moments.rows;
  Summary summary = copy_summary(team, triangle);
  summary.form = Form::kScatter;
  multiply_triangular(team, Side::Left, triangle.moments.leading(n_neurons), Op::T,
                      summary.moments);
  return summary;
}

void factor_scatter(Team& team, Summary& summary) {
  const Index n_neurons = summary.moments.rows;
  double largest = std::numeric_limits<double>::min();
  for (Index j = 0; j < n_neurons; ++j) largest = std::max(largest, summary.moments(j, j));
  // Rounding can leave a singular scatter slightly indefinite. The least ridge that mends it is of
  // the size of that rounding.
  const auto r = cholesky_with_jitter(team, summary.moments.leading(n_neurons), kEpsilon * largest);
  if (!r) {
    throw std::invalid_argument(
        "the model's summary of its training rows is damaged; fit it again");
  }
  copy(*r, summary.moments.leading(n_neurons));
  solve_triangular(team, Side::Left, *r, Op::T,
                   summary.moments.columns(n_neurons, summary.moments.cols - n_neurons));
  summary.form = Form::kTriangle;
}

}  // namespace fastelm
