#include "fastelm/readout/ridge.hpp"

#include <cmath>

#include "fastelm/linalg/solve.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/readout/inverses.hpp"

namespace fastelm::readout {
namespace {

// A Gram matrix is rounded by about eps * trace. With every eigenvalue above this share of the
// trace, the weakest direction of B keeps six digits, and the outputs many more.
constexpr double kResolved = 1e-10;
// The automatic penalties, as powers of ten times the trace. The lowest, 1e-12, still resolves
// three digits of the weakest direction, which no output notices.
constexpr double kHighestExponent = 1, kExponentStep = 0.5;
// Without a penalty a row can have leverage 1, and its held-out error is then a limit 0 / 0. A
// ridge of this share of the least eigenvalue approaches that limit to four digits.
constexpr double kLimitRidge = 1e-4;

// The least-squares system [Hc Tc] of one width. Its neurons are multiplied by `column_scale`, and
// its columns are centred if there is an intercept.
class CentredSystem {
 public:
  CentredSystem(Team& team, const Evidence& evidence, const Ridge& ridge)
      : team_(team),
        evidence_(evidence),
        ridge_(ridge),
        width_(ridge.width),
        n_outputs_(evidence.n_outputs()),
        weights_(evidence.sample.weights),
        trained_(trained_columns(team, evidence, ridge.width)) {
    if (evidence.has_moments(width_)) {
      const Summary& summary = evidence.summary;
      weight_ = summary.weight;
      mean_ = transposed(narrowed(transposed(summary.mean)));
    } else {
      Summary summary = summarise(team, trained_, weights_, width_, Form::kNone);
      weight_ = summary.weight;
      mean_ = std::move(summary.mean);
    }
    scale_neurons(mean_);
    centre(trained_);

    const std::vector<double> squares = neuron_squares(evidence, width_);
    for (Index j = 0; j < width_; ++j) total_squares_ += squares[j] * factor(j) * factor(j);
    require_finite_squares(total_squares_ + sum_squares(trained_.row_range(width_, n_outputs_)));
    // Centring leaves rounding errors of eps |H| even where it cancels nearly all of H, so the
    // trace by which penalties are measured is not allowed to fall far below that of the uncentred
    // H'H.
    trace_ = std::max({total_squares_ - removed_squares(), 1e-8 * total_squares_, 1e-250});
  }

  double trace() const { return trace_; }

  // (Hc'Hc + p I) B = Hc'Tc
  std::vector<Solution> primal(std::span<const double> penalties, double floor) const {
    Matrix moments = scatter();
    for (Index j = 0; j < std::ssize(ridge_.base); ++j) moments(j, j) += ridge_.base[j];
    const auto inverses =
        Inverses::of_gram(team_, copy_of(team_, moments.leading(width_)), penalties, floor);
    if (penalties.size() == 1 && !inverses.usable(0)) return std::vector<Solution>(1);
    return from_primal(inverses,
                       inverses.reduce(team_, copy_of(moments.columns(width_, n_outputs_))));
  }

