#include "fastelm/models/elm/folds.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/linalg/dense.hpp"

namespace fastelm::elm {
namespace {

// The least penalty that is trusted on its own, as a share of the Gram matrix's trace. It lets the
// smallest of the automatic penalties pass.
constexpr double kLeastPenalty = 5e-13;
// The least pivot of I - Z A^-1 Z', which cancels where the other rows say nothing about a fold.
constexpr double kLeastSlack = 1e-8;

// Thrown from within the team's loops, and caught by `fold_outputs`.
struct Inaccurate {};

void factor(Team& team, View a, double least_pivot) {
  if (cholesky(team, a) < a.rows) throw Inaccurate();
  for (Index j = 0; j < a.rows; ++j) {
    if (!(a(j, j) * a(j, j) > least_pivot)) throw Inaccurate();
  }
}

double trace(ConstView a) {
  double sum = 0;
  for (Index j = 0; j < a.rows; ++j) sum += a(j, j);
  return sum;
}

// Factors S + diag(penalties). Pivots can hide a small eigenvalue, so where the penalties alone do
// not rule one out, S has to.
void factor_penalised(Team& team, View s, std::span<const double> penalties, double scale) {
  const double least = *std::min_element(penalties.begin(), penalties.end());
  for (Index j = 0; j < std::ssize(penalties); ++j) s(j, j) += penalties[j];
  if (least < kLeastPenalty * scale && !resolves(team, s, 0)) throw Inaccurate();
  factor(team, s, 0);
}

class FoldSolver {
 public:
  FoldSolver(Team& team, const Examples& examples, const Evidence& evidence, const Folds& folds,
             bool fit_intercept)
      : team_(team),
        examples_(examples),
        folds_(folds),
        fit_intercept_(fit_intercept),
        n_outputs_(examples.n_outputs()),
        n_rows_(std::ssize(folds.rows)),
        starts_(folds.sizes.size()) {
    std::exclusive_scan(folds.sizes.begin(), folds.sizes.end(), starts_.begin(), Index{0});
    for (Index row : folds.rows) roots_.push_back(std::sqrt(examples.weight(row)));
    const bool stored = !evidence.sample.complete;
    if (stored && evidence.summary.form != Form::kScatter) throw Inaccurate();
    const Summary means =
        stored ? Summary() : summarise_sample(team, evidence, evidence.n_neurons, Form::kNone);
    weight_ = (stored ? evidence.summary : means).weight;
    mean_ = copy_of((stored ? evidence.summary : means).mean);
    origin_ = fit_intercept ? copy_of(mean_) : Matrix::zeros(mean_.rows, 1);
  }

  Matrix of_few_rows(const WholeFit& model) const {
    // Scaling the neurons makes their penalties equal. A neuron without one is zero in every row.
    const Index width = std::ssize(model.penalties);
    const double alpha = *std::max_element(model.penalties.begin(), model.penalties.end());
    std::vector<double> scales;
    for (double each : model.penalties) scales.push_back(each > 0 ? std::sqrt(alpha / each) : 1);
    Matrix columns = weighted(0, n_rows_);
    for (Index i = 0; i < n_rows_; ++i) {
      for (Index j = 0; j < width; ++j) columns(j, i) *= scales[j];
    }
    // As in ridge.cpp, the intercept's null vector u is lifted, and its term then taken out of P.
    Matrix r = gram(team_, columns.row_range(0, width), Op::T), u(n_rows_, 1);
    const double scale = trace(r), lift = scale / double(n_rows_);
    for (Index i = 0; i < n_rows_; ++i) u(i, 0) = roots_[i] * intercept_entry();
    rank_update(team_, lift, u, Op::N, 1, r);
    factor_penalised(team_, r, std::vector<double>(n_rows_, alpha), scale);
    Matrix errors = transposed(targets_of(columns)), outputs(n_outputs_, n_rows_);
    solve_cholesky(team_, r, errors);
    invert_triangular(team_, r);
    clear_lower(r);
    for_folds([&](Index first, Index count) {
      Matrix block = gram(team_, r.block(first, first, count, n_rows_ - first), Op::N);
      rank_update(team_, -1 / (lift + alpha), u.row_range(first, count), Op::N, 1, block);
      factor(team_, block, 0);
      solve_cholesky(team_, block, errors.row_range(first, count));
      write_outputs(first, targets_of(columns).columns(first, count),
                    errors.row_range(first, count), outputs);
    });
    return outputs;
  }

