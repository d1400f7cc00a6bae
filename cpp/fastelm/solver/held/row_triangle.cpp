#include "fastelm/solver/held/row_triangle.hpp"

#include <cmath>
#include <optional>

#include "fastelm/evidence/evidence.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/dropout.hpp"
#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/filter.hpp"

namespace fastelm::solver {
namespace {

Index fits_at_once(int threads) { return std::min<Index>(threads, tuning::kMostFactorsAtOnce); }

// One fold at one penalty. R, the ridge and the norms are all held `unit_` times their true size,
// which keeps the largest element of Z so far near 1.
class RowTriangle {
 public:
  RowTriangle(Team& team, const HeldRows& rows, Indices fold_ids, const Request& request,
              Index fold, Index penalty)
      : team_(team), rows_(rows), request_(request) {
    const double alpha = request.alphas[penalty], rate = request.rate(penalty);
    if (rate > 0) dropout_.emplace(alpha, rate);
    penalty_root_ = std::sqrt(dropout_ ? dropout_->ridge : alpha);
    const bool scores_training = request.scored == Scored::kTraining;
    result_ = {{penalty}, {}, {}, scores_training ? fold : -1};
    for (Index i = 0; i < rows.h.rows; ++i) {
      const bool trains = fold_ids[i] != fold;
      const double weight = rows.weights.empty() ? 1 : rows.weights[i];
      n_training_rows_ += trains;
      if (trains == scores_training) result_.places.push_back(i);
      if (!trains || weight == 0) continue;
      fitted_.push_back(i);
      roots_.push_back(std::sqrt(weight));
      total_weight_ += weight;
    }
    targets_ = Matrix(std::ssize(fitted_), rows.t.cols);
    for (Index m = 0; m < targets_.cols; ++m) {
      target_means_.push_back(mean_of(rows.t.column(m)));
      for (Index i = 0; i < targets_.rows; ++i) {
        targets_(i, m) = roots_[i] * (rows.t(fitted_[i], m) - target_means_[m]);
      }
    }
  }

  HeldOut run() && {
    choose_riders();
    const Index order = targets_.rows, n_scored = std::ssize(result_.places);
    r_ = zeros(team_, order, order + std::ssize(riders_));
    direction_ = probes(order, 1);
    result_.outputs = Matrix(targets_.cols, n_scored * std::ssize(request_.widths));
    for (Index s = 0, done = 0; Index width : request_.widths) {
      for (Index count; (count = std::min(tuning::kSlab, width - done)) > 0; done += count) {
        absorb(done, count);
      }
      follow_cutoff(width);
      write(result_.outputs.columns(s++ * n_scored, n_scored));
    }
    return std::move(result_);
  }

 private:
  struct Neurons {
    Matrix rows;         // of Z', and then of the riders
    double mean_length;  // of what centring took from Z
  };

  double mean_of(const double* column) const {
    double mean = 0;
    for (std::size_t i = 0; i < fitted_.size() && request_.fit_intercept; ++i) {
      mean += roots_[i] * roots_[i] / total_weight_ * column[fitted_[i]];
    }
    return mean;
  }

  double scale_of(const double* column) const {
    if (!dropout_) return 1;
    double square = 0;
    for (std::size_t i = 0; i < fitted_.size(); ++i) {
      const double value = roots_[i] * column[fitted_[i]];
      square += value * value;
    }
    require_finite_squares(square);
    return dropout_->scale(square);
  }

  Neurons neurons(Index first, Index count) const {
    Matrix columns(std::ssize(fitted_) + std::ssize(riders_), count);
    double mean_length = 0;
    for (Index j = 0; j < count; ++j) {
      const double* h = rows_.h.column(first + j);
      const double mean = mean_of(h), factor = scale_of(h);
      double* to = columns.column(j);
      for (std::size_t i = 0; i < fitted_.size(); ++i) {
        *to++ = (h[fitted_[i]] - mean) * factor * roots_[i];
      }
      for (Index row : riders_) *to++ = (h[row] - mean) * factor;
      mean_length = std::hypot(mean_length, mean * factor * std::sqrt(total_weight_));
    }
    return {transposed(columns), mean_length};
  }

