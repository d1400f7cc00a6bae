// The choice among the routes that hold H.
//
//   Held::run      groups the widths and folds into batches (batches.hpp)
//   solve_batch    scales a batch's problem (scaled.hpp), and its outputs back
//   solve_scaled   refits the smallest widths, and splits the rest by the strength of each ridge
//   try_woodbury   offers Woodbury the widths past the distinct rows
//   leave_out      solves all that is left, by Cholesky if it can and else by Householder
//
// The penalties go through these stages together, and share all that does not depend on them.
#include "fastelm/solver/held/held.hpp"

#include <cmath>
#include <optional>

#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/held/batches.hpp"
#include "fastelm/solver/held/compressed.hpp"
#include "fastelm/solver/held/routes.hpp"
#include "fastelm/solver/held/scaled.hpp"
#include "fastelm/solver/held/short_folds.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// Removes and returns the widths before the first for which `stops` holds.
Widths take_until(Widths& widths, const std::function<bool(const Width&)>& stops) {
  const Widths taken(widths.begin(), std::ranges::find_if(widths, stops));
  widths.erase(widths.begin(), widths.begin() + std::ssize(taken));
  return taken;
}

// Widths that are still to be solved at one penalty.
struct Task {
  double requested;  // the penalty as the caller gave it, for the trace
  double alpha;      // at the scale of the problem
  Widths widths;
};

class Held {
 public:
  Held(Team& team, HeldRows rows, Indices fold_ids, const Request& request, Indices penalties,
       Trace& trace)
      : team_(team),
        request_(request),
        trace_(trace),
        is_weighted_(!rows.weights.empty()),
        unit_t_(std::move(rows.t)),
        whole_{std::move(rows.h), unit_t_, Folds::from_ids(fold_ids)},
        roots_(unit_t_.rows, 1),
        leading_zeros_(unit_t_.rows) {
    const Indices held_out = whole_.folds.held_out();
    result_ = {{penalties.begin(), penalties.end()},
               {held_out.begin(), held_out.end()},
               Matrix(unit_t_.cols, held_out.size() * request.widths.size() * penalties.size())};
    for (Index penalty : penalties) alphas_.push_back(request.alphas[penalty]);
    for (Index j = 0; j < unit_t_.cols; ++j) {
      t_factors_.push_back(unit_scale(max_abs(unit_t_.columns(j, 1))));
      scale(unit_t_.columns(j, 1), t_factors_[j]);
    }
    if (is_weighted_) {
      const double factor = unit_scale(std::sqrt(std::ranges::max(rows.weights)));
      root_shift_ = std::ilogb(factor);
      for (Index i = 0; i < unit_t_.rows; ++i) roots_[i] = factor * std::sqrt(rows.weights[i]);
    }
    for (Index i = 0; i < unit_t_.rows && !request.fit_intercept; ++i) {
      Index& count = leading_zeros_[i];
      while (count < whole_.h.cols && whole_.h(i, count) == 0) ++count;
    }
  }

  HeldOut run() && {
    Widths widths;
    for (Index size : request_.widths) widths.push_back({size, size});
    std::vector<Batch> batches = group_by_scale(team_, whole_, roots_, widths);
    const Compressor compressor(team_, whole_.h, batches);
    for (Batch& batch : batches) {
      std::erase_if(batch.widths, [&](const Width& width) { return interpolates(width); });
      if (batch.widths.empty()) continue;
      fold_ = batch.fold;
      Report report;
      Hidden h = compressor.compress(batch.widths);
      if (h.empty()) {
        h = &batch == &batches.back() ? std::move(whole_.h) : Hidden::borrowed(whole_.h);
      } else {
        report.add("compress", Verdict::kPrepared, "a wide batch", batch.widths);
      }
      record(std::move(report), kAllPenalties);
      solve_batch(std::move(h), batch);
    }
    return std::move(result_);
  }