  // `scatter` is the centred [H'H H'T] of at least the model's neurons.
  Matrix of_small_folds(const WholeFit& model, ConstView scatter) const {
    const Index width = std::ssize(model.penalties);
    Matrix r = about_origin(scatter, width), outputs(n_outputs_, n_rows_);
    factor_penalised(team_, r.leading(width), model.penalties, trace(r.leading(width)));
    // Folds are whitened several at a time, since a triangular solve needs many columns to be fast.
    const Index n_folds = std::ssize(starts_);
    team_.for_blocks(n_folds, ceil_div(384 * n_folds, n_rows_), [&](Index first_fold, Index n) {
      const Index start = starts_[first_fold], last = first_fold + n - 1;
      Matrix columns = weighted(start, starts_[last] + folds_.sizes[last] - start);
      const View z = columns.row_range(0, width);
      Matrix errors = transposed(targets_of(columns));
      multiply(team_, -1, z, Op::T, model.solution.weights, Op::N, 1, errors);
      solve_triangular(team_, Side::Left, r.leading(width), Op::T, z);
      for (Index fold = first_fold; fold <= last; ++fold) {
        const Index first = starts_[fold] - start, count = folds_.sizes[fold];
        Matrix block = identity(count);
        rank_update(team_, -1, z.columns(first, count), Op::T, 1, block);
        const ConstView roots{&roots_[starts_[fold]], count, 1, count};
        rank_update(team_, -intercept_entry() * intercept_entry(), roots, Op::N, 1, block);
        factor(team_, block, kLeastSlack);
        solve_cholesky(team_, block, errors.row_range(first, count));
      }
      write_outputs(start, targets_of(columns), errors, outputs);
    });
    return outputs;
  }

  // Each fold's own Gram matrix serves all the models, which `outputs` matches.
  void of_large_folds(std::span<const WholeFit* const> models, ConstView scatter,
                      std::span<Matrix* const> outputs) const {
    for_folds([&](Index first, Index count) {
      const Matrix own = shifted_gram(team_, examples_, folds_.rows.subspan(first, count), origin_,
                                      Precision::kFloat64);
      std::vector<solver::Solution> solutions;
      for (const WholeFit* model : models) solutions.push_back(without(own, *model, scatter));
      team_.for_blocks(count, 4 * kBlockRows, [&](Index start, Index n) {
        const Matrix columns = shifted(first + start, n);
        for (std::size_t k = 0; k < models.size(); ++k) {
          const View out = outputs[k]->columns(first + start, n);
          const ConstView weights = solutions[k].weights;
          for (Index i = 0; i < n; ++i) copy(solutions[k].intercept, out.columns(i, 1));
          blas::gemm(1, weights, Op::T, columns.row_range(0, weights.rows), Op::N, 1, out);
        }
      });
    });
  }

 private:
  // The intercept is one more column of H, orthogonal to the centred ones. At unit length its
  // entries are sqrt(w) times this.
  double intercept_entry() const { return fit_intercept_ ? 1 / std::sqrt(weight_) : 0; }

  ConstView targets_of(ConstView columns) const {
    return columns.row_range(examples_.n_neurons(), n_outputs_);
  }

  void for_folds(const std::function<void(Index, Index)>& body) const {
    team_.parallel_for(std::ssize(starts_), [&](Index k) { body(starts_[k], folds_.sizes[k]); });
  }

  // [h; t] - origin for a range of the folds' rows, without and with the factor sqrt(w).
  Matrix shifted(Index first, Index count) const {
    Matrix columns(examples_.length(), count);
    team_.for_blocks(count, kBlockRows, [&](Index start, Index n) {
      examples_.clean(folds_.rows.subspan(first + start, n), columns.columns(start, n));
      for (Index i = start; i < start + n; ++i) add_scaled(-1, origin_, columns.columns(i, 1));
    });
    return columns;
  }
  Matrix weighted(Index first, Index count) const {
    Matrix columns = shifted(first, count);
    for (Index i = 0; i < count; ++i) scale(columns.columns(i, 1), roots_[first + i]);
    return columns;
  }

  // From weighted targets (M x n) and weighted errors (n x M) of the rows from `first` on.
  void write_outputs(Index first, ConstView targets, ConstView errors, View outputs) const {
    for (Index i = 0; i < errors.rows; ++i) {
      for (Index m = 0; m < n_outputs_; ++m) {
        outputs(m, first + i) =
            targets_of(origin_)(m, 0) + (targets(m, i) - errors(i, m)) / roots_[first + i];
      }
    }
  }