  // With A = (Hc Hc' + p I)^-1: B = Hc' A Tc, and row i's held-out error is (A Tc)_i / A_ii.
  // Centring makes u = sqrt(w) / |sqrt(w)| a null vector of Hc Hc'. It stands for the intercept, so
  // its term u_i^2 / p must be taken out of A_ii. For a small p that subtraction would cancel, so
  // lift * u u' is added to the matrix first, and the term becomes u_i^2 / (lift + p).
  std::vector<Solution> dual(std::span<const double> penalties, double floor) const {
    const Matrix rows = weighted_columns();
    const ConstView h = rows.row_range(0, width_);
    const Index n = rows.cols;
    const double lift = ridge_.fit_intercept ? trace_ / double(n) : 0;
    Matrix u(n, 1);
    for (Index i = 0; i < n; ++i) u(i, 0) = std::sqrt(weights_[i] * intercept_leverage());
    Matrix kernel = gram(team_, h, Op::T);
    rank_update(team_, lift, u, Op::N, 1, kernel);
    const auto inverses = Inverses::of_gram(team_, std::move(kernel), penalties, floor);
    if (penalties.size() == 1 && !inverses.usable(0)) return std::vector<Solution>(1);

    const Matrix targets = inverses.reduce(team_, transposed(rows.row_range(width_, n_outputs_)));
    const Matrix coefficients = inverses.expand(team_, inverses.solve(targets));
    Matrix held_out(ridge_.wants_held_out ? coefficients.cols : 0, n);
    if (ridge_.wants_held_out) {
      const Matrix basis = inverses.reduce(team_, identity(n));
      const Matrix diagonal = inverses.forms(team_, basis, basis);
      for (Index i = 0; i < n; ++i) {
        for (Index k = 0; k < inverses.count(); ++k) {
          const double own =
              diagonal(k, i) - (lift > 0 ? u(i, 0) * u(i, 0) / (lift + penalties[k]) : 0);
          const double gain = own > 0 ? 1 / (own * std::sqrt(weights_[i])) : 0;
          for (Index m = 0; m < n_outputs_; ++m) {
            const Index column = k * n_outputs_ + m;
            held_out(column, i) = trained_(width_ + m, i) - gain * coefficients(i, column);
          }
        }
      }
    }
    return solutions(inverses, product(team_, h, Op::N, coefficients), held_out);
  }

  bool can_factor() const {
    return evidence_.sample.complete || evidence_.summary.form == Form::kTriangle;
  }

  // For penalties too small for a Gram matrix. A single one is appended to R as rows sqrt(p) I,
  // which is enough if the result has full numerical rank. All other cases take the SVD of R.
  std::vector<Solution> factored(std::span<const double> penalties) const {
    const bool wide = evidence_.sample.complete && trained_.cols < width_;
    const Matrix rows = wide ? transposed(team_, weighted_columns()) : triangle();
    const double rcond = double(std::max(evidence_.n_rows, width_)) * kEpsilon;
    if (penalties.size() == 1 && !wide) {
      Matrix r = copy_of(team_, rows);
      if (penalties[0] > 0) {
        Matrix ridge_rows = zeros(team_, width_, r.cols);
        add_to_diagonal(ridge_rows.leading(width_), std::sqrt(penalties[0]));
        absorb_rows(team_, r, ridge_rows);
      }
      const ConstView square = r.leading(width_);
      const double least = std::sqrt(sum_squares(square)) / condition_bound(team_, square);
      if (least > rcond * std::sqrt(total_squares_)) {
        return from_primal(Inverses::of_triangle(copy_of(team_, square)),
                           r.columns(width_, n_outputs_));
      }
    }

    const Svd parts = svd(rows.columns(0, width_));
    const Index rank =
        parts.rank_above(rcond * std::hypot(parts.s[0], std::sqrt(removed_squares())));
    const std::span<const double> kept(parts.s.data(), rank);
    Matrix targets =
        product(team_, parts.u.columns(0, rank), Op::T, rows.columns(width_, n_outputs_));
    for (Index i = 0; i < rank; ++i) scale(targets.row_range(i, 1), kept[i]);
    const Index count = std::ssize(penalties);
    // Each penalty is solved twice: as it is for the weights, and raised to `limit` for the
    // held-out outputs.
    std::vector<double> both(penalties.begin(), penalties.end());
    const double limit = rank > 0 ? kLimitRidge * kept.back() * kept.back() : 0;
    for (double penalty : penalties) both.push_back(std::max(penalty, limit));
    auto result =
        from_primal(Inverses::of_spectrum(parts.vt.row_range(0, rank), kept, both), targets);
    for (Index k = 0; k < count; ++k) result[k].held_out = std::move(result[count + k].held_out);
    result.resize(count);
    return result;
  }

 private:
  double factor(Index neuron) const {
    return ridge_.column_scale.empty() ? 1 : ridge_.column_scale[neuron];
  }
  double intercept_leverage() const { return ridge_.fit_intercept ? 1 / weight_ : 0; }
  double removed_squares() const {
    return ridge_.fit_intercept ? weight_ * sum_squares(mean_.row_range(0, width_)) : 0;
  }

