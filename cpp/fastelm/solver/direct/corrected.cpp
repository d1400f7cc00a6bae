// Let A be H or H', whichever is tall, and G the computed A'A + alpha I. Both cases solve with G:
//
//     tall   beta = y      y += G^-1 (A'(T - A y) - alpha y)
//     wide   beta = A y    y += G^-1 (T - A'(A y) - alpha y)
//
// The first y is off by about eps kappa^2, and each such correction multiplies its error by that
// again (Bjorck, 1987). The factor is measured, not assumed: one more column, the probe, has
// targets of zero, so what is left of it is its error. It starts as the weakest direction of G plus
// a random one. The first is usually the slowest to converge, but a very small column is weak and
// exact.
#include "fastelm/solver/direct/corrected.hpp"

#include <cmath>

#include "fastelm/evidence/summary.hpp"
#include "fastelm/solver/direct/norms.hpp"
#include "fastelm/solver/direct/thresholds.hpp"
#include "fastelm/solver/penalties/inverses.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// The upper triangle of [A T]'[A T]. It is summed about a point among the rows: where they lie far
// from the origin, as most activations' do, that spares most of the rounding.
Matrix squares_of(Team& team, const ScaledMatrix& a, const ScaledMatrix& t, Precision precision) {
  const ScaledRows source(a, t);
  const std::vector<Index> rows = first_indices(a.rows());
  const std::vector<double> ones(std::min(a.rows(), kBlockRows), 1);
  Matrix first(source.length(), std::ssize(ones));
  source.load(Indices(rows).first(ones.size()), first);
  const Matrix origin = summarise(team, first, ones, a.cols(), Form::kNone).mean;
  Summary summary =
      summary_of_gram(team, shifted_gram(team, source, rows, origin, precision), true);
  add_scaled(1, origin, summary.mean);
  for_upper_columns(team, summary.moments, [&](Index j, View column) {
    add_scaled(summary.weight * summary.mean(j, 0), summary.mean.row_range(0, j + 1), column);
  });
  return std::move(summary.moments);
}

// A column of zeros, such as a dead neuron, gets a weight of zero whatever stands on its diagonal.
// It is given an ordinary entry there, so that G has a factor. Returns a random direction without
// such columns.
Matrix set_aside_zero_columns(View squares, double trace) {
  Matrix random = probes(squares.rows, 1);
  for (Index j = 0; j < squares.rows; ++j) {
    if (squares(j, j) != 0) continue;
    squares(j, j) = trace / double(squares.rows);
    random(j, 0) = 0;
  }
  return random;
}

double trace_of(ConstView squares, Index order) {
  double trace = 0;
  for (Index j = 0; j < order; ++j) trace += squares(j, j);
  return trace;
}

// The first few columns of A are better conditioned than the whole, and far cheaper to judge.
bool starts_independent(Team& team, const ScaledMatrix& a) {
  if (a.cols() < tuning::kLeastPilotOrder) return true;
  const ScaledMatrix pilot = a.first_columns(a.cols() / tuning::kPilotDivisor);
  Matrix squares = squares_of(team, pilot, a.first_columns(0), Precision::kFloat64);
  set_aside_zero_columns(squares, trace_of(squares, squares.rows));
  return resolves(team, squares, 0, tuning::kPilotResolved);
}

