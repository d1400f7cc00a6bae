#include "fastelm/solver/from_sums.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "fastelm/linalg/pivoted_cholesky.hpp"
#include "fastelm/solver/penalties/inverses.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// The relative error of B that the direct route may have; and the one that it may have where the
// route by rows would be no better.
constexpr double kAccurate = 1e-7, kTolerable = 1e-3;
// A factor of its own is worth its time if it makes the error this many times smaller.
constexpr double kWorthwhileGain = 1e3;
// A squared pivot is rounding below this share of its column's scale, times the number of neurons.
// At fewer than kLeastOrder, the rounding of the sums themselves takes over.
constexpr double kPivotRounding = 8 * kEpsilon;
constexpr Index kLeastOrder = 16;
// H has a clear rank if the last squared pivot lies this many times above that.
constexpr double kClearGap = 1e3;
// The squares of an H that is nowhere above this have underflowed.
constexpr double kLeastMagnitude = 1e-135;

// Rows [R Z] with R'R = H'H and R'Z = H'T, centred if there is an intercept. R has full row rank.
struct EquivalentRows {
  Matrix rows;
  bool has_clear_null_space;
};

class SumsSolver {
 public:
  SumsSolver(Team& team, const RunningSums& sums, std::span<const double> penalties,
             bool fit_intercept, const RequireBytes& require_bytes)
      : team_(team),
        require_bytes_(require_bytes),
        sums_(sums),
        moments_(sums.scatter.moments),
        penalties_(penalties),
        fit_intercept_(fit_intercept),
        n_(sums.n_neurons),
        n_outputs_(sums.n_outputs()),
        mean_(sums.length(), 1),
        weights_(n_, std::ssize(penalties) * n_outputs_),
        errors_(penalties.size()) {
    for (Index j = 0; j < sums.length(); ++j) mean_(j, 0) = sums.mean(j);
    // What lies under the pseudo-inverse's cutoff counts as rounding, however exact its sums are.
    const double least_root = cutoff() / least_pivot();
    for (Index j = 0; j < n_; ++j) {
      roots_.push_back(std::hypot(std::sqrt(sums.rounding_scale(j)), least_root));
    }
  }

  SumsSolution run() && {
    std::vector<Index> pending = first_indices(std::ssize(penalties_));
    const bool shared = std::ssize(pending) > kMostFactors;
    if (shared) {
      solve_directly(pending);
    } else {
      for (Index k : pending) solve_directly({&k, 1});
    }
    std::erase_if(pending, [&](Index k) { return errors_[k] <= kAccurate; });
    if (pending.empty()) return solution({});

    const auto [rows, has_clear_null_space] = equivalent_rows();
    if (!has_clear_null_space) {
      // A Cholesky factor is blind to the scales of the columns, and a reduction is not. Once it
      // gains little, it is kept for what the reduction cannot do at all. Below a penalty at which
      // it fails, it need not be tried.
      std::ranges::sort(pending, std::greater(), [&](Index k) { return penalties_[k]; });
      bool gains = true;
      for (Index k : pending) {
        const double before = errors_[k];
        if (shared && (gains || before > kTolerable)) solve_directly({&k, 1});
        if (errors_[k] > kTolerable) break;
        gains = kWorthwhileGain * errors_[k] < before;
      }
      std::erase_if(pending, [&](Index k) { return errors_[k] <= kTolerable; });
    }
    solve_by_rows(rows, pending);
    return solution(has_clear_null_space ? Indices() : pending);
  }

 private:
  View weights_at(Index k) { return weights_.columns(k * n_outputs_, n_outputs_); }
  ConstView neuron_mean() const { return mean_.row_range(0, n_); }
  double least_pivot() const {
    return std::sqrt(kPivotRounding * double(std::max(n_, kLeastOrder)));
  }

  // Centring removes the means, but not their last digits.
  double cutoff() const {
    double centred = 0, uncentred = 0;
    for (Index j = 0; j < n_; ++j) {
      centred += std::abs(moments_(j, j));
      uncentred += std::abs(sums_.uncentred_squares(j));
    }
    return cutoff_of(sums_.n_rows, n_, std::sqrt(fit_intercept_ ? centred : uncentred)) +
           kEpsilon * std::sqrt(uncentred);
  }

  std::vector<double> penalties_at(Indices places) const {
    std::vector<double> some;
    for (Index k : places) some.push_back(penalties_[k]);
    return some;
  }