  void scale_neurons(View columns) const {
    for (Index i = 0; i < columns.cols && !ridge_.column_scale.empty(); ++i) {
      for (Index j = 0; j < width_; ++j) columns(j, i) *= ridge_.column_scale[j];
    }
  }

  void centre(View columns) const {
    scale_neurons(columns);
    for (Index i = 0; i < columns.cols && ridge_.fit_intercept; ++i) {
      add_scaled(-1, mean_.row_range(0, columns.rows), columns.columns(i, 1));
    }
  }

  // The columns of the neurons in use, and those of the targets.
  Matrix narrowed(ConstView a) const {
    Matrix result(a.rows, width_ + n_outputs_);
    copy(a.columns(0, width_), result.columns(0, width_));
    copy(a.columns(a.cols - n_outputs_, n_outputs_), result.columns(width_, n_outputs_));
    return result;
  }

  Matrix weighted_columns() const {
    Matrix columns = copy_of(team_, trained_);
    for (Index i = 0; i < columns.cols; ++i) scale(columns.columns(i, 1), std::sqrt(weights_[i]));
    return columns;
  }

  // The summary's moments in its own form, about the origin if there is no intercept.
  Matrix stored_moments() const {
    Matrix moments = narrowed(evidence_.summary.moments.row_range(0, width_));
    for (Index j = 0; j < width_; ++j) scale(moments.columns(j, 1), factor(j));
    Matrix mean_row = transposed(mean_);
    scale(mean_row, std::sqrt(weight_));
    if (evidence_.summary.form == Form::kTriangle) {
      if (!ridge_.fit_intercept) absorb_rows(team_, moments, mean_row);
    } else {
      scale_neurons(moments);
      if (!ridge_.fit_intercept) {
        multiply(team_, 1, mean_row.columns(0, width_), Op::T, mean_row, Op::N, 1, moments);
      }
    }
    return moments;
  }

  Matrix triangle() const {
    if (evidence_.summary.form == Form::kTriangle) return stored_moments();
    Matrix r = zeros(team_, width_, trained_.rows);
    absorb_rows(team_, r, transposed(team_, weighted_columns()));
    return r;
  }

  Matrix scatter() const {
    const bool stored = evidence_.has_moments(width_);
    if (stored && evidence_.summary.form == Form::kScatter) return stored_moments();
    const Matrix columns = stored ? transposed(team_, stored_moments()) : weighted_columns();
    const ConstView h = columns.row_range(0, width_);
    Matrix moments = zeros(team_, width_, columns.rows);
    rank_update(team_, 1, h, Op::N, 1, moments.leading(width_));
    multiply(team_, 1, h, Op::N, columns.row_range(width_, n_outputs_), Op::T, 0,
             moments.columns(width_, n_outputs_));
    return moments;
  }

  // Let g be a row as it was trained on, and h the same row without its dropout mask. With
  // q(a, b) = a (Hc'Hc + p I)^-1 b' + 1 / W, where the last term is the intercept's and W is the
  // total weight, the row's held-out output is h B - w q(h, g) (t - g B) / (1 - w q(g, g)).
  std::vector<Solution> from_primal(const Inverses& inverses, ConstView reduced_targets) const {
    Matrix reduced_weights = inverses.solve(reduced_targets), outputs;
    if (ridge_.wants_held_out) {
      const bool masked = evidence_.mask_rate > 0;
      const Matrix g = inverses.reduce(team_, copy_of(team_, trained_.row_range(0, width_)));
      Matrix clean;
      if (masked) {
        clean = copy_of(team_, evidence_.sample.columns.row_range(0, width_));
        centre(clean);
        clean = inverses.reduce(team_, std::move(clean));
      }
      const Matrix fitted = product(team_, reduced_weights, Op::T, g);
      const Matrix own = inverses.forms(team_, g, g);
      const Matrix cross = masked ? inverses.forms(team_, clean, g) : copy_of(own);
      outputs = masked ? product(team_, reduced_weights, Op::T, clean) : copy_of(fitted);
      for (Index i = 0; i < g.cols; ++i) {
        for (Index k = 0; k < inverses.count(); ++k) {
          const double slack = 1 - weights_[i] * (own(k, i) + intercept_leverage());
          const double gain =
              weights_[i] * (cross(k, i) + intercept_leverage()) / std::max(slack, 16 * kEpsilon);
          for (Index m = 0; m < n_outputs_; ++m) {
            const Index row = k * n_outputs_ + m;
            outputs(row, i) -= gain * (trained_(width_ + m, i) - fitted(row, i));
          }
        }
      }
    }
    return solutions(inverses, inverses.expand(team_, std::move(reduced_weights)), outputs);
  }