// Calls `visit(first row, those rows of A as columns, sum)` for each block of rows, and returns all
// that was added to `sum`, which has `width` columns. The order of the additions is fixed.
Matrix sum_over_blocks(Team& team, const ScaledMatrix& a, Index width,
                       const std::function<void(Index, ConstView, View)>& visit) {
  const Index n = a.cols();
  const bool thin = width <= tuning::kFewColumns;
  const Index step = thin ? std::max<Index>(tuning::kCachedElements / n, 32) : tuning::kPassRows;
  const Index n_blocks = ceil_div(a.rows(), step);
  std::vector<Matrix> sums(thin ? std::min(ceil_div(n_blocks, 4), tuning::kMostPartialSums) : 1);
  team.parallel_for(std::ssize(sums), [&](Index part) {
    sums[part] = zeros(team, n, width);
    Matrix room(n, std::min(step, a.rows()));
    const auto start = [&](Index k) { return k * n_blocks / std::ssize(sums) * step; };
    for (Index first = start(part); first < start(part + 1); first += step) {
      const View block = room.columns(0, std::min(step, a.rows() - first));
      team.for_blocks(block.cols, thin ? step : kBlockRows,
                      [&](Index i, Index count) { a.load(first + i, block.columns(i, count)); });
      visit(first, block, sums[part]);
    }
  });
  for (std::size_t k = 1; k < sums.size(); ++k) add_scaled(1, sums[k], sums[0]);
  return std::move(sums[0]);
}

// The rows of T from `first` on, as columns.
Matrix target_columns(const ScaledMatrix& t, Index first, Index count) {
  Matrix columns(t.cols(), count);
  t.load(first, columns);
  return columns;
}

// G^-1 for each penalty, with its condition number and its weakest direction.
struct Systems {
  Systems(Team& team, Matrix squares, std::span<const double> penalties, Matrix direction)
      : alphas(penalties),
        random(std::move(direction)),
        weakest(squares.rows, std::ssize(alphas)),
        kappas(alphas.size()) {
    const double largest = largest_eigenvalue(
        team, squares.rows, [&](View x) { copy(symmetric_product(team, squares, x), x); },
        tolerance::kRoughNorm);
    std::span<const double> rest = alphas;
    for (; rest.size() > 1 && std::ssize(rest) <= kMostFactors; rest = rest.subspan(1)) {
      groups.push_back(Inverses::of_gram(team, copy_of(team, squares), rest.first(1), -1));
    }
    groups.push_back(Inverses::of_gram(team, std::move(squares), rest, -1));

    scale(random, 1 / std::sqrt(sum_squares(random)));
    for (Index k = 0; k < weakest.cols; ++k) copy(random, weakest.columns(k, 1));
    for (int pass = 0; pass < tolerance::kInversePasses; ++pass) {
      weakest = divide(team, std::move(weakest));
      for (Index k = 0; k < weakest.cols; ++k) {
        const double growth = std::sqrt(column_squares(weakest, k));
        scale(weakest.columns(k, 1), 1 / growth);
        kappas[k] = std::sqrt((largest + alphas[k]) * growth);
      }
    }
  }

  bool usable(Index k) const {
    return groups.size() > 1 ? groups[k].usable(0) : groups[0].usable(k);
  }

  // G^-1 Z, where each penalty has its own run of columns.
  Matrix divide(Team& team, Matrix z) const {
    const Index width = z.cols / std::ssize(alphas);
    for (Index first = 0; const Inverses& inverses : groups) {
      const View own = z.columns(first, inverses.count() * width);
      Matrix y = inverses.reduce(team, copy_of(team, own));
      team.parallel_for(inverses.count(), [&](Index k) {
        copy(inverses.solve(y.columns(k * width, width), k, 1), y.columns(k * width, width));
      });
      copy(inverses.expand(team, std::move(y)), own);
      first += own.cols;
    }
    return z;
  }

  std::span<const double> alphas;
  Matrix random, weakest;        // directions of length 1
  std::vector<double> kappas;    // of H stacked on its ridge
  std::vector<Inverses> groups;  // one for each penalty, or one for all
};

// The solutions for all penalties side by side. Each has a column for each target, and its probe.
class Iterates {
 public:
  // `right` is A'T, or T itself if H is wide.
  Iterates(Team& team, const ScaledMatrix& h, const ScaledMatrix& t, const Systems& systems,
           ConstView right)
      : team_(team),
        a_(h.tall()),
        t_(t),
        wide_(h.is_wide()),
        systems_(systems),
        right_(right),
        y_(zeros(team, right.rows, count() * (t.cols() + 1))) {
    for (Index k = 0; k < count(); ++k) copy(right, own(y_, k));
    y_ = systems.divide(team, std::move(y_));
    for (Index k = 0; k < count(); ++k) {
      copy(systems.weakest.columns(k, 1), probe(k));
      add_scaled(1, systems.random, probe(k));
    }
    if (!wide_) return;
    step_ = copy_of(team, y_);
    beta_ = zeros(team, a_.rows(), y_.cols);
  }