  // A training row's outputs are its targets less its residuals. That would cancel if the row is
  // short beside the others or the ridge, so such a row rides along too.
  void choose_riders() {
    std::vector<Index> own_column(rows_.h.rows, -1);
    if (request_.scored == Scored::kTraining) {
      const Matrix first = neurons(0, std::min(request_.widths[0], tuning::kSlab)).rows;
      const double least = tolerance::kShortRow * std::max(max_abs(first), penalty_root_);
      for (Index i = 0; i < first.cols; ++i) {
        if (max_abs(first.columns(i, 1)) > least) own_column[fitted_[i]] = i;
      }
    }
    for (Index row : result_.places) {
      const bool rides = own_column[row] < 0;
      columns_.push_back(rides ? targets_.rows + std::ssize(riders_) : own_column[row]);
      if (rides) riders_.push_back(row);
    }
  }

  void absorb(Index first, Index count) {
    Neurons added = neurons(first, count);
    const double longest = std::max(max_abs(added.rows.columns(0, r_.rows)), added.mean_length);
    largest_ = std::max({largest_, longest, penalty_root_});
    if (first == 0) add_to_diagonal(r_.leading(r_.rows), ridge_ = penalty_root_);
    if (const double unit = unit_scale(largest_); unit != unit_) {
      // The ratio of two units can overflow, and each of these steps is exact.
      for (double factor : {1 / unit_, unit}) {
        scale(r_, factor);
        for (double* size : {&ridge_, &norm_, &mean_length_}) *size *= factor;
      }
      unit_ = unit;
    }
    scale(added.rows, unit_);
    mean_length_ = std::hypot(mean_length_, added.mean_length * unit_);
    absorb_rows(team_, r_, added.rows);
  }

  // The cutoff grows with the width. A new ridge costs as much as n / 2 neurons, so it starts above
  // its aim and stays until it is as far below. With few rows the cutoff is too near the noise.
  void follow_cutoff(Index width) {
    const double bound = largest_ * unit_ * std::sqrt(double((r_.rows + 1) * width));
    if (penalty_root_ * unit_ > cutoff_of(n_training_rows_, width, bound)) return;
    for (int pass = 0; pass < tolerance::kPowerPasses; ++pass) {
      const double length = std::sqrt(sum_squares(direction_));
      if (length == 0) direction_ = probes(r_.rows, 1);
      scale(direction_, 1 / std::sqrt(sum_squares(direction_)));
      multiply_triangular(team_, Side::Left, triangle(), Op::N, direction_);
      norm_ = std::max(norm_, std::sqrt(sum_squares(direction_)));
      multiply_triangular(team_, Side::Left, triangle(), Op::T, direction_);
    }
    const double norm = std::max(std::hypot(norm_, mean_length_), largest_ * unit_);
    const double cutoff = cutoff_of(n_training_rows_, width, norm);
    drops_ = penalty_root_ * unit_ <= cutoff;
    const double aim = std::max(cutoff, tolerance::kNoise * norm) / tolerance::kCutoffPerRidge;
    if (!drops_ || aim <= tolerance::kCutoffSpan * ridge_) return;
    const double ridge = tolerance::kCutoffSpan * aim;
    r_ = with_ridge(team_, r_, std::sqrt((ridge - ridge_) * (ridge + ridge_)));
    ridge_ = ridge;
  }

  // op(R)^-1 times the columns, and times the ridge.
  Matrix solved(Op op, Matrix columns) const {
    solve_triangular(team_, Side::Left, triangle(), op, columns);
    scale(columns, ridge_);
    return columns;
  }