  // Splits the results of all penalties into one solution each, and undoes the scaling and
  // centring. The solution of a penalty that is not usable stays empty.
  std::vector<Solution> solutions(const Inverses& inverses, ConstView weights,
                                  ConstView held_out) const {
    const ConstView target_mean = mean_.row_range(width_, n_outputs_);
    std::vector<Solution> result(inverses.count());
    for (Index k = 0; k < inverses.count(); ++k) {
      if (!inverses.usable(k)) continue;
      Solution& solution = result[k];
      solution.weights = copy_of(weights.columns(k * n_outputs_, n_outputs_));
      solution.intercept = Matrix::zeros(n_outputs_, 1);
      if (!held_out.empty()) {
        solution.held_out = copy_of(held_out.row_range(k * n_outputs_, n_outputs_));
      }
      if (ridge_.fit_intercept) {
        copy(target_mean, solution.intercept);
        blas::gemm(-1, solution.weights, Op::T, mean_.row_range(0, width_), Op::N, 1,
                   solution.intercept);
        for (Index i = 0; i < solution.held_out.cols; ++i) {
          for (Index m = 0; m < n_outputs_; ++m) solution.held_out(m, i) += target_mean(m, 0);
        }
      }
      scale_neurons(solution.weights);
    }
    return result;
  }

  Team& team_;
  const Evidence& evidence_;
  const Ridge& ridge_;
  Index width_, n_outputs_;
  std::span<const double> weights_;
  Matrix trained_, mean_;
  double weight_ = 0, total_squares_ = 0, trace_ = 0;
};

}  // namespace

std::optional<std::vector<Solution>> solve_ridge(Team& team, const Evidence& evidence,
                                                 const Ridge& ridge) {
  const CentredSystem system(team, evidence, ridge);
  const bool automatic = ridge.penalties.empty();
  std::vector<double> penalties = ridge.penalties;
  for (Index k = 0; automatic && k < kAutomaticPenalties; ++k) {
    penalties.push_back(system.trace() *
                        std::pow(10, kHighestExponent - double(k) * kExponentStep));
  }

  const double floor = automatic ? 0 : kResolved * system.trace();
  std::vector<Solution> solutions(penalties.size());
  if (ridge.base.empty() && suits_dual(evidence, ridge.width, ridge.fit_intercept)) {
    solutions = system.dual(penalties, floor);
  } else {
    solutions = system.primal(penalties, floor);
  }

  std::vector<double> unresolved;
  for (std::size_t k = 0; k < penalties.size() && !automatic; ++k) {
    if (solutions[k].weights.empty()) unresolved.push_back(penalties[k]);
  }
  if (!unresolved.empty()) {
    if (!system.can_factor()) return {};
    auto safe = system.factored(unresolved);
    auto next = safe.begin();
    for (Solution& solution : solutions) {
      if (solution.weights.empty()) solution = std::move(*next++);
    }
  }
  for (std::size_t k = 0; k < penalties.size(); ++k) solutions[k].penalty = penalties[k];
  if (automatic) std::erase_if(solutions, [](const Solution& s) { return s.weights.empty(); });
  return solutions;
}

}  // namespace fastelm::readout