 private:
  void solve_batch(Hidden h, const Batch& batch) {
    ScaledBatch scaled(team_, std::move(h), whole_, roots_, request_.fit_intercept, batch);
    std::vector<Outputs> outputs;
    std::vector<Task> tasks;
    for (double requested : alphas_) {
      const double alpha = std::ldexp(requested, 2 * (scaled.shift + root_shift_));
      outputs.emplace_back(scaled.widths, unit_t_.rows, unit_t_.cols);
      tasks.push_back(
          {requested, std::min(alpha, std::numeric_limits<double>::max()), outputs.back().widths});
    }
    if (std::isinf(batch.log_length) && !request_.fit_intercept) {
      Report report;
      report.add("zero", Verdict::kSolved, "the training rows are all zero", batch.widths);
      record(std::move(report), kAllPenalties);
    } else {
      solve_scaled(std::move(scaled.problem), std::move(tasks));
    }
    const Index count = std::ssize(batch.widths);
    team_.parallel_for(std::ssize(outputs) * count, [&](Index piece) {
      const Width& width = outputs[piece / count].widths[piece % count];
      for (Index k = 0; k < whole_.folds.count(); ++k) {
        if (batch.answers(width, k) || interpolates(width))
          deliver(scaled, piece / count, width, k);
      }
    });
  }

  void solve_scaled(Problem problem, std::vector<Task> tasks) {
    const Index training_rows = problem.folds.most_training_rows();
    for (Task& task : tasks) {
      problem.alpha = task.alpha;
      const Widths small = take_until(task.widths, [&](const Width& width) {
        return std::max(training_rows, width.neurons) >= tolerance::kLeastSharedSize;
      });
      if (!small.empty()) record(solve_by_refit(team_, problem, small), task.requested);
    }
    Widths measured = tasks.front().widths;
    if (measured.empty()) return;
    set_cutoffs(team_, problem, measured);

    std::vector<Task> left;
    for (auto& [requested, alpha, widths] : tasks) {
      for (std::size_t s = 0; s < widths.size(); ++s) {
        widths[s].norm = measured[s].norm;
        widths[s].cutoff = measured[s].cutoff;
      }
      problem.alpha = alpha;
      const Widths overwhelmed = take_until(widths, [&](const Width& width) {
        return problem.alpha <= tolerance::kOverwhelmingRidge * width.norm * width.norm;
      });
      if (!overwhelmed.empty())
        record(solve_to_first_order(team_, problem, overwhelmed), requested);
      // A ridge under the cutoff changes only directions that the pseudo-inverse drops.
      const Widths ridged = take_until(
          widths, [&](const Width& width) { return std::sqrt(problem.alpha) <= width.cutoff; });
      for (Task task : {Task{requested, alpha, ridged}, Task{requested, 0, widths}}) {
        problem.alpha = task.alpha;
        task.widths = try_woodbury(problem, task.widths, requested);
        if (!task.widths.empty()) left.push_back(std::move(task));
      }
    }
    if (!left.empty()) leave_out(std::move(problem), left);
  }

  // Returns the widths that are left.
  Widths try_woodbury(const Problem& problem, Widths wide, double requested) {
    const Index rows = problem.h.rows;
    Widths left = take_until(
        wide, [&](const Width& width) { return width.size > tuning::kWoodburyWidth * rows; });
    if (wide.empty()) return left;
    // A ridge fits no row exactly, so each copy of a row counts.
    const ConstView h = problem.h.columns(0, wide.back().size);
    DistinctRows distinct =
        problem.alpha == 0 ? merge_repeated_rows(team_, h, wide.front().size) : every_row(rows);
    const double square = tuning::kClearlyWide * std::ssize(distinct.rows);
    const auto leave = [&](const Widths& more) { std::ranges::copy(more, back_inserter(left)); };
    leave(take_until(wide, [&](const Width& width) { return width.size > square; }));
    if (!wide.empty())
      leave(record(solve_by_woodbury(team_, problem, std::move(distinct), wide), requested));
    return left;
  }

  void leave_out(Problem problem, const std::vector<Task>& tasks) {
    const auto widest_of = [](const Task& task) { return task.widths.back().size; };
    const Widths& widest = std::ranges::max_element(tasks, {}, widest_of)->widths;
    const Index size = widest.back().size;
    Report report;
    std::optional<ShortFolds> shorter;
    const Folds folds = problem.folds;
    if (folds_are_tall(folds, size)) {
      shorter.emplace(team_, problem.h.columns(0, size), problem.t, folds);
      problem = {std::move(shorter->a), shorter->t, shorter->folds, 0, problem.intercept};
      report.add("short_folds", Verdict::kPrepared, "folds are taller than H is wide", widest);
    }
    const auto tries_cholesky = [&](const Task& task) {
      const Index training_rows = problem.h.rows - problem.folds.largest();
      return task.alpha > 0 || widest_of(task) < tuning::kCholeskyWidth * training_rows;
    };
    Matrix shared_gram;
    if (std::ranges::count_if(tasks, tries_cholesky) > 1) {
      problem.gram = shared_gram = gram(team_, problem.h.columns(0, size), Op::T);
      report.add("shared_gram", Verdict::kPrepared, "several penalties need H'H", widest);
    }
    record(std::move(report), kAllPenalties);

    for (const Task& task : tasks) {
      problem.alpha = task.alpha;
      const Outputs short_outputs(shorter ? task.widths : Widths(), problem.h.rows, problem.t.cols);
      Widths widths = shorter ? short_outputs.widths : task.widths;
      if (tries_cholesky(task))
        widths = record(solve_by_cholesky(team_, problem, widths), task.requested);
      if (!widths.empty()) {
        Problem own = &task == &tasks.back() ? std::move(problem) : problem.borrowed();
        record(solve_by_householder(team_, std::move(own), widths), task.requested);
      }
      if (shorter) shorter->expand(team_, short_outputs, task.widths);
    }
  }

