#include "fastelm/models/elm/running.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/solve.hpp"

namespace fastelm::elm {
namespace {

// Later rows raise the cutoff under which a singular value counts as zero, so the least one must be
// this many times it. Nor may its square come near underflow.
constexpr double kRankMargin = 100, kLeastSingularValue = 1e-100;

// The triangle of the centred rows stacked on sqrt(alpha) I.
Summary penalised_triangle(Team& team, const Evidence& evidence, double alpha) {
  const Index width = evidence.n_neurons;
  if (evidence.summary.form != Form::kTriangle) {
    Summary summary = summary_in(team, evidence, Form::kScatter);
    const View square = summary.moments.leading(width);
    const bool resolved = resolves(team, square, alpha);
    add_to_diagonal(square, alpha);
    if (resolved && cholesky(team, square) == width) {
      solve_triangular(team, Side::Left, square, Op::T,
                       summary.moments.columns(width, evidence.n_outputs()));
      return summary;
    }
  }
  Summary summary = summary_in(team, evidence, Form::kTriangle);
  Matrix penalty = zeros(team, alpha > 0 ? width : 0, summary.moments.cols);
  add_to_diagonal(penalty.leading(penalty.rows), std::sqrt(alpha));
  absorb_rows(team, summary.moments, penalty);
  return summary;
}

}  // namespace

std::optional<RunningRidge> RunningRidge::of(Team& team, const Evidence& evidence, double alpha,
                                             const Task& task) {
  const Index width = evidence.n_neurons;
  Summary summary = penalised_triangle(team, evidence, alpha);
  std::vector<double> squares = neuron_squares(evidence, width);
  const double norm = std::sqrt(std::reduce(squares.begin(), squares.end()));
  const double cutoff = double(std::max(evidence.n_rows, width)) * kEpsilon * norm;
  const double least = std::max(kRankMargin * cutoff, kLeastSingularValue);
  if (std::sqrt(alpha) <= least) {
    const View r = summary.moments.leading(width);
    clear_lower(r);
    if (!(std::sqrt(sum_squares(r)) / solver::condition_bound(team, r) > least)) return {};
  }
  PackedTriangle triangle(team, std::exchange(summary.moments, {}));
  if (!task.fit_intercept) {  // the moments about the origin are the centred ones and one more row
    scale(summary.mean, std::sqrt(summary.weight));
    triangle = triangle.with_rows(team, summary.mean);
  }
  auto fixed =
      std::make_shared<const Fixed>(Fixed{alpha, task.fit_intercept, summary.weight,
                                          std::move(squares), target_spreads(evidence, task)});
  return RunningRidge(std::move(fixed), std::move(summary), std::move(triangle));
}

RunningRidge RunningRidge::with_rows(Team& team, const Evidence& held) const {
  const Index width = std::ssize(fixed_->squares);
  require_same_shape(held, width, centre_.mean.rows - width);
  Matrix columns = trained_columns(team, held, width);
  Summary centre{Form::kNone, centre_.weight, copy_of(centre_.mean), {}};
  for (Index i = 0; i < columns.cols; ++i) {
    const View column = columns.columns(i, 1);
    const double weight = held.sample.weights[i], share = weight / (centre.weight + weight);
    if (fixed_->fit_intercept) {  // Welford's update: the row counts by its distance from the mean
      add_scaled(-1, centre.mean, column);
      add_scaled(share, column, centre.mean);
    }
    scale(column, std::sqrt(fixed_->fit_intercept ? centre.weight * share : weight));
    centre.weight += weight;
  }
  return {fixed_, std::move(centre), triangle_.with_rows(team, columns)};
}

Readout RunningRidge::readout(Trace* trace) const {
  solver::Recorder recorder(trace, std::ssize(fixed_->squares));
  Matrix weights = triangle_.solve(), intercept = Matrix::zeros(weights.cols, 1);
  const double* mean = centre_.mean.data;
  for (Index m = 0; m < weights.cols && fixed_->fit_intercept; ++m) {
    intercept(m, 0) = mean[weights.rows + m] -
                      std::transform_reduce(mean, mean + weights.rows, weights.column(m), 0.0);
  }
  const double magnified = amplification(weights, fixed_->squares, fixed_->weight, fixed_->spreads);
  if (!std::isfinite(magnified)) require_finite_squares(max_abs(weights) + max_abs(intercept));
  recorder.add("running", solver::Verdict::kSolved, "the latest rows were rotated into a factor",
               {&fixed_->alpha, 1});
  return {{{fixed_->alpha}, std::move(weights), std::move(intercept), {}}, {}, magnified};
}

}  // namespace fastelm::elm