  double probe_length(Index k) { return std::sqrt(sum_squares(probe(k))); }

  // The largest share of itself, up to 1, by which a target's y moved in the last correction.
  double largest_move(Index k) {
    double most = 0;
    for (Index m = 0; m < t_.cols(); ++m) {
      const double moved = column_squares(own(step_, k), m);
      if (moved > 0) most = std::max(most, moved / column_squares(own(y_, k), m));
    }
    return std::sqrt(std::min(most, 1.0));
  }

  void correct() {
    Matrix errors = sum_over_blocks(team_, a_, y_.cols, [&](Index first, ConstView rows, View sum) {
      if (wide_) return multiply(team_, -1, rows, Op::N, advance_beta(first, rows), Op::N, 1, sum);
      multiply(team_, -1, rows, Op::N, misfit(first, rows), Op::N, 1, sum);
    });
    for (Index k = 0; k < count(); ++k) {
      if (wide_) add_scaled(1, right_, own(errors, k));
      add_scaled(-systems_.alphas[k], own(y_, k), own(errors, k));
    }
    step_ = systems_.divide(team_, std::move(errors));
    add_scaled(1, step_, y_);
  }

  std::vector<Matrix> weights() && {
    const auto finish = [&](Index first, ConstView rows, View) { advance_beta(first, rows); };
    if (wide_) sum_over_blocks(team_, a_, y_.cols, finish);
    std::vector<Matrix> result;
    for (Index k = 0; k < count(); ++k) {
      result.push_back(copy_of(team_, own(wide_ ? beta_ : y_, k).columns(0, t_.cols())));
    }
    return result;
  }

 private:
  Index count() const { return std::ssize(systems_.alphas); }
  View own(View all, Index k) const { return all.columns(k * (t_.cols() + 1), t_.cols() + 1); }
  View probe(Index k) { return own(y_, k).columns(t_.cols(), 1); }

  // A y - T, on these rows of A.
  Matrix misfit(Index first, ConstView rows) const {
    Matrix result = product(team_, rows, Op::T, y_);
    const Matrix t = transposed(team_, target_columns(t_, first, rows.cols));
    for (Index k = 0; k < count(); ++k) add_scaled(-1, t, own(result, k));
    return result;
  }

  // A y is summed step by step, so that each correction also mends the rounding of the one before.
  ConstView advance_beta(Index first, ConstView rows) {
    const View part = beta_.row_range(first, rows.cols);
    multiply(team_, 1, rows, Op::T, step_, Op::N, 1, part);
    return part;
  }

  Team& team_;
  ScaledMatrix a_, t_;
  bool wide_;
  const Systems& systems_;
  ConstView right_;
  Matrix y_, step_, beta_;
};

// Corrects until each open penalty has converged. Closes those that will not.
void converge(Iterates& iterates, const Systems& systems, Precision precision,
              std::vector<bool>& open) {
  std::vector<double> errors(open.begin(), open.end());  // zero once a penalty is settled
  std::vector<double> first_errors;
  while (std::ranges::max(errors) > 0) {
    iterates.correct();
    for (Index k = 0; k < std::ssize(errors); ++k) {
      if (std::ssize(first_errors) == k) first_errors.push_back(iterates.largest_move(k));
      if (errors[k] == 0) continue;
      const double left = iterates.probe_length(k), factor = left / errors[k];
      const double wanted = precision == Precision::kFloat32 ? tolerance::kFloat32Error
                                                             : kEpsilon * systems.kappas[k];
      open[k] = factor < tolerance::kSlowestCorrection;
      // The first correction shows the error that the solutions began with. It shrinks as the
      // probe.
      errors[k] = open[k] && left * std::max(factor, first_errors[k]) > wanted ? left : 0;
    }
  }
}

