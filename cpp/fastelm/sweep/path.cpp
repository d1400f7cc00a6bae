// Decides which widths and folds can share a factorisation, and hands them to the routes.
#include "fastelm/sweep/path.hpp"

#include <cmath>
#include <map>

#include "fastelm/linalg/solve.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/sweep/condensed.hpp"
#include "fastelm/sweep/leave_out.hpp"
#include "fastelm/sweep/norms.hpp"
#include "fastelm/sweep/woodbury.hpp"

namespace fastelm {
namespace sweep {
namespace {

// With fewer rows and neurons than this, the cutoff is within reach of a shared factorisation's
// rounding errors, and a refit costs next to nothing.
constexpr Index kLeastShared = 100;
// In powers of two: how far the neurons' typical length may drift within one factorisation, and
// how far a fold's own cutoff may lie under the shared one.
constexpr double kMostDrift = 3, kMostCutoffGap = 2;
constexpr double kMostLevel = 100;  // also a power of two; past it H is rescaled

void refit(Team& team, const Problem& problem, const Widths& widths) {
  const Folds& folds = problem.folds;
  const ConstView h = problem.h.columns(0, widths.back().size);
  team.parallel_for(folds.count(), [&](Index k) {
    std::vector<Index> training = folds.rows;
    training.erase(training.begin() + folds.starts[k], training.begin() + folds.starts[k + 1]);
    const Matrix h_train = take_rows(h, training), t_train = take_rows(problem.t, training);
    const Matrix h_test = take_rows(h, folds.of(k));
    for (const Width& width : widths) {
      const double rcond = double(std::max(h_train.rows, width.size)) * kEpsilon;
      const Matrix beta =
          solve(team, h_train.columns(0, width.size), t_train, problem.alpha, rcond);
      scatter_rows(product(team, h_test.columns(0, width.size), Op::N, beta), folds.of(k),
                   width.out);
    }
  });
}

// Under a ridge that dwarfs H the outputs are tiny, and the routes' T - e would lose them. But
// then beta = H'T / alpha, to a relative error of sigma_max^2 / alpha.
void solve_to_first_order(Team& team, const Problem& problem, const Widths& widths) {
  const Folds& folds = problem.folds;
  const ConstView h = problem.h.columns(0, widths.back().size);
  const Matrix moment = product(team, h, Op::T, problem.t);
  team.parallel_for(folds.count(), [&](Index k) {
    Matrix h_test = take_rows(h, folds.of(k)), beta = copy_of(moment);
    multiply(team, -1, h_test, Op::T, take_rows(problem.t, folds.of(k)), Op::N, 1, beta);
    Matrix outputs = Matrix::zeros(h_test.rows, beta.cols);
    Index done = 0;
    for (const Width& width : widths) {
      const Index count = width.size - done;
      multiply(team, 1 / problem.alpha, h_test.columns(done, count), Op::N,
               beta.row_range(done, count), Op::N, 1, outputs);
      scatter_rows(outputs, folds.of(k), width.out);
      done = width.size;
    }
  });
}

void solve_by_routes(Team& team, const Problem& problem, const Widths& widths) {
  if (widths.empty()) return;
  const Widths unsolved = solve_by_woodbury(team, problem, widths);
  if (!unsolved.empty()) solve_by_leaving_out(team, problem, unsolved);
}

// For widths over which H keeps one scale.
void solve_together(Team& team, Problem problem, Widths widths) {
  set_cutoffs(team, problem, widths);
  const auto moderate = std::ranges::find_if(
      widths, [&](const Width& width) { return problem.alpha <= 1e6 * width.norm * width.norm; });
  if (moderate != widths.begin()) solve_to_first_order(team, problem, {widths.begin(), moderate});
  widths.erase(widths.begin(), moderate);
  // A ridge under the cutoff changes only directions that the pseudo-inverse drops.
  const auto unregularised = std::ranges::find_if(
      widths, [&](const Width& width) { return std::sqrt(problem.alpha) <= width.cutoff; });
  double* const spare = std::exchange(problem.spare, nullptr);
  if (unregularised == widths.end()) problem.spare = spare;
  solve_by_routes(team, problem, {widths.begin(), unregularised});
  problem.alpha = 0;
  problem.spare = spare;
  solve_by_routes(team, problem, {unregularised, widths.end()});
}

// Widths that share a factorisation, for all folds or for one that needs its own.
struct Batch {
  Index fold;                // -1 for all
  double level, test_level;  // log2 of a typical neuron's length, on training and held-out rows
  Widths widths;
};

// A fold that holds out rows far larger than the rest (an outlier under an exponential activation)
// has a cutoff under the rounding errors of any factorisation that includes them at full size.
std::vector<Batch> plan(Team& team, const Problem& problem, Indices sizes, const Widths& widths) {
  const Folds& folds = problem.folds;
  const LogNorms norms(team, problem.h, folds, sizes);
  const Index most_rows = folds.most_training_rows();
  std::map<Index, std::vector<Batch>> batches;
  for (Index s = 0; s < std::ssize(sizes); ++s) {
    const auto enter = [&](Index fold, double norm, double test_norm) {
      const double per_neuron = 0.5 * std::log2(double(sizes[s]));
      const double level = norm - per_neuron, test_level = std::max(test_norm, norm) - per_neuron;
      std::vector<Batch>& own = batches[fold];
      if (own.empty() || !(std::abs(level - own.back().level) < kMostDrift &&
                           std::abs(test_level - own.back().test_level) < kMostDrift)) {
        own.push_back({fold, level, test_level, {}});
      }
      own.back().widths.push_back(widths[s]);
    };
    if (std::isinf(norms.whole(s))) continue;  // all zeros, like the outputs
    Index apart = 0;
    for (Index k = 0; k < folds.count(); ++k) {
      const double rows_ratio = double(std::max(most_rows, sizes[s])) /
                                double(std::max(folds.training_rows(k), sizes[s]));
      if (norms.whole(s) - norms.training(s, k) + std::log2(rows_ratio) <= kMostCutoffGap) continue;
      enter(k, norms.training(s, k), norms.held_out(s, k));
      ++apart;
    }
    if (apart < folds.count()) enter(-1, norms.whole(s), norms.whole(s));
  }
  std::vector<Batch> in_order;  // the shared ones first, so that the others overwrite them
  for (auto& [fold, own] : batches) std::ranges::move(own, std::back_inserter(in_order));
  return in_order;
}

void scale_rows(View a, Indices rows, int exponent) {
  for (Index j = 0; j < a.cols && exponent != 0; ++j) {
    for (Index row : rows) a(row, j) = std::ldexp(a(row, j), exponent);
  }
}

void solve_shared(Team& team, Problem problem, const Batch& batch) {
  Matrix rescaled;
  if (std::abs(batch.level) > kMostLevel) {
    const int exponent = -int(batch.level);
    rescaled = copy_of(team, problem.h.columns(0, batch.widths.back().size));
    scale_rows(rescaled, problem.folds.rows, exponent);
    problem = {rescaled, problem.t, problem.folds, std::ldexp(problem.alpha, 2 * exponent),
               rescaled.column(0)};
  }
  solve_together(team, std::move(problem), batch.widths);
}

// Outputs are linear in the held-out rows, so those can be shrunk to the training rows' size.
void solve_apart(Team& team, const Problem& problem, const Batch& batch) {
  const Indices test = problem.folds.of(batch.fold);
  ScratchWidths scratch(batch.widths, problem.h.rows);
  if (!std::isinf(batch.level)) {
    const int exponent = int(batch.test_level - batch.level) + 1;
    std::vector<Index> fold_ids(problem.h.rows, -1);
    for (Index row : test) fold_ids[row] = 0;
    Matrix h = copy_of(team, problem.h.columns(0, batch.widths.back().size));
    scale_rows(h, test, -exponent);
    solve_shared(team, {h, problem.t, Folds::from_ids(fold_ids), problem.alpha, h.column(0)},
                 {-1, batch.level, batch.level, scratch.widths});
    scale_rows(scratch.storage, test, exponent);
  }
  for (Index s = 0; s < std::ssize(batch.widths); ++s) {
    scatter_rows(take_rows(scratch.widths[s].out, test), test, batch.widths[s].out);
  }
}

void solve_batches(Team& team, const Problem& problem, std::vector<Batch> batches) {
  // Starting a batch at a large width costs as much as reaching it, unless they share that work.
  std::vector<Index> starts;
  bool in_range = true;
  for (const Batch& batch : batches) {
    starts.push_back(batch.widths.front().size);
    in_range &= batch.level >= -kMostLevel && batch.test_level <= kMostLevel;
  }
  if (!in_range || batches.size() == 1) starts.clear();
  const Condenser condenser(team, problem.h, std::move(starts));

  for (Batch& batch : batches) {
    if (batch.fold >= 0) {
      // Where all rows together are interpolated, so are any of them, whatever their cutoff.
      std::erase_if(batch.widths,
                    [&](const Width& width) { return problem.alpha == 0 && *width.interpolates; });
      if (batch.widths.empty()) continue;
      for (Width& width : batch.widths) width.interpolates = nullptr;
    }
    Problem own = problem;
    if (&batch != &batches.back()) own.spare = nullptr;
    Matrix shorter = condenser.condense(batch.widths);
    if (!shorter.empty())
      own = {shorter, problem.t, problem.folds, problem.alpha, shorter.column(0)};
    (batch.fold < 0 ? solve_shared(team, own, batch) : solve_apart(team, own, batch));
  }
}

void solve_all(Team& team, const Problem& problem, Widths widths) {
  const auto shared = std::ranges::find_if(widths, [&](const Width& width) {
    return std::max(problem.folds.most_training_rows(), width.size) >= kLeastShared;
  });
  if (shared != widths.begin()) refit(team, problem, {widths.begin(), shared});
  widths.erase(widths.begin(), shared);
  if (widths.empty()) return;

  std::vector<Index> sizes;
  std::vector<char> interpolates(widths.size());
  for (Width& width : widths) {
    width.interpolates = &interpolates[sizes.size()];
    sizes.push_back(width.size);
  }
  solve_batches(team, problem, plan(team, problem, sizes, widths));
}

// A row's outputs are exactly zero until one of its neurons is not. The routes compute them as
// T - e, whose rounding errors would break that tie by looking at the row's own target.
std::vector<Index> leading_zeros(ConstView h) {
  std::vector<Index> zeros(h.rows);
  for (Index i = 0; i < h.rows; ++i) {
    while (zeros[i] < h.cols && h(i, zeros[i]) == 0) ++zeros[i];
  }
  return zeros;
}

}  // namespace
}  // namespace sweep

void cv_path(Team& team, ConstView h, ConstView t, Indices sizes, Indices fold_ids, double alpha,
             View out, double* spare) {
  Matrix unit_t = copy_of(t);
  std::vector<double> factors;
  for (Index j = 0; j < t.cols; ++j) {
    factors.push_back(unit_scale(max_abs(t.columns(j, 1))));
    scale(unit_t.columns(j, 1), factors[j]);
  }
  const std::vector<Index> silent_until = sweep::leading_zeros(h);

  // Each width's outputs are computed N x M, in the memory that takes their transpose.
  sweep::Widths widths;
  for (Index s = 0; s < std::ssize(sizes); ++s) {
    widths.push_back({sizes[s], sizes[s], {out.column(s * h.rows), h.rows, t.cols, h.rows}});
  }
  fill(out, 0);
  sweep::solve_all(team, {h, unit_t, sweep::Folds::from_ids(fold_ids), alpha, spare}, widths);

  team.parallel_for(std::ssize(sizes), [&](Index s) {
    const Matrix outputs = copy_of(widths[s].out);
    for (Index i = 0; i < h.rows; ++i) {
      for (Index j = 0; j < t.cols; ++j) {
        const double value = sizes[s] <= silent_until[i] ? 0 : outputs(i, j) / factors[j];
        out(j, s * h.rows + i) = fold_ids[i] < 0 ? std::nan("") : value;
      }
    }
  });
}

}  // namespace fastelm
