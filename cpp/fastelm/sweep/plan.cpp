// The planner, which makes every choice among the routes.
//
//   Planner::run   groups the widths and folds into batches (batches.hpp)
//   solve_batch    brings a batch's H to one scale, and its outputs back from it
//   solve_scaled   refits the smallest widths, and splits the rest by the strength of the ridge
//   try_routes     offers them to the routes, cheapest first, until none is left
#include <cmath>
#include <optional>

#include "fastelm/linalg/svd.hpp"
#include "fastelm/sweep/batches.hpp"
#include "fastelm/sweep/compressed.hpp"
#include "fastelm/sweep/path.hpp"
#include "fastelm/sweep/probes.hpp"
#include "fastelm/sweep/routes.hpp"
#include "fastelm/sweep/short_folds.hpp"

namespace fastelm::sweep {
namespace {

// Removes and returns the widths before the first for which `stops` holds.
Widths take_until(Widths& widths, const std::function<bool(const Width&)>& stops) {
  const Widths taken(widths.begin(), std::ranges::find_if(widths, stops));
  widths.erase(widths.begin(), widths.begin() + std::ssize(taken));
  return taken;
}

class Planner {
 public:
  Planner(Team& team, Hidden h, const PathRequest& request)
      : team_(team),
        request_(request),
        unit_t_(copy_of(request.t)),
        whole_{std::move(h), unit_t_, Folds::from_ids(request.fold_ids), request.alpha},
        leading_zeros_(unit_t_.rows),
        path_{Matrix(unit_t_.cols, unit_t_.rows * std::ssize(request.sizes)), {}} {
    for (Index j = 0; j < unit_t_.cols; ++j) {
      t_factors_.push_back(unit_scale(max_abs(unit_t_.columns(j, 1))));
      scale(unit_t_.columns(j, 1), t_factors_[j]);
    }
    for (Index i = 0; i < unit_t_.rows; ++i) {
      Index& count = leading_zeros_[i];
      while (count < whole_.h.cols && whole_.h(i, count) == 0) ++count;
    }
  }

  Path run() && {
    const Folds& folds = whole_.folds;
    Widths widths;
    for (Index size : request_.sizes) widths.push_back({size, size});
    std::vector<Batch> batches = group_by_scale(team_, whole_, widths);
    const Compressor compressor(team_, whole_.h, batches);
    for (Batch& batch : batches) {
      // If the model interpolates all the rows, it interpolates every fold's training rows whatever
      // their cutoff, and so the shared batch has answered for this fold too.
      std::erase_if(batch.widths, [&](const Width& width) { return interpolates(width); });
      if (batch.widths.empty()) continue;
      fold_ = batch.fold;
      Report report;
      Hidden h = compressor.compress(batch.widths);
      if (!h.empty()) report.add("compress", Verdict::kPrepared, "a wide batch", batch.widths);
      if (h.empty())
        h = &batch == &batches.back() ? std::move(whole_.h) : Hidden::borrowed(whole_.h);
      record(std::move(report));
      solve_batch(std::move(h), batch);
    }

    for (Index s = 0; s < std::ssize(request_.sizes); ++s) {
      for (Index row : folds.of(folds.count())) {
        fill(path_.outputs.columns(s * unit_t_.rows + row, 1), std::nan(""));
      }
    }
    return std::move(path_);
  }

 private:
  void solve_batch(Hidden h, const Batch& batch) {
    const Folds& folds = whole_.folds;
    Outputs outputs(batch.widths, h.rows, unit_t_.cols);
    // All of H is multiplied by 2^shift. Outputs are linear in the held-out rows, so a fold that is
    // solved apart has those divided by a further 2^shrink, to the size of the training rows.
    int shrink = 0;
    if (std::isinf(batch.log_length)) {
      Report report;
      report.add("zero", Verdict::kSolved, "the training rows are all zero", batch.widths);
      record(std::move(report));
    } else {
      const bool extreme = std::abs(batch.log_length) > tolerance::kMostScaleBits;
      const int shift = extreme ? -int(batch.log_length) : 0;
      std::vector<Index> fold_ids(request_.fold_ids.begin(), request_.fold_ids.end());
      if (batch.fold >= 0) {
        shrink = int(batch.log_test_length - batch.log_length) + 1;
        std::ranges::fill(fold_ids, -1);
        for (Index row : folds.of(batch.fold)) fold_ids[row] = 0;
      }
      if (shift != 0 || shrink != 0) {
        const View a = h.rearrange(team_, first_indices(h.rows), batch.widths.back().size);
        team_.parallel_for(a.cols, [&](Index j) {
          for (Index i = 0; i < a.rows; ++i) {
            a(i, j) = std::ldexp(a(i, j), fold_ids[i] < 0 ? shift : shift - shrink);
          }
        });
      }
      const double alpha = std::ldexp(whole_.alpha, 2 * shift);
      solve_scaled({std::move(h), unit_t_, Folds::from_ids(fold_ids), alpha}, outputs.widths);
    }
    team_.parallel_for(std::ssize(outputs.widths), [&](Index s) {
      const Width& width = outputs.widths[s];
      for (Index k = 0; k < folds.count(); ++k) {
        if (batch.answers(width, k) || interpolates(width)) deliver(width, folds.of(k), shrink);
      }
    });
  }

