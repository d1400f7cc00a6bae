#include "fastelm/sweep/norms.hpp"

#include <cmath>

#include "fastelm/linalg/svd.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

constexpr double kLogZero = -std::numeric_limits<double>::infinity();

// log2 hypot(2^a, 2^b)
double log_hypot(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kLogZero ? a : a + 0.5 * std::log2(1 + std::exp2(2 * (b - a)));
}

double log_norm(ConstView a, Indices rows, double plain_squares) {
  if (plain_squares > 1e-250 && plain_squares < 1e250) return 0.5 * std::log2(plain_squares);
  Matrix part = take_rows(a, rows);
  const double factor = unit_scale(max_abs(part));
  scale(part, factor);
  const double squares = sum_squares(part);
  return squares > 0 ? 0.5 * std::log2(squares) - std::log2(factor) : kLogZero;
}

void normalise_columns(View a) {
  for (Index j = 0; j < a.cols; ++j) {
    const double squares = column_squares(a, j);
    if (squares > 0) scale(a.columns(j, 1), 1 / std::sqrt(squares));
  }
}

}  // namespace

LogNorms::LogNorms(Team& team, ConstView h, const Folds& folds, Indices sizes)
    : groups_(folds.count() + 1, std::ssize(sizes)) {
  team.parallel_for(groups_.cols, [&](Index s) {
    const Index first = s > 0 ? sizes[s - 1] : 0;
    const ConstView block = h.columns(first, sizes[s] - first);
    std::vector<double> row_squares(h.rows);
    for (Index j = 0; j < block.cols; ++j) {
      for (Index i = 0; i < block.rows; ++i) row_squares[i] += block(i, j) * block(i, j);
    }
    for (Index k = 0; k < groups_.rows; ++k) {
      double squares = 0;
      for (Index row : folds.of(k)) squares += row_squares[row];
      groups_(k, s) = log_norm(block, folds.of(k), squares);
    }
  });
  for (Index s = 0; s < groups_.cols; ++s) {
    for (Index k = 0; k < groups_.rows && s > 0; ++k) {
      groups_(k, s) = log_hypot(groups_(k, s - 1), groups_(k, s));
    }
    whole_.push_back(combine(s, -1));
  }
}

double LogNorms::combine(Index s, Index without) const {
  double total = kLogZero;
  for (Index k = 0; k < groups_.rows; ++k) {
    if (k != without) total = log_hypot(total, groups_(k, s));
  }
  return total;
}

double LogNorms::training(Index s, Index fold) const {
  const double share = std::exp2(2 * (held_out(s, fold) - whole(s)));
  return share < 0.9 ? whole(s) + 0.5 * std::log2(1 - share) : combine(s, fold);
}

void set_cutoffs(Team& team, const Problem& problem, Widths& widths) {
  // For any unit vector u, |H'u| bounds sigma_max from below, and its running sum of squares does
  // so for every width. Two vectors u suit the narrowest width, and two the widest.
  constexpr Index kEach = 2;
  const ConstView h = problem.h.columns(0, widths.back().size);
  Matrix right = probes(h.cols, 2 * kEach), left(h.rows, 2 * kEach);
  for (int pass = 0; pass < 2; ++pass) {
    fill(right.block(widths.front().size, 0, h.cols - widths.front().size, kEach), 0);
    normalise_columns(right);
    multiply(team, 1, h, Op::N, right, Op::N, 0, left);
    normalise_columns(left);
    multiply(team, 1, h, Op::T, left, Op::N, 0, right);
  }
  const Index training_rows = problem.folds.most_training_rows();
  double squares[2 * kEach] = {};
  Index done = 0;
  for (Width& width : widths) {
    for (Index j = 0; j < right.cols; ++j) {
      squares[j] += column_squares(right.row_range(done, width.size - done), j);
    }
    done = width.size;
    width.norm = std::sqrt(std::ranges::max(squares));
    width.cutoff = double(std::max(training_rows, width.neurons)) * kEpsilon * width.norm;
  }
}

}  // namespace fastelm::sweep