// For many targets a correction costs more than the Gram matrix. A ridge then goes without, if the
// probes alone show it to be within the rounding that the cutoff stands for.
bool can_go_uncorrected(Team& team, const ScaledMatrix& h, const ScaledMatrix& t,
                        const Systems& systems) {
  if (t.cols() <= tuning::kFewColumns || std::ranges::min(systems.alphas) == 0) return false;
  Iterates probes(team, h, t.first_columns(0), systems, systems.weakest.columns(0, 0));
  probes.correct();
  for (Index k = 0; k < std::ssize(systems.alphas); ++k) {
    const double rounding = cutoff_of(h.rows(), h.cols(), systems.kappas[k]);
    if (!(probes.probe_length(k) <= std::min(rounding, tolerance::kUncorrectedError))) return false;
  }
  return true;
}

}  // namespace

std::vector<Matrix> solve_corrected(Team& team, const ScaledMatrix& h, const ScaledMatrix& t,
                                    std::span<const double> alphas, double rcond,
                                    Precision precision) {
  std::vector<Matrix> none(alphas.size());
  const ScaledMatrix a = h.tall();
  const Index n = a.cols();
  if (std::ranges::max(alphas) == 0 && !starts_independent(team, a)) return none;

  // A few targets are summed with H, in the same pass. Many would waste most of it on T'T.
  const bool rides = !h.is_wide() && t.cols() <= std::max(tuning::kFewColumns, n / 8);
  Matrix squares = squares_of(team, a, t.first_columns(rides ? t.cols() : 0), precision);
  const double trace = trace_of(squares, n);
  const double range = precision == Precision::kFloat32 ? tolerance::kMostFloat32ScaleBits
                                                        : tolerance::kMostScaleBits;
  const auto in_range = [&](double alpha) {
    return std::abs(std::log2(trace + alpha)) < 2 * range;
  };
  if (!std::ranges::all_of(alphas, in_range)) return none;
  Matrix right = rides ? copy_of(squares.block(0, n, n, t.cols())) : Matrix();
  squares.rows = squares.cols = n;

  // A square that has only underflowed is zero too, for any cutoff that is not itself near zero.
  const bool needs_rank = std::ranges::min(alphas) == 0 && rcond >= kEpsilon;
  Matrix random = needs_rank ? set_aside_zero_columns(squares, trace) : probes(n, 1);
  const Systems systems(team, std::move(squares), alphas, std::move(random));
  std::vector<bool> open;
  for (Index k = 0; k < std::ssize(alphas); ++k) {
    const bool drops_nothing = alphas[k] > 0 || clears_cutoff(systems.kappas[k], rcond);
    // The probe has no targets, and so cannot show how G^-1 magnifies the rounding of A'T.
    const bool starts_near = precision == Precision::kFloat64 ||
                             tolerance::kFloat32Error * systems.kappas[k] * systems.kappas[k] < 1;
    open.push_back(systems.usable(k) && drops_nothing && starts_near);
  }
  if (std::ranges::count(open, true) == 0) return none;
  if (h.is_wide()) {
    right = t.whole(team);
  } else if (!rides) {
    right = sum_over_blocks(team, a, t.cols(), [&](Index first, ConstView rows, View sum) {
      multiply(team, 1, rows, Op::N, target_columns(t, first, rows.cols), Op::T, 1, sum);
    });
  }
  Iterates iterates(team, h, t, systems, right);
  if (!can_go_uncorrected(team, h, t, systems)) converge(iterates, systems, precision, open);
  std::vector<Matrix> weights = std::move(iterates).weights();
  for (Index k = 0; k < std::ssize(alphas); ++k) {
    if (!open[k]) weights[k] = {};
  }
  return weights;
}

}  // namespace fastelm::solver
