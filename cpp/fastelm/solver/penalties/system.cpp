#include "fastelm/solver/penalties/system.hpp"

#include <cmath>

#include "fastelm/solver/penalties/thresholds.hpp"

namespace fastelm::solver {

CentredSystem::CentredSystem(Team& workers, const Evidence& rows, const Ridge& request)
    : team(workers),
      evidence(rows),
      ridge(request),
      width(ridge.width),
      n_outputs(evidence.n_outputs()),
      groups(evidence),
      trained_(trained_columns(team, evidence, width)) {
  if (evidence.has_moments(width)) {
    const Summary& summary = evidence.summary;
    weight_ = summary.weight;
    mean_ = transposed(narrowed(transposed(summary.mean)));
  } else {
    Summary summary = summarise(team, trained_, evidence.sample.weights, width, Form::kNone);
    weight_ = summary.weight;
    mean_ = std::move(summary.mean);
  }
  scale_neurons(mean_);
  centre(trained_);

  const std::vector<double> squares = neuron_squares(evidence, width);
  for (Index j = 0; j < width; ++j) total_squares_ += squares[j] * factor(j) * factor(j);
  require_finite_squares(total_squares_ + max_abs(trained_.row_range(width, n_outputs)));
  trace_ = std::max({total_squares_ - removed_squares(),
                     threshold::kLeastCentredShare * total_squares_, threshold::kLeastTrace});
}

double CentredSystem::automatic_penalty(Index k) const {
  return trace_ * std::pow(10, threshold::kHighestExponent - double(k) * threshold::kExponentStep);
}

double CentredSystem::removed_squares() const {
  return ridge.fit_intercept ? weight_ * sum_squares(mean_.row_range(0, width)) : 0;
}

void CentredSystem::scale_neurons(View columns) const {
  for (Index i = 0; i < columns.cols && !ridge.column_scale.empty(); ++i) {
    for (Index j = 0; j < width; ++j) columns(j, i) *= ridge.column_scale[j];
  }
}

void CentredSystem::centre(View columns) const {
  scale_neurons(columns);
  for (Index i = 0; i < columns.cols && ridge.fit_intercept; ++i) {
    add_scaled(-1, mean_.row_range(0, columns.rows), columns.columns(i, 1));
  }
}

// The columns of the neurons in use, and those of the targets.
Matrix CentredSystem::narrowed(ConstView a) const {
  Matrix result(a.rows, width + n_outputs);
  copy(a.columns(0, width), result.columns(0, width));
  copy(a.columns(a.cols - n_outputs, n_outputs), result.columns(width, n_outputs));
  return result;
}

Matrix CentredSystem::weighted_columns() const {
  Matrix columns = copy_of(team, trained_);
  for (Index i = 0; i < columns.cols; ++i)
    scale(columns.columns(i, 1), std::sqrt(evidence.sample.weights[i]));
  return columns;
}

// The summary's moments in its own form, about the origin if there is no intercept.
Matrix CentredSystem::stored_moments() const {
  Matrix moments = narrowed(evidence.summary.moments.row_range(0, width));
  for (Index j = 0; j < width; ++j) scale(moments.columns(j, 1), factor(j));
  Matrix mean_row = transposed(mean_);
  scale(mean_row, std::sqrt(weight_));
  if (evidence.summary.form == Form::kTriangle) {
    if (!ridge.fit_intercept) absorb_rows(team, moments, mean_row);
  } else {
    scale_neurons(moments);
    if (!ridge.fit_intercept) {
      multiply(team, 1, mean_row.columns(0, width), Op::T, mean_row, Op::N, 1, moments);
    }
  }
  return moments;
}

Matrix CentredSystem::triangle() const {
  if (evidence.summary.form == Form::kTriangle) return stored_moments();
  Matrix r = zeros(team, width, trained_.rows);
  absorb_rows(team, r, transposed(team, weighted_columns()));
  return r;
}

Matrix CentredSystem::scatter() const {
  const bool stored = evidence.has_moments(width);
  if (stored && evidence.summary.form == Form::kScatter) return stored_moments();
  const Matrix columns = stored ? transposed(team, stored_moments()) : weighted_columns();
  const ConstView h = columns.row_range(0, width);
  Matrix moments = zeros(team, width, columns.rows);
  rank_update(team, 1, h, Op::N, 1, moments.leading(width));
  multiply(team, 1, h, Op::N, columns.row_range(width, n_outputs), Op::T, 0,
           moments.columns(width, n_outputs));
  return moments;
}

Matrix CentredSystem::held_out_targets() const {
  return groups.averaged(copy_of(trained_.row_range(width, n_outputs)));
}

std::vector<Solution> CentredSystem::solutions(
    const Inverses& inverses, const std::function<SideBySide(Index, Index)>& solve) const {
  std::vector<Solution> result(inverses.count());
  const Index step = std::max<Index>(1, kOutputsAtOnce / n_outputs);
  std::vector<double> least;
  for (Index first = 0; first < inverses.count(); first += step) {
    const Index count = std::min(step, inverses.count() - first);
    const SideBySide batch = solve(first, count);
    for (Index k = first; k < first + count; ++k) {
      if (!inverses.usable(k)) continue;
      Solution solution = in_original_units(batch, k - first);
      if (ridge.errors && ridge.penalties.empty()) {
        keep_better(std::move(solution), automatic_penalty(k), result[0], least);
      } else {
        result[k] = std::move(solution);
      }
    }
  }
  return result;
}

// Puts into `best` those outputs of a solution whose errors are below the `least` so far.
void CentredSystem::keep_better(Solution solution, double penalty, Solution& best,
                                std::vector<double>& least) const {
  const std::vector<double> errors = ridge.errors(solution.held_out);
  solution.penalties.assign(errors.size(), penalty);
  const auto is_better = [&](Index m) {
    return errors[m] < least[m] * (1 - threshold::kTiedErrors);
  };
  if (least.empty() || (errors.size() == 1 && is_better(0))) {
    best = std::move(solution);
    least = errors;
    return;
  }
  for (Index m = 0; m < std::ssize(errors); ++m) {
    if (!is_better(m)) continue;
    best.take_output(m, solution);
    least[m] = errors[m];
  }
}

// The k-th result of a batch, with the scaling and centring undone.
Solution CentredSystem::in_original_units(const SideBySide& batch, Index k) const {
  const ConstView target_mean = mean_.row_range(width, n_outputs);
  Solution solution;
  solution.weights = copy_of(batch.weights.columns(k * n_outputs, n_outputs));
  solution.intercept = Matrix::zeros(n_outputs, 1);
  if (!batch.held_out.empty()) {
    solution.held_out = copy_of(batch.held_out.row_range(k * n_outputs, n_outputs));
  }
  if (ridge.fit_intercept) {
    copy(target_mean, solution.intercept);
    blas::gemm(-1, solution.weights, Op::T, mean_.row_range(0, width), Op::N, 1,
               solution.intercept);
    for (Index i = 0; i < solution.held_out.cols; ++i) {
      for (Index m = 0; m < n_outputs; ++m) solution.held_out(m, i) += target_mean(m, 0);
    }
  }
  scale_neurons(solution.weights);
  return solution;
}

}  // namespace fastelm::solver
