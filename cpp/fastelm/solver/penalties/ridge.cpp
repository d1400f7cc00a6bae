#include "fastelm/solver/penalties/ridge.hpp"

#include <cmath>
#include <map>

#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/penalties/inverses.hpp"
#include "fastelm/solver/solve.hpp"

namespace fastelm::solver {
namespace {

// The automatic penalties, as powers of ten times the trace. The lowest, 1e-12, still resolves
// three digits of the weakest direction, which no output notices.
constexpr double kHighestExponent = 1, kExponentStep = 0.5;
// Without a penalty a row can have leverage 1, and its held-out error is then a limit 0 / 0. A
// ridge of this share of the least eigenvalue approaches that limit to four digits.
constexpr double kLimitRidge = 1e-4;
// Held-out errors that differ by this share are equal but for rounding.
constexpr double kTiedErrors = 1e-9;

// The members of a sample that are held out together. Most often each is alone.
class HeldOutGroups {
 public:
  explicit HeldOutGroups(const Evidence& evidence)
      : own_(evidence.sample.weights),
        held_(evidence.held_weights),
        totals_(evidence.sample.weights) {
    std::map<Index, std::vector<Index>> members;
    for (Index i = 0; i < std::ssize(evidence.groups); ++i)
      members[evidence.groups[i]].push_back(i);
    for (auto& [label, group] : members) {
      if (group.size() < 2) continue;
      double total = 0;
      for (Index i : group) total += own_[i];
      for (Index i : group) totals_[i] = total;
      groups_.push_back(std::move(group));
    }
  }

  // The total weight of a member's group.
  double weight(Index member) const { return totals_[member]; }
  // The share of that weight which is held out.
  double held_share(Index member) const {
    return held_.empty() ? 1 : std::min(held_[member] / totals_[member], 1.0);
  }

  // Replaces each member's column by the weighted mean of its group's.
  Matrix averaged(Matrix columns) const {
    for (const std::vector<Index>& group : groups_) {
      Matrix mean = Matrix::zeros(columns.rows, 1);
      for (Index i : group) add_scaled(own_[i] / totals_[i], columns.columns(i, 1), mean);
      for (Index i : group) copy(mean, columns.columns(i, 1));
    }
    return columns;
  }

  // For each member, the unit vector that is proportional to sqrt(w) on its group and zero
  // elsewhere.
  Matrix unit_vectors(Team& team) const {
    Matrix vectors = zeros(team, std::ssize(own_), std::ssize(own_));
    add_to_diagonal(vectors, 1);
    for (const std::vector<Index>& group : groups_) {
      for (Index j : group) {
        for (Index i : group) vectors(i, j) = std::sqrt(own_[i] / totals_[i]);
      }
    }
    return vectors;
  }

 private:
  std::span<const double> own_, held_;
  std::vector<double> totals_;
  std::vector<std::vector<Index>> groups_;  // those of several members
};

// The results of some consecutive penalties, side by side.
struct Batch {
  Matrix weights;   // width x (penalties * M)
  Matrix held_out;  // (penalties * M) x sample size, if wanted
};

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
        groups_(evidence),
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
    require_finite_squares(total_squares_ + max_abs(trained_.row_range(width_, n_outputs_)));
    // Centring leaves rounding errors of eps |H| even where it cancels nearly all of H, so the
    // trace by which penalties are measured is not allowed to fall far below that of the uncentred
    // H'H.
    trace_ = std::max({total_squares_ - removed_squares(), 1e-8 * total_squares_, 1e-250});
  }

