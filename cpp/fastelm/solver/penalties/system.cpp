#include "fastelm/solver/penalties/system.hpp"

#include <cmath>

#include "fastelm/solver/penalties/choice.hpp"
#include "fastelm/solver/penalties/thresholds.hpp"

namespace fastelm::solver {
namespace {

constexpr Index kSlabNeurons = 512;    // deep enough for products to run at full speed
constexpr Index kTaskCells = 1 << 16;  // of the sample, that one thread loads at a time

void for_columns(Team& team, View a, const std::function<void(Index, View)>& visit) {
  team.for_blocks(a.cols, ceil_div(kTaskCells, a.rows), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) visit(i, a.columns(i, 1));
  });
}

}  // namespace

CentredSystem::CentredSystem(Team& workers, const Evidence& rows, const Ridge& request)
    : team(workers),
      evidence(rows),
      ridge(request),
      width(ridge.width),
      n_outputs(evidence.n_outputs()),
      groups(evidence),
      mean_(width + n_outputs, 1),
      targets_(copy_of(evidence.sample.columns.row_range(evidence.n_neurons, n_outputs))) {
  const auto take_mean = [&](const Summary& summary) {
    weight_ = summary.weight;
    copy(summary.mean.row_range(0, width), mean_.row_range(0, width));
    copy(summary.mean.row_range(summary.mean.rows - n_outputs, n_outputs),
         mean_.row_range(width, n_outputs));
  };
  evidence.has_moments(width) ? take_mean(evidence.summary)
                              : take_mean(summarise_sample(team, evidence, width, Form::kNone));
  scale_neurons(mean_);
  for (Index i = 0; i < targets_.cols && ridge.fit_intercept; ++i) {
    add_scaled(-1, mean_.row_range(width, n_outputs), targets_.columns(i, 1));
  }

  const std::vector<double> squares =
      ridge.squares.empty() ? neuron_squares(evidence, width) : ridge.squares;
  for (Index j = 0; j < width; ++j) total_squares_ += squares[j] * factor(j) * factor(j);
  require_finite_squares(total_squares_ + max_abs(targets_));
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

// Some consecutive entries of a member's scaled and centred h.
void CentredSystem::load(Index member, Index first_neuron, bool masked, View out) const {
  const Sample& sample = evidence.sample;
  copy(sample.columns.block(first_neuron, member, out.rows, 1), out);
  if (masked && evidence.mask_rate > 0) {
    apply_mask(evidence.mask_rate, sample.keys[member], out.data, out.rows);
  }
  for (Index j = 0; j < out.rows && !ridge.column_scale.empty(); ++j) {
    out(j, 0) *= ridge.column_scale[first_neuron + j];
  }
  if (ridge.fit_intercept) add_scaled(-1, mean_.row_range(first_neuron, out.rows), out);
}

void CentredSystem::weigh(Index member, View column) const {
  if (const double w = evidence.sample.weights[member]; w != 1) scale(column, std::sqrt(w));
}

Matrix CentredSystem::members(bool masked) const {
  Matrix h(width, targets_.cols);
  for_columns(team, h, [&](Index i, View column) { load(i, 0, masked, column); });
  return h;
}

void CentredSystem::for_slabs(const std::function<void(Index, ConstView)>& visit) const {
  // The spare rows keep columns from falling into the same sets of the cache.
  Matrix room(std::min(kSlabNeurons + 8, width), targets_.cols);
  for (Index first = 0; first < width; first += kSlabNeurons) {
    const View slab = room.row_range(0, std::min(kSlabNeurons, width - first));
    for_columns(team, slab, [&](Index i, View column) {
      load(i, first, false, column);
      weigh(i, column);
    });
    visit(first, slab);
  }
}

Matrix CentredSystem::weighted_columns() const {
  Matrix columns(width + n_outputs, targets_.cols);
  for_columns(team, columns, [&](Index i, View column) {
    load(i, 0, true, column.row_range(0, width));
    copy(targets_.columns(i, 1), column.row_range(width, n_outputs));
    weigh(i, column);
  });
  return columns;
}

Matrix CentredSystem::weighted_targets() const {
  Matrix t = copy_of(targets_);
  for (Index i = 0; i < t.cols; ++i) weigh(i, t.columns(i, 1));
  return t;
}

Matrix CentredSystem::held_out_targets() const { return groups.averaged(copy_of(targets_)); }

// The summary's moments in each of its forms, about the origin if there is no intercept.
Matrix CentredSystem::stored_scatter() const {
  const ConstView stored = evidence.summary.moments;
  Matrix moments(width, width + n_outputs);
  for_upper_columns(team, moments, [&](Index j, View column) {
    copy(stored.block(0, j < width ? j : j + stored.cols - moments.cols, column.rows, 1), column);
    for (Index i = 0; i < column.rows && !ridge.column_scale.empty(); ++i) {
      column(i, 0) = column(i, 0) * (j < width ? factor(j) : 1) * factor(i);
    }
    if (ridge.fit_intercept) return;
    add_scaled(weight_ * mean_(j, 0), mean_.row_range(0, column.rows), column);
  });
  return moments;
}

Matrix CentredSystem::stored_triangle() const {
  const ConstView stored = evidence.summary.moments;
  Matrix r(width, width + n_outputs);
  for_columns(team, r, [&](Index j, View column) {
    copy(stored.block(0, j < width ? j : j + stored.cols - r.cols, width, 1), column);
    if (j < width && !ridge.column_scale.empty()) scale(column, factor(j));
  });
  if (ridge.fit_intercept) return r;
  Matrix mean_row = transposed(mean_);
  scale(mean_row, std::sqrt(weight_));
  absorb_rows(team, r, mean_row);
  return r;
}

Matrix CentredSystem::triangle() const {
  if (evidence.summary.form == Form::kTriangle) return stored_triangle();
  Matrix r = zeros(team, width, width + n_outputs);
  absorb_rows(team, r, transposed(team, weighted_columns()));
  return r;
}

Matrix CentredSystem::scatter() const {
  const bool stored = evidence.has_moments(width);
  if (stored && evidence.summary.form == Form::kScatter) return stored_scatter();
  Matrix moments(width, width + n_outputs);
  const View square = moments.leading(width), cross = moments.columns(width, n_outputs);
  if (!stored) {
    const Matrix columns = weighted_columns();
    const ConstView h = columns.row_range(0, width);
    rank_update(team, 1, h, Op::N, 0, square);
    multiply(team, 1, h, Op::N, columns.row_range(width, n_outputs), Op::T, 0, cross);
    return moments;
  }
  // A slab of R is zero to the left of its first row, and so changes only the trailing block.
  const Matrix r = stored_triangle();
  for (Index j = 0; j < width; j += kSlabNeurons) {
    const Index rest = width - j;
    rank_update(team, 1, r.block(j, j, std::min(kSlabNeurons, rest), rest), Op::T, j > 0,
                square.block(j, j, rest, rest));
  }
  multiply(team, 1, r.leading(width), Op::T, r.columns(width, n_outputs), Op::N, 0, cross);
  return moments;
}

Outcome CentredSystem::solve_each(const Inverses& inverses, std::span<const double> penalties,
                                  const Steps& steps) const {
  Outcome outcome;
  const Index step = std::max<Index>(1, kOutputsAtOnce / n_outputs);
  for (Index first = 0; first < inverses.count(); first += step) {
    const Index count = std::min(step, inverses.count() - first);
    SideBySide batch = steps.solve(first, count);
    const Matrix weights = steps.weights_of(std::move(batch.coefficients));
    for (Index k = first; k < first + count; ++k) {
      if (!inverses.usable(k)) {
        outcome.refused.push_back(penalties[k]);
        continue;
      }
      Solution& solution = outcome.solutions.emplace_back();
      solution.penalties = {penalties[k]};
      solution.held_out = held_out_of(batch, k - first);
      set_weights(weights.columns((k - first) * n_outputs, n_outputs), solution);
    }
  }
  return outcome;
}

// A rough penalty is refused only if it might win: if it seems to, or if the errors are still
// falling at the last usable one.
Outcome CentredSystem::solve_best(const Inverses& inverses, std::span<const double> penalties,
                                  const Steps& steps) const {
  Choice choice(ridge);
  Outcome outcome;
  std::vector<double> rough;
  bool rough_might_win = true;
  const Index step = std::max<Index>(1, kOutputsAtOnce / n_outputs);
  for (Index first = 0; first < inverses.count(); first += step) {
    const Index count = std::min(step, inverses.count() - first);
    const SideBySide batch = steps.solve(first, count);
    for (Index k = first; k < first + count; ++k) {
      Matrix held_out = held_out_of(batch, k - first);
      if (inverses.usable(k)) {
        const ConstView own = batch.coefficients.columns((k - first) * n_outputs, n_outputs);
        rough_might_win = choice.offer(
            {{penalties[k]}, copy_of(own), Matrix::zeros(n_outputs, 1), std::move(held_out)});
      } else if (inverses.rough(k)) {
        rough.push_back(penalties[k]);
        rough_might_win = rough_might_win || choice.is_improved_by(held_out);
      } else {
        outcome.refused.push_back(penalties[k]);
      }
    }
  }
  if (rough_might_win || !outcome.refused.empty()) {
    outcome.refused.insert(outcome.refused.begin(), rough.begin(), rough.end());
  }
  if (choice.best.penalties.empty()) return outcome;
  set_weights(steps.weights_of(std::move(choice.best.weights)), choice.best);
  outcome.solutions.push_back(std::move(choice.best));
  return outcome;
}

// These two undo the scaling and the centring.
Matrix CentredSystem::held_out_of(const SideBySide& batch, Index k) const {
  if (batch.held_out.empty()) return {};
  Matrix outputs = copy_of(batch.held_out.row_range(k * n_outputs, n_outputs));
  for (Index i = 0; i < outputs.cols && ridge.fit_intercept; ++i) {
    for (Index m = 0; m < n_outputs; ++m) outputs(m, i) += mean_(width + m, 0);
  }
  return outputs;
}

void CentredSystem::set_weights(ConstView weights, Solution& solution) const {
  solution.weights = copy_of(weights);
  solution.intercept = Matrix::zeros(n_outputs, 1);
  if (ridge.fit_intercept) {
    copy(mean_.row_range(width, n_outputs), solution.intercept);
    blas::gemm(-1, weights, Op::T, mean_.row_range(0, width), Op::N, 1, solution.intercept);
  }
  scale_neurons(solution.weights);
}

}  // namespace fastelm::solver
