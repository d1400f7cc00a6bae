// A small table that is split as AutoELM's members take it, and the textbook formulas that their
// answers are held against. The formulas are plain loops in float64, and share no solver with them.
#pragma once

#include "check.hpp"
#include "fastelm/evidence/float_scatter.hpp"
#include "fastelm/models/guided/member.hpp"
#include "fastelm/models/guided/tuning/members.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::test::of_guided {

using namespace guided;

inline Matrix normal_matrix(Index rows, Index cols, Random& random) {
  Matrix a(rows, cols);
  std::generate_n(a.column(0), rows * cols, [&] { return random.normal(); });
  return a;
}

inline Matrix ones(Index rows, Index cols) {
  Matrix a(rows, cols);
  fill(a, 1);
  return a;
}

// X with a column for each row.
inline UserMatrix as_rows(ConstView x) { return {x.cols, x.rows, x.data, nullptr, x.stride, 1}; }

enum class Kind { kOneTarget, kTwoTargets, kTwoClasses, kThreeClasses };

// Unequally weighted rows of four columns, whose targets hold a trend, a bend, a step and noise.
struct Example {
  Example(Kind kind, Index n_rows, double noise = 0.3) {
    Random random(7);
    x = normal_matrix(4, n_rows, random);
    y = normal_matrix(kind == Kind::kTwoTargets ? 2 : 1, n_rows, random);
    scale(y, noise);
    const Index n_classes = kind == Kind::kTwoClasses ? 2 : kind == Kind::kThreeClasses ? 3 : 0;
    for (Index i = 0; i < n_rows; ++i) {
      y(0, i) += x(0, i) + std::abs(x(1, i)) + (x(2, i) > 0);
      if (y.rows > 1) y(1, i) += 50 + 2 * x(3, i) - x(0, i);
      labels.push_back((y(0, i) > 1) + (n_classes > 2 && y(0, i) > 2));
      weights.push_back(0.5 + 2 * random.uniform());
    }
    table = {.x = as_rows(x), .targets = {y.rows, nullptr, y.data}, .weights = weights};
    if (n_classes > 0) table.targets = {n_classes, labels.data()};
  }
  Example(const Example&) = delete;

  std::vector<Row> rows() const {
    std::vector<Row> all;
    for (Index i = 0; i < x.cols; ++i) all.push_back({i, weights[i]});
    return all;
  }

  Matrix x, y;
  std::vector<Index> labels;
  std::vector<double> weights;
  Table table;
};

// The example in three splits.
struct SplitExample : Example {
  static constexpr double kEffort = 0.05;

  SplitExample(Team& team, Kind kind, double noise = 0.3)
      : Example(kind, 240, noise),
        widened{table},
        splits(make_splits(team, table, rows(), kEffort, Random(1))),
        data{team, widened, splits, {}, {}, kEffort} {
    CHECK(splits.size() == 3);
    for (const Split& split : splits) {
      const Columns& own =
          columns.emplace_back(learn_columns(team, widened, rows(), {}, Random(2)));
      points.push_back(warped_rows(team, widened, split.rows, own.warp(own.squashed)));
    }
    data.columns = columns;
    data.points = points;
  }

  // The rows of split `s`, in its order, with a column for each.
  Matrix x_of(Index s) const {
    Matrix own(x.rows, x.cols);
    for (Index i = 0; i < x.cols; ++i)
      copy(x.columns(splits[s].rows[i].source, 1), own.columns(i, 1));
    return own;
  }

  // The held-out outputs of split `s`, among those of all the splits.
  Matrix held_out(const FloatMatrix& all, Index s) const {
    return in_float64(all.columns(data.first_held_out(s), splits[s].n_held_out()));
  }

  WidenedTable widened;
  std::vector<Split> splits;
  std::vector<Columns> columns;
  std::vector<FloatMatrix> points;
  Data data;
};

// A^-1 B by Gauss-Jordan elimination, for a positive definite A.
inline Matrix eliminate(Matrix a, Matrix b) {
  for (Index j = 0; j < a.rows; ++j) {
    const double pivot = a(j, j);
    for (Matrix* each : {&a, &b}) scale(each->row_range(j, 1), 1 / pivot);
    for (Index i = 0; i < a.rows; ++i) {
      const double factor = i == j ? 0 : -a(i, j);
      for (Matrix* each : {&a, &b})
        add_scaled(factor, each->row_range(j, 1), each->row_range(i, 1));
    }
  }
  return b;
}

inline Matrix times(ConstView a, Op op_a, ConstView b, Op op_b = Op::N) {
  Team alone(1);
  return product(alone, a, op_a, b, op_b);
}

// H' with a row of ones below it.
inline Matrix with_ones(ConstView h) {
  Matrix a = ones(h.rows + 1, h.cols);
  copy(h, a.row_range(0, h.rows));
  return a;
}

// The [B; c] of least sum_i w_i |h_i B + c - t_i|^2 + p trace(B' R B), over the rows that have a
// weight, from the normal equations.
inline Matrix textbook_ridge(ConstView h, ConstView t, std::span<const float> weights, ConstView r,
                             double p) {
  const Index n = std::ssize(weights);
  const Matrix a = with_ones(h.columns(0, n));
  Matrix weighted = copy_of(a);
  for (Index i = 0; i < n; ++i) scale(weighted.columns(i, 1), weights[i]);
  Matrix system = times(weighted, Op::N, a, Op::T);
  add_scaled(p, r, system.leading(h.rows));
  return eliminate(std::move(system), times(weighted, Op::N, t.columns(0, n), Op::T));
}