  // The entries of a vector [h; t] for the first `width` neurons and the targets, as a row.
  Matrix narrowed(ConstView column, Index width) const {
    Matrix row(1, width + n_outputs_);
    transpose(column.row_range(0, width), row.columns(0, width));
    transpose(targets_of(column), row.columns(width, n_outputs_));
    return row;
  }

  // [H'H H'T] of the first `width` neurons, measured from the origin.
  Matrix about_origin(ConstView scatter, Index width) const {
    Matrix moments(width, width + n_outputs_);
    copy(scatter.leading(width), moments.leading(width));
    copy(scatter.block(0, scatter.cols - n_outputs_, width, n_outputs_),
         moments.columns(width, n_outputs_));
    if (!fit_intercept_) {
      const Matrix mean = narrowed(mean_, width);
      multiply(team_, weight_, mean.columns(0, width), Op::T, mean, Op::N, 1, moments);
    }
    return moments;
  }

  // The fit, for inputs measured from the origin, without the fold whose `shifted_gram` is `own`.
  solver::Solution without(ConstView own, const WholeFit& model, ConstView scatter) const {
    const Index width = std::ssize(model.penalties), length = examples_.length();
    Matrix moments = about_origin(scatter, width);
    const View r = moments.leading(width), b = moments.columns(width, n_outputs_);
    const double whole_trace = trace(r);
    add_scaled(-1, own.leading(width), r);
    add_scaled(-1, own.block(0, examples_.n_neurons(), width, n_outputs_), b);
    // The rows sum to zero about the origin, so the other rows' sum is minus that of the fold.
    const double rest = weight_ - own(length, length);
    if (!(rest > kLeastSlack * weight_)) throw Inaccurate();
    Matrix mean = narrowed(own.columns(length, 1), width);
    scale(mean, fit_intercept_ ? -1 / rest : 0);
    multiply(team_, -rest, mean.columns(0, width), Op::T, mean, Op::N, 1, moments);
    factor_penalised(team_, r, model.penalties, whole_trace);
    solve_cholesky(team_, r, b);

    solver::Solution solution{{}, copy_of(b), transposed(mean.columns(width, n_outputs_)), {}};
    add_scaled(1, targets_of(origin_), solution.intercept);
    blas::gemm(-1, b, Op::T, mean.columns(0, width), Op::T, 1, solution.intercept);
    return solution;
  }

  Team& team_;
  const Examples& examples_;
  const Folds& folds_;
  bool fit_intercept_;
  Index n_outputs_, n_rows_;
  std::vector<Index> starts_;
  std::vector<double> roots_;
  double weight_ = 0;
  Matrix mean_, origin_;  // the origin is the mean, or zero without an intercept
};

}  // namespace

std::optional<std::vector<Matrix>> fold_outputs(Team& team, const Examples& examples,
                                                const Evidence& evidence, const Folds& folds,
                                                std::span<const WholeFit> models,
                                                bool fit_intercept) try {
  const FoldSolver solver(team, examples, evidence, folds, fit_intercept);
  const Index n_rows = std::ssize(folds.rows);
  const Index largest_fold = *std::max_element(folds.sizes.begin(), folds.sizes.end());
  std::vector<Matrix> outputs(models.size());
  std::vector<const WholeFit*> refitted;
  std::vector<Matrix*> refitted_outputs;
  for (std::size_t k = 0; k < models.size(); ++k) {
    const Index width = std::ssize(models[k].penalties);
    if (n_rows <= width + fit_intercept) {
      outputs[k] = solver.of_few_rows(models[k]);
    } else if (evidence.summary.form != Form::kScatter || !evidence.has_moments(width)) {
      return {};
    } else if (2 * largest_fold <= width) {
      outputs[k] = solver.of_small_folds(models[k], evidence.summary.moments);
    } else {
      outputs[k] = Matrix(examples.n_outputs(), n_rows);
      refitted.push_back(&models[k]);
      refitted_outputs.push_back(&outputs[k]);
    }
  }
  if (!refitted.empty())
    solver.of_large_folds(refitted, evidence.summary.moments, refitted_outputs);
  return outputs;
} catch (const Inaccurate&) {
  return {};
}

}  // namespace fastelm::elm