  // With D the scales of the rounding, an error dS of the sums moves B by (S + p I)^-1 dS B. That
  // is about eps |D^1/2 (S + p I)^-1 D^1/2 z| of B for a probe z, both measured in the norm of D.
  void solve_directly(Indices places) {
    std::vector<double> roots = roots_;
    if (places.size() > 1) {  // reflections spread the rounding of each column over all
      double norm = 0;
      for (double root : roots) norm = std::hypot(norm, root * root);
      std::ranges::fill(roots, std::sqrt(norm));
    }
    const auto scale_rows = [&](View a) {
      for (Index j = 0; j < n_; ++j) scale(a.row_range(j, 1), roots[j]);
    };
    Matrix sides(n_, n_outputs_ + 1 + tolerance::kProbes);  // [Hc'Tc  mean  probes]
    copy(moments_.block(0, n_, n_, n_outputs_), sides.columns(0, n_outputs_));
    copy(neuron_mean(), sides.columns(n_outputs_, 1));
    copy(probes(n_), sides.columns(n_outputs_ + 1, tolerance::kProbes));
    scale_rows(sides.columns(n_outputs_ + 1, tolerance::kProbes));

    Matrix s(n_, n_);
    copy_upper(team_, moments_, s);
    const auto inverses = Inverses::of_gram(team_, std::move(s), penalties_at(places), 0);
    for (Index k : places) errors_[k] = std::numeric_limits<double>::infinity();
    if (places.size() == 1 && !inverses.usable(0)) return;
    const Index width = sides.cols;
    const Matrix reduced = inverses.reduce(team_, std::move(sides));
    Matrix solved(n_, inverses.count() * width);
    team_.parallel_for(inverses.count(), [&](Index i) {
      copy(inverses.solve(reduced, i, 1), solved.columns(i * width, width));
    });
    solved = inverses.expand(team_, std::move(solved));

    for (Index i = 0; i < inverses.count(); ++i) {
      if (!inverses.usable(i)) continue;
      const View own = solved.columns(i * width, width), weights = weights_at(places[i]);
      const View image = own.columns(n_outputs_ + 1, tolerance::kProbes);
      scale_rows(image);
      copy(own.columns(0, n_outputs_), weights);
      if (!fit_intercept_) add_mean_row(weights, own.columns(n_outputs_, 1));
      if (std::isfinite(max_abs(weights))) errors_[places[i]] = kEpsilon * probed_norm(image);
    }
  }

  // Sherman and Morrison's formula: B gains g u, where u = (Hc'Hc + p I)^-1 mean(h)', and g is the
  // total weight times what B then misses of the mean row. A nearly constant neuron starts with a
  // huge weight, which cancels, so a second step mends the rounding of the first.
  void add_mean_row(View weights, ConstView u) const {
    const auto at_mean = [&](const double* b) {
      return std::inner_product(b, b + n_, mean_.data, 0.0);
    };
    const double weight = sums_.scatter.weight, leverage = 1 / weight + at_mean(u.data);
    if (!std::isfinite(leverage)) return fill(weights, leverage);
    for (Index m = 0; m < n_outputs_; ++m) {
      double gain = 0;
      for (int step = 0; step < 2; ++step) {
        const double more =
            (mean_(n_ + m, 0) - at_mean(weights.column(m)) - gain / weight) / leverage;
        add_scaled(more, u, weights.columns(m, 1));
        gain += more;
      }
    }
  }

  // The columns are brought to one scale of rounding, so that a small one is not taken for noise.
  EquivalentRows equivalent_rows() const {
    require_no_underflow();
    require_bytes_(sizeof(double) * double(sums_.length()) *
                   double(n_ + std::min(n_, sums_.n_rows)));
    Matrix a(n_, n_);
    for_upper_columns(team_, a, [&](Index j, View column) {
      for (Index i = 0; i <= j; ++i) column(i, 0) = moments_(i, j) / (roots_[i] * roots_[j]);
    });
    const double least = least_pivot();
    std::vector<Index> order;
    const Index rank = std::min(pivoted_cholesky(team_, a, least, order), sums_.n_rows - 1);
    const double last = rank > 0 ? a(rank - 1, rank - 1) : 1;

    // In the pivots' order and scale, with the mean's row at the bottom.
    Matrix scaled = zeros(team_, rank + 1, sums_.length());
    const View r = scaled.row_range(0, rank), mean_row = scaled.row_range(rank, 1);
    copy_upper(team_, a, r.columns(0, n_));
    a = {};
    transpose(mean_, mean_row);
    for (Index j = 0; j < n_; ++j) mean_row(0, j) = mean_(order[j], 0) / roots_[order[j]];
    scale(mean_row, std::sqrt(sums_.scatter.weight));
    for (Index m = n_; m < sums_.length(); ++m) {
      for (Index i = 0; i < rank; ++i) r(i, m) = moments_(order[i], m) / roots_[order[i]];
    }
    solve_triangular(team_, Side::Left, r.leading(rank), Op::T, r.columns(n_, n_outputs_));
    const bool mean_adds_rank = !fit_intercept_ && leaves_span(mean_row, r, least);
    if (!fit_intercept_ && !mean_adds_rank && rank > 0) absorb_rows(team_, r, mean_row);

    Matrix rows(rank + mean_adds_rank, sums_.length());
    for (Index j = 0; j < rows.cols; ++j) {
      const View column = rows.columns(j < n_ ? order[j] : j, 1);
      copy(scaled.block(0, j, rows.rows, 1), column);
      if (j < n_) scale(column, roots_[order[j]]);
    }
    return {std::move(rows), rank < n_ && last * last > kClearGap * least * least};
  }