  // Adds a report to the trace, and returns the widths that it refused.
  Widths record(Report report, double requested) {
    for (Step& step : report.steps) {
      step.fold = fold_;
      step.alpha = requested;
      trace_.push_back(std::move(step));
    }
    if (fold_ < 0) std::ranges::copy(report.interpolated, std::back_inserter(interpolated_));
    return std::move(report.refused);
  }

  // If the model interpolates all the rows, it interpolates every fold's training rows whatever
  // their cutoff, and so the shared batch answers for the folds that would be solved apart. That
  // does not hold for a ridge, nor for a row that its weight has erased.
  bool interpolates(const Width& width) const {
    return std::ranges::max(alphas_) == 0 && !is_weighted_ &&
           std::ranges::count(interpolated_, width.neurons) > 0;
  }

  // Writes the final outputs of fold k. Without an intercept, a row's outputs are exactly zero for
  // as long as all its neurons are. The routes compute them as targets less errors, whose rounding
  // would break that tie between classes in favour of the row's own target.
  void deliver(const ScaledBatch& scaled, Index penalty, const Width& width, Index k) {
    const Indices sizes = request_.widths;
    const Index s = std::ranges::lower_bound(sizes, width.neurons) - sizes.begin();
    Index column = (penalty * std::ssize(sizes) + s) * std::ssize(result_.places);
    column += whole_.folds.starts[k];
    for (Index i : whole_.folds.of(k)) {
      double* out = result_.outputs.column(column++);
      const bool zero = width.neurons <= leading_zeros_[i];
      for (Index j = 0; j < unit_t_.cols; ++j) {
        out[j] = zero ? 0 : scaled.unscaled(i, width.out(i, j)) / t_factors_[j];
      }
    }
  }

  Team& team_;
  const Request& request_;
  Trace& trace_;
  std::vector<double> alphas_;
  bool is_weighted_;
  Matrix unit_t_;                  // T with each column brought near 1 ...
  std::vector<double> t_factors_;  // ... by these powers of two
  Problem whole_;
  std::vector<double> roots_;  // the square roots of the weights, brought near 1 ...
  int root_shift_ = 0;         // ... by two to this power
  std::vector<Index> leading_zeros_, interpolated_;
  Index fold_ = -1;  // of the batch in hand
  HeldOut result_;
};

}  // namespace

HeldRows load_whole(Team& team, const RowSource& source, Indices rows) {
  Matrix h(std::ssize(rows), source.n_neurons()), t(h.rows, source.n_outputs());
  source.load_matrices(team, rows, h, t);
  std::vector<double> weights;
  for (Index row : rows) weights.push_back(source.weight(row));
  if (std::ranges::count(weights, 1.0) == h.rows) weights.clear();
  return {std::move(h), std::move(t), std::move(weights)};
}

HeldOut solve_held(Team& team, HeldRows rows, Indices fold_ids, const Request& request,
                   Indices penalties, Trace& trace) {
  return Held(team, std::move(rows), fold_ids, request, penalties, trace).run();
}

// H, a copy at another scale or in another order, and its basis; three triangular factors, and H'H
// if penalties share it; and the outputs in the caller's order, the batch's order and, for one
// penalty at a time, the route's.
double held_bytes(const Shape& shape, const Request& request) {
  const double rows = shape.n_rows, widest = shape.n_neurons, n_alphas = request.alphas.size();
  const double order = std::min(rows, widest), squares = n_alphas > 1 ? 4 : 3;
  const double outputs = (2 * n_alphas + 1) * request.widths.size() * rows * shape.n_outputs;
  return sizeof(double) * (3 * rows * widest + squares * order * order + outputs);
}

}  // namespace fastelm::solver
