#include "fastelm/models/elm/running.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/direct/norms.hpp"
#include "fastelm/solver/probes.hpp"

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
  if (alpha > 0) summary.moments = with_ridge(team, summary.moments, std::sqrt(alpha));
  return summary;
}

}  // namespace

std::optional<RunningRidge> RunningRidge::of(Team& team, const Evidence& evidence, double alpha,
                                             const Task& task) {
  const Index width = evidence.n_neurons;
  Summary summary = penalised_triangle(team, evidence, alpha);
  const std::vector<double> squares = neuron_squares(evidence, width);
  const double norm = std::sqrt(std::reduce(squares.begin(), squares.end()));
  const double cutoff = solver::cutoff_of(evidence.n_rows, width, norm);
  const double least = std::max(kRankMargin * cutoff, kLeastSingularValue);
  if (std::sqrt(alpha) <= least) {
    const View r = summary.moments.leading(width);
    clear_lower(r);
    if (!(std::sqrt(sum_squares(r)) / solver::condition_bound(team, r) > least)) return {};
  }
  return RunningRidge(team, evidence, std::move(summary), alpha, task);
}

RunningRidge::RunningRidge(Team& team, const Evidence& evidence, Summary penalised, double alpha,
                           const Task& task)
    : alpha_(alpha),
      fit_intercept_(task.fit_intercept),
      first_weight_(penalised.weight),
      squares_(neuron_squares(evidence, evidence.n_neurons)),
      spreads_(target_spreads(evidence, task)),
      weight_(penalised.weight),
      mean_(std::move(penalised.mean)),
      triangle_(team, penalised.moments) {
  if (fit_intercept_) return;
  // The moments about the origin are the centred ones and those of one more row.
  Matrix row = copy_of(mean_);
  scale(row, std::sqrt(weight_));
  triangle_.add_rows(team, row);
}

void RunningRidge::add(Team& team, const Evidence& held) {
  require_same_shape(held, std::ssize(squares_), std::ssize(spreads_));
  Matrix columns = trained_columns(team, held, held.n_neurons);
  for (Index i = 0; i < columns.cols; ++i) {
    const View column = columns.columns(i, 1);
    const double weight = held.sample.weights[i], share = weight / (weight_ + weight);
    if (fit_intercept_) {  // Welford's update: the row counts by its distance from the mean
      add_scaled(-1, mean_, column);
      add_scaled(share, column, mean_);
    }
    scale(column, std::sqrt(fit_intercept_ ? weight_ * share : weight));
    weight_ += weight;
  }
  triangle_.add_rows(team, columns);
}

Readout RunningRidge::readout(Trace* trace) const {
  const Index width = std::ssize(squares_);
  solver::Recorder recorder(trace, width);
  Matrix weights = triangle_.solve(), intercept = Matrix::zeros(weights.cols, 1);
  for (Index m = 0; m < weights.cols && fit_intercept_; ++m) {
    intercept(m, 0) = mean_(width + m, 0) -
                      std::transform_reduce(mean_.data, mean_.data + width, weights.column(m), 0.0);
  }
  // Each weight is solved from the later ones, so the first would show an overflow in any.
  require_finite_squares(max_abs(weights.row_range(0, 1)) + max_abs(intercept));
  const double magnified = amplification(weights, squares_, first_weight_, spreads_);
  recorder.add("running", solver::Verdict::kSolved, "the latest rows were rotated into a factor",
               {&alpha_, 1});
  return {{{alpha_}, std::move(weights), std::move(intercept), {}}, {}, magnified};
}

}  // namespace fastelm::elm