  void solve_scaled(Problem problem, Widths widths) {
    const Index training_rows = problem.folds.most_training_rows();
    const Widths small = take_until(widths, [&](const Width& width) {
      return std::max(training_rows, width.neurons) >= tolerance::kLeastSharedSize;
    });
    if (!small.empty()) record(solve_by_refit(team_, problem, small));
    if (widths.empty()) return;
    set_cutoffs(team_, problem, widths);
    const Widths overwhelmed = take_until(widths, [&](const Width& width) {
      return problem.alpha <= tolerance::kOverwhelmingRidge * width.norm * width.norm;
    });
    if (!overwhelmed.empty()) record(solve_to_first_order(team_, problem, overwhelmed));
    // A ridge under the cutoff changes only directions that the pseudo-inverse drops.
    const Widths ridged = take_until(
        widths, [&](const Width& width) { return std::sqrt(problem.alpha) <= width.cutoff; });
    if (widths.empty()) return try_routes(std::move(problem), ridged);
    try_routes({Hidden::borrowed(problem.h), problem.t, problem.folds, problem.alpha}, ridged);
    problem.alpha = 0;
    try_routes(std::move(problem), widths);
  }

  void try_routes(Problem problem, Widths wide) {
    const Index rows = problem.h.rows;
    Widths left = take_until(
        wide, [&](const Width& width) { return width.size > tuning::kWoodburyWidth * rows; });
    if (!wide.empty()) {
      // A ridge fits no row exactly, so each copy of a row counts.
      const ConstView h = problem.h.columns(0, wide.back().size);
      DistinctRows distinct =
          problem.alpha == 0 ? merge_repeated_rows(team_, h, wide.front().size) : every_row(rows);
      const double square = tuning::kClearlyWide * std::ssize(distinct.rows);
      const auto leave = [&](const Widths& more) { std::ranges::copy(more, back_inserter(left)); };
      leave(take_until(wide, [&](const Width& width) { return width.size > square; }));
      if (!wide.empty())
        leave(record(solve_by_woodbury(team_, problem, std::move(distinct), wide)));
    }
    if (left.empty()) return;
    if (!folds_are_tall(problem.folds, left.back().size))
      return leave_out(std::move(problem), left);

    Report report;
    ShortFolds shorter(team_, problem.h.columns(0, left.back().size), problem.t, problem.folds);
    const Outputs outputs(left, shorter.t.rows, shorter.t.cols);
    report.add("short_folds", Verdict::kPrepared, "folds are taller than H is wide", left);
    record(std::move(report));
    leave_out({std::move(shorter.a), shorter.t, shorter.folds, problem.alpha}, outputs.widths);
    shorter.expand(team_, outputs, left);
  }

  void leave_out(Problem problem, Widths widths) {
    const Index training_rows = problem.h.rows - problem.folds.largest();
    if (problem.alpha > 0 || widths.back().size < tuning::kCholeskyWidth * training_rows) {
      widths = record(solve_by_cholesky(team_, problem, widths));
    }
    if (!widths.empty()) record(solve_by_householder(team_, std::move(problem), widths));
  }

  // Adds a report to the trace, and returns the widths that it refused.
  Widths record(Report report) {
    for (Step& step : report.steps) path_.trace.emplace_back(std::move(step)).fold = fold_;
    if (fold_ < 0 && whole_.alpha == 0) {
      std::ranges::copy(report.interpolated, std::back_inserter(interpolated_));
    }
    return std::move(report.refused);
  }

  bool interpolates(const Width& width) const {
    return std::ranges::count(interpolated_, width.neurons) > 0;
  }

  // Writes the final outputs of some rows. A row's outputs are exactly zero for as long as all its
  // neurons are. The routes compute them as targets less errors, whose rounding would break that
  // tie between classes in favour of the row's own target.
  void deliver(const Width& width, Indices rows, int exponent = 0) {
    const Index s =
        std::ranges::lower_bound(request_.sizes, width.neurons) - request_.sizes.begin();
    for (Index i : rows) {
      for (Index j = 0; j < unit_t_.cols; ++j) {
        const double value = exponent ? std::ldexp(width.out(i, j), exponent) : width.out(i, j);
        path_.outputs(j, s * unit_t_.rows + i) =
            width.neurons <= leading_zeros_[i] ? 0 : value / t_factors_[j];
      }
    }
  }

  Team& team_;
  const PathRequest& request_;
  Matrix unit_t_;                  // T with each column brought near 1 ...
  std::vector<double> t_factors_;  // ... by these powers of two
  Problem whole_;
  std::vector<Index> leading_zeros_, interpolated_;
  Index fold_ = -1;  // of the batch in hand
  Path path_;
};

}  // namespace

Path cv_path(Team& team, Hidden h, const PathRequest& request) {
  return Planner(team, std::move(h), request).run();
}

// H, a copy at another scale or in another order, and its basis; three triangular factors; and the
// outputs in the routes' order, the batch's order and the caller's.
double path_bytes(double rows, double widest, double n_sizes, double targets) {
  const double order = std::min(rows, widest);
  return sizeof(double) * 3 * (rows * widest + order * order + n_sizes * rows * targets);
}

}  // namespace fastelm::sweep