  double trace() const { return trace_; }
  double automatic_penalty(Index k) const {
    return trace_ * std::pow(10, kHighestExponent - double(k) * kExponentStep);
  }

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
  // For a group, its unit vector v takes the place of the i-th: the error is v'A Tc / v'A v.
  // Centring makes u = sqrt(w) / |sqrt(w)| a null vector of Hc Hc'. It stands for the intercept, so
  // its term u_i^2 / p must be taken out of A_ii. For a small p that subtraction would cancel, so
  // lift * u u' is added to the matrix first, and the term becomes u_i^2 / (lift + p).
  // If only a share s of a row's weight is held out, A_ii becomes s A_ii + (1 - s) / p.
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
    Matrix diagonal;
    if (ridge_.wants_held_out) {
      const Matrix basis = inverses.reduce(team_, groups_.unit_vectors(team_));
      diagonal = inverses.forms(team_, basis, basis);
    }
    const Matrix t = held_out_targets();
    return solutions(inverses, [&](Index first, Index count) {
      const Matrix coefficients = inverses.expand(team_, inverses.solve(targets, first, count));
      Batch batch{product(team_, h, Op::N, coefficients), {}};
      if (!ridge_.wants_held_out) return batch;
      Matrix errors = transposed(coefficients);
      for (Index i = 0; i < n; ++i) scale(errors.columns(i, 1), 1 / std::sqrt(weights_[i]));
      batch.held_out = groups_.averaged(std::move(errors));
      for (Index i = 0; i < n; ++i) {
        const double u_squared = groups_.weight(i) * intercept_leverage();
        for (Index k = 0; k < count; ++k) {
          const double penalty = penalties[first + k], share = groups_.held_share(i);
          double own = diagonal(first + k, i) - (lift > 0 ? u_squared / (lift + penalty) : 0);
          if (share < 1) own = share * own + (1 - share) / penalty;
          double* outputs = batch.held_out.column(i) + k * n_outputs_;
          for (Index m = 0; m < n_outputs_; ++m)
            outputs[m] = t(m, i) - (own > 0 ? outputs[m] / own : 0);
        }
      }
      return batch;
    });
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
    const bool masked = evidence_.mask_rate > 0;
    const auto reduced = [&](Matrix columns) {
      return inverses.reduce(team_, groups_.averaged(std::move(columns)));
    };
    Matrix g, clean, own, cross;
    if (ridge_.wants_held_out) {
      g = reduced(copy_of(team_, trained_.row_range(0, width_)));
      own = inverses.forms(team_, g, g);
    }
    if (ridge_.wants_held_out && masked) {
      clean = copy_of(team_, evidence_.sample.columns.row_range(0, width_));
      centre(clean);
      clean = reduced(std::move(clean));
      cross = inverses.forms(team_, clean, g);
    }
    const Matrix t = held_out_targets();
    return solutions(inverses, [&](Index first, Index count) {
      Matrix reduced_weights = inverses.solve(reduced_targets, first, count), outputs;
      if (ridge_.wants_held_out) {
        const Matrix fitted = product(team_, reduced_weights, Op::T, g);
        outputs = masked ? product(team_, reduced_weights, Op::T, clean) : copy_of(fitted);
        for (Index i = 0; i < g.cols; ++i) {
          const double weight = groups_.weight(i) * groups_.held_share(i);
          for (Index k = 0; k < count; ++k) {
            const double slack = 1 - weight * (own(first + k, i) + intercept_leverage());
            const double gain = weight *
                                ((masked ? cross : own)(first + k, i) + intercept_leverage()) /
                                std::max(slack, 16 * kEpsilon);
            for (Index m = 0; m < n_outputs_; ++m) {
              const Index row = k * n_outputs_ + m;
              outputs(row, i) -= gain * (t(m, i) - fitted(row, i));
            }
          }
        }
      }
      return Batch{inverses.expand(team_, std::move(reduced_weights)), std::move(outputs)};
    });
  }

  Matrix held_out_targets() const {
    return groups_.averaged(copy_of(trained_.row_range(width_, n_outputs_)));
  }

  // A solution for each penalty, from `solve(first, count)`. It is left empty if the penalty is not
  // usable. If the ridge asks for the least error, the first is the best, and the others are empty.
  std::vector<Solution> solutions(const Inverses& inverses,
                                  const std::function<Batch(Index, Index)>& solve) const {
    std::vector<Solution> result(inverses.count());
    const Index step = std::max<Index>(1, kOutputsAtOnce / n_outputs_);
    std::vector<double> least;
    for (Index first = 0; first < inverses.count(); first += step) {
      const Index count = std::min(step, inverses.count() - first);
      const Batch batch = solve(first, count);
      for (Index k = first; k < first + count; ++k) {
        if (!inverses.usable(k)) continue;
        Solution solution = in_original_units(batch, k - first);
        if (ridge_.errors) {
          keep_better(std::move(solution), automatic_penalty(k), result[0], least);
        } else {
          result[k] = std::move(solution);
        }
      }
    }
    return result;
  }

  // Puts into `best` those outputs of a solution whose errors are below the `least` so far.
  void keep_better(Solution solution, double penalty, Solution& best,
                   std::vector<double>& least) const {
    const std::vector<double> errors = ridge_.errors(solution.held_out);
    solution.penalties.assign(errors.size(), penalty);
    const auto is_better = [&](Index m) { return errors[m] < least[m] * (1 - kTiedErrors); };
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
  Solution in_original_units(const Batch& batch, Index k) const {
    const ConstView target_mean = mean_.row_range(width_, n_outputs_);
    Solution solution;
    solution.weights = copy_of(batch.weights.columns(k * n_outputs_, n_outputs_));
    solution.intercept = Matrix::zeros(n_outputs_, 1);
    if (!batch.held_out.empty()) {
      solution.held_out = copy_of(batch.held_out.row_range(k * n_outputs_, n_outputs_));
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
    return solution;
  }

  Team& team_;
  const Evidence& evidence_;
  const Ridge& ridge_;
  Index width_, n_outputs_;
  std::span<const double> weights_;
  HeldOutGroups groups_;
  Matrix trained_, mean_;
  double weight_ = 0, total_squares_ = 0, trace_ = 0;
};

}  // namespace

void Solution::take_output(Index output, const Solution& from) {
  penalties.resize(weights.cols, double(penalties.front()));
  if (&from == this) return;
  penalties[output] = from.penalties[from.penalties.size() > 1 ? output : 0];
  copy(from.weights.columns(output, 1), weights.columns(output, 1));
  intercept(output, 0) = from.intercept(output, 0);
  if (!held_out.empty()) copy(from.held_out.row_range(output, 1), held_out.row_range(output, 1));
}

std::optional<std::vector<Solution>> solve_ridge(Team& team, const Evidence& evidence,
                                                 const Ridge& ridge) {
  const CentredSystem system(team, evidence, ridge);
  const bool automatic = ridge.penalties.empty();
  std::vector<double> penalties = ridge.penalties;
  for (Index k = 0; automatic && k < kAutomaticPenalties; ++k) {
    penalties.push_back(system.automatic_penalty(k));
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
  for (std::size_t k = 0; k < penalties.size() && !ridge.errors; ++k) {
    solutions[k].penalties = {penalties[k]};
  }
  if (automatic) std::erase_if(solutions, [](const Solution& s) { return s.weights.empty(); });
  return solutions;
}

}  // namespace fastelm::solver