  // The outputs that belong to each column of r_. For a rider, R^-T magnifies the rounding that the
  // filter leaves along the dropped directions, so half of the filter comes after it.
  Matrix outputs_by_column() const {
    Matrix found = Matrix::zeros(r_.cols, targets_.cols);
    if (ridge_ == 0) return found;  // Z is zero, and so are the weights
    const Index order = r_.rows, n_riders = r_.cols - order;
    const auto times_e = [&](Matrix t) { return solved(Op::N, solved(Op::T, std::move(t))); };
    const auto y_times_e = [&](Matrix y) { return solved(Op::T, solved(Op::N, std::move(y))); };
    const double damped = drops_ ? std::pow(probed_norm(solved(Op::T, probes(order, 4))), 2) : 0;
    const Polynomial step = shortest_polynomial(damped, false);
    const int half = std::max(step.a / 2, 1);
    Matrix t = copy_of(targets_);
    sharpen(times_e, {half, 1}, 1, t);
    if (n_riders > 0) {
      Matrix y = copy_of(t);
      solve_triangular(team_, Side::Left, triangle(), Op::T, y);
      sharpen(y_times_e, step, half, y);
      multiply(team_, 1, r_.columns(order, n_riders), Op::T, y, Op::N, 0,
               found.row_range(order, n_riders));
    }
    if (n_riders < std::ssize(columns_)) {
      sharpen(times_e, step, half, t);
      copy(t, found.row_range(0, order));
      add_scaled(-1, times_e(std::move(t)), found.row_range(0, order));
    }
    return found;
  }

  // Column k of `outputs` is for the k-th row that is scored.
  void write(View outputs) const {
    const Matrix found = outputs_by_column();
    for (Index k = 0; Index column : columns_) {
      const double root = column < r_.rows ? roots_[column] : 1;
      for (Index m = 0; m < outputs.rows; ++m) {
        outputs(m, k) = target_means_[m] + found(column, m) / root;
      }
      ++k;
    }
  }

  ConstView triangle() const { return r_.leading(r_.rows); }

  Team& team_;
  const HeldRows& rows_;
  const Request& request_;
  std::optional<Dropout> dropout_;
  std::vector<Index> fitted_, riders_;  // the training rows that have weight, and those that ride
  std::vector<Index> columns_;          // in r_, of each row that is scored
  std::vector<double> roots_, target_means_;
  Index n_training_rows_ = 0;
  double total_weight_ = 0, penalty_root_ = 0, largest_ = 0;  // at their true size
  double unit_ = 1, ridge_ = 0, norm_ = 0, mean_length_ = 0;
  bool drops_ = false;  // whether the ridge stands in for the cutoff
  Matrix targets_, r_;
  Matrix direction_;  // near the first singular vector
  HeldOut result_;
};

}  // namespace

void solve_by_row_triangles(Team& team, const HeldRows& rows, Indices fold_ids,
                            const Request& request, const Receiver& receive) {
  const Index n_penalties = std::ssize(request.alphas), step = fits_at_once(team.threads());
  const Index n_fits = (std::ranges::max(fold_ids) + 1) * n_penalties;
  for (Index first = 0; first < n_fits; first += step) {
    std::vector<HeldOut> pieces(std::min(step, n_fits - first));
    team.parallel_for(std::ssize(pieces), [&](Index k) {
      const Index fold = (first + k) / n_penalties, penalty = (first + k) % n_penalties;
      pieces[k] = RowTriangle(team, rows, fold_ids, request, fold, penalty).run();
    });
    for (HeldOut& piece : pieces) {
      receive(std::move(piece));
      request.advance(1 / double(n_fits));
    }
  }
}

// Each fit has R twice while its ridge grows, and at worst every training row rides along.
double row_triangle_bytes(const Shape& shape, const Request& request, int threads) {
  const double rows = shape.n_rows, columns = request.scored == Scored::kTraining ? 2 * rows : rows;
  const double outputs = rows * double(request.widths.size()) * double(shape.n_outputs);
  const double fit = 2 * (rows + tuning::kSlab) * columns + outputs;
  const double n_fits =
      std::min<double>(fits_at_once(threads), shape.n_folds() * request.alphas.size());
  return sizeof(double) * (rows * shape.n_neurons + n_fits * fit);
}

}  // namespace fastelm::solver