  // Whether the row x would give [R1 R2] another pivot above `least`. With y = x1 R1^-1, the
  // candidates are the entries of (x2 - y R2) / sqrt(1 + y y').
  bool leaves_span(ConstView x, ConstView r, double least) const {
    const Index rank = r.rows;
    Matrix y = copy_of(x.columns(0, rank)), rest = copy_of(x.columns(rank, n_ - rank));
    solve_triangular(team_, Side::Right, r.leading(rank), Op::N, y);
    if (rank > 0) multiply(team_, -1, y, Op::N, r.columns(rank, n_ - rank), Op::N, 1, rest);
    return max_abs(rest) > least * std::sqrt(1 + sum_squares(y));
  }

  void require_no_underflow() const {
    const double mean = max_abs(neuron_mean());
    const double largest =
        std::max(mean * std::sqrt(sums_.scatter.weight), std::ranges::max(roots_));
    if (mean == 0 || largest > kLeastMagnitude) return;
    throw std::invalid_argument(
        "the weighted squares of H underflow; scale the features or weights");
  }

  void solve_by_rows(ConstView rows, Indices places) {
    for (Index k : places) fill(weights_at(k), 0);
    if (rows.empty() || places.empty()) return;
    const std::vector<Matrix> solutions = solve(
        team_, UserMatrix::of(rows.columns(0, n_)), UserMatrix::of(rows.columns(n_, n_outputs_)),
        {}, penalties_at(places), cutoff_of(sums_.n_rows, n_, 1), nullptr, require_bytes_);
    for (std::size_t i = 0; i < places.size(); ++i) copy(solutions[i], weights_at(places[i]));
  }

  SumsSolution solution(Indices unresolved) {
    Matrix intercepts = Matrix::zeros(weights_.cols, 1);
    if (fit_intercept_) {
      for (Index m = 0; m < intercepts.rows; ++m) intercepts(m, 0) = mean_(n_ + m % n_outputs_, 0);
      blas::gemm(-1, weights_, Op::T, neuron_mean(), Op::N, 1, intercepts);
    }
    return {{std::move(weights_), std::move(intercepts)}, penalties_at(unresolved)};
  }

  Team& team_;
  const RequireBytes& require_bytes_;
  const RunningSums& sums_;
  ConstView moments_;
  std::span<const double> penalties_;
  bool fit_intercept_;
  Index n_, n_outputs_;
  Matrix mean_, weights_;
  std::vector<double> roots_;   // of each neuron's scale of rounding
  std::vector<double> errors_;  // of the direct route, at each penalty
};

}  // namespace

SumsSolution solve_from_sums(Team& team, const RunningSums& sums, std::span<const double> penalties,
                             bool fit_intercept, const RequireBytes& require_bytes) {
  // The scatter's copy; and the weights, with the probes, as they are solved and as they are kept.
  const double n = double(sums.n_neurons), width = double(sums.n_outputs() + tolerance::kProbes);
  require_bytes(sizeof(double) * n * (n + 3 * double(penalties.size()) * width));
  return SumsSolver(team, sums, penalties, fit_intercept, require_bytes).run();
}

std::vector<double> mean_squared_errors(Team& team, const RunningSums& sums, ConstView weights,
                                        ConstView intercepts) {
  const Index n = sums.n_neurons, n_outputs = sums.n_outputs();
  std::vector<double> errors;
  for (Index first = 0; first < weights.cols; first += n_outputs) {
    // The same map, for rows that are measured from the origin.
    AffineMap map{copy_of(weights.columns(first, n_outputs)),
                  copy_of(intercepts.row_range(first, n_outputs))};
    add_scaled(-1, sums.origin.row_range(n, n_outputs), map.intercept);
    blas::gemm(1, map.weights, Op::T, sums.origin.row_range(0, n), Op::N, 1, map.intercept);
    double rounding = 0;
    for (Index j = 0; j < sums.length(); ++j) {
      const double squares = j < n ? sum_squares(map.weights.row_range(j, 1)) : 1;
      rounding += kEpsilon * sums.most_squares(j, 0) * squares;
    }
    const double error = std::max(squared_error(team, sums.scatter, map), rounding);
    errors.push_back(error / (sums.scatter.weight * double(n_outputs)));
  }
  return errors;
}

}  // namespace fastelm::solver