inline Matrix outputs_of(ConstView solution, ConstView h) {
  return times(solution, Op::T, with_ones(h));
}

inline Matrix outputs_of(const Term& term, ConstView h) {
  Matrix outputs = times(term.weights, Op::N, h);
  for (Index i = 0; i < h.cols; ++i) add_scaled(1, term.intercept, outputs.columns(i, 1));
  return outputs;
}

inline double squared_error(ConstView outputs, ConstView t, std::span<const float> weights) {
  double sum = 0;
  for (Index i = 0; i < t.cols; ++i) {
    for (Index k = 0; k < t.rows; ++k) sum += weights[i] * std::pow(outputs(k, i) - t(k, i), 2);
  }
  return sum;
}

// The ridges that one split may have, for the outputs H' of all its rows and the penalty matrix R.
class TextbookRidges {
 public:
  TextbookRidges(const Split& split, Matrix h, Matrix r)
      : split_(split),
        h_(std::move(h)),
        r_(std::move(r)),
        t_(in_float64(split.targets.values)),
        squares_(Matrix::zeros(h_.rows, h_.rows)) {
    double squares = 0, trace = 0;
    for (Index j = 0; j < h_.rows; ++j) {
      double origin = 0;
      for (Index i = 0; i < kBlockRows; ++i) origin += h_(j, i) / kBlockRows;
      for (Index i = 0; i < split.n_guides; ++i) {
        squares_(j, j) += split.targets.weights[i] * std::pow(h_(j, i) - origin, 2);
      }
      squares += squares_(j, j);
      trace += r_(j, j);
    }
    unit_ = squares / trace;
  }

  // The outputs for all the rows, from a fit to all of them.
  Matrix fitted(int step) const { return outputs_of(solution(step, h_.cols), h_); }

  // The outputs for the held-out rows, from a fit to the guiding ones.
  Matrix held_out(int step) const {
    return outputs_of(solution(step, split_.n_guides),
                      h_.columns(split_.n_guides, split_.n_held_out()));
  }

  double held_out_error(int step) const {
    return squared_error(held_out(step), t_.columns(split_.n_guides, split_.n_held_out()),
                         std::span(split_.targets.weights).subspan(split_.n_guides));
  }

  Matrix solution(int step, Index n_rows) const {
    Matrix penalty = copy_of(squares_);
    scale(penalty, kFloatScatterRounding * double(n_rows) / double(split_.n_guides));
    add_scaled(unit_ * std::pow(tuning::ridges::kPenaltyRatio, step), r_, penalty);
    return textbook_ridge(h_, t_, std::span(split_.targets.weights).first(n_rows), penalty, 1);
  }

  // Checks that one penalty gives both a member's held-out outputs and those of its finished term.
  void check_member(ConstView held_out_outputs, ConstView finished_outputs) const {
    using namespace tuning::ridges;
    double least = 1;
    for (int step = kLowestStep; step <= kHighestStep; ++step) {
      least = std::min(least, std::max(relative_error(held_out_outputs, held_out(step)),
                                       relative_error(finished_outputs, fitted(step))));
    }
    CHECK(least < 1e-4);  // the rounding of float32 sums, times a condition number of 1,000
  }

 private:
  const Split& split_;
  Matrix h_, r_, t_;
  Matrix squares_;  // of each neuron on the guiding rows, on the diagonal
  double unit_;
};

// A warp's outputs for the columns of x, by linear interpolation.
inline Matrix textbook_warp(const WarpArrays& warp, ConstView x) {
  Matrix warped(warp.knots.cols, x.cols);
  for (Index j = 0; j < warped.rows; ++j) {
    const double *knots = warp.knots.column(j), *levels = warp.levels.column(j);
    for (Index i = 0; i < x.cols; ++i) {
      const double value = x(warp.columns[j], i);
      const Index k = std::upper_bound(knots, knots + warp.knots.rows, value) - knots;
      CHECK(k > 0 && k < warp.knots.rows);  // the knots reach beyond the training rows
      warped(j, i) =
          std::lerp(levels[k - 1], levels[k], (value - knots[k - 1]) / (knots[k] - knots[k - 1]));
    }
  }
  return warped;
}

// The loss of one row with the outputs `o`: half the squared error, or the log loss of logits. A
// single logit stands against one of zero.
inline double textbook_loss(std::span<const double> o, const double* t, bool classifies) {
  double squares = 0, odds = o.size() == 1 ? 1 : 0, wanted = 0;
  for (std::size_t k = 0; k < o.size(); ++k) {
    squares += std::pow(o[k] - t[k], 2);
    odds += std::exp(o[k]);
    wanted += t[k] * o[k];
  }
  return classifies ? std::log(odds) - wanted : squares / 2;
}

// Derivatives by central differences, which are good to about seven digits.
using Function = std::function<double(std::span<const double>)>;
inline constexpr double kDifferenceStep = 1e-4;

inline double derivative(const Function& f, std::span<const double> at, Index j) {
  std::vector<double> up(at.begin(), at.end()), down = up;
  up[j] += kDifferenceStep;
  down[j] -= kDifferenceStep;
  return (f(up) - f(down)) / (2 * kDifferenceStep);
}

inline double second_derivative(const Function& f, std::span<const double> at, Index j, Index k) {
  return derivative([&](std::span<const double> x) { return derivative(f, x, j); }, at, k);
}

inline std::span<const double> column_span(ConstView a, Index j) {
  return {a.column(j), std::size_t(a.rows)};
}

inline bool is_near(double actual, double expected, double share) {
  return std::abs(actual - expected) <= share * std::abs(expected);
}

}  // namespace fastelm::test::of_guided
