#include "fastelm/solver/streamed/small_folds.hpp"

#include <cmath>

#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/progress.hpp"
#include "fastelm/solver/streamed/training.hpp"

namespace fastelm::solver {
namespace {

// All the folds at one penalty.
class SmallFolds {
 public:
  SmallFolds(Team& team, const RowSource& source, Indices rows, const Folds& folds,
             const Request& request, const Training& whole, double weight)
      : team_(team),
        source_(source),
        rows_(rows),
        folds_(folds),
        widths_(request.widths),
        whole_(whole),
        intercept_share_(request.fit_intercept ? 1 / weight : 0),
        sensitivities_(folds.count()),
        outputs_(source.n_outputs(), folds.held_out().size() * widths_.size()) {}

  // Nothing if rounding may have passed the contract's bound.
  Matrix run(double cutoff) && {
    // The loss of orthogonality of Q = H R^-1, as for Cholesky leave-out.
    const Matrix images = whole_.rounding_images();
    const auto loss = [&](Index width) {
      return tolerance::kGramRounding * std::pow(probed_norm(images.row_range(0, width)), 2);
    };
    if (!(loss(widths_.back()) < tolerance::kContractFloor)) return {};
    std::vector<Index> ends{0};  // of runs of folds with enough rows for a large product
    for (Index k = 1; k <= folds_.count(); ++k) {
      const Index n_rows = folds_.starts[k] - folds_.starts[ends.back()];
      if (k == folds_.count() || n_rows >= tuning::kSlab) ends.push_back(k);
    }
    team_.parallel_for(std::ssize(ends) - 1,
                       [&](Index run) { solve_run(ends[run], ends[run + 1]); });

    double magnification = 0, reach = 0;
    for (const auto& [inverse_norm, longest] : sensitivities_) {
      if (!std::isfinite(inverse_norm * longest)) return {};
      magnification = std::max(magnification, inverse_norm);
      reach = std::max(reach, inverse_norm * longest);
    }
    Matrix inverse = probes(widths_.back());
    whole_.solve(Op::T, widths_.last(1), inverse);
    if (!clears(probed_norm(inverse) * std::sqrt(magnification), cutoff)) return {};
    const Index n_rows = std::ssize(folds_.held_out());
    for (Index s = 0; s < std::ssize(widths_); ++s) {
      const double bound = reach * loss(widths_[s]) * std::sqrt(whole_.target_squares());
      if (!(bound <= tolerance::kContractFloor * max_abs(outputs_.columns(s * n_rows, n_rows))))
        return {};
    }
    return std::move(outputs_);
  }

 private:
  // Rounding moves a fold's outputs by at most the product of these, the loss, and |T|.
  struct Sensitivity {
    double inverse_norm = std::numeric_limits<double>::infinity();  // of I - D K D
    double longest = 0;                                             // column of Y
  };

  void solve_run(Index first_fold, Index end_fold) {
    const Index first = folds_.starts[first_fold], count = folds_.starts[end_fold] - first;
    std::vector<Index> rows;
    for (Index place : Indices(folds_.rows).subspan(first, count)) rows.push_back(rows_[place]);
    Matrix columns(source_.length(), count);
    team_.for_blocks(count, kBlockRows, [&](Index start, Index n) {
      source_.load(Indices(rows).subspan(start, n), columns.columns(start, n));
      for (Index i = start; i < start + n; ++i)
        add_scaled(-1, whole_.mean(), columns.columns(i, 1));
    });
    whole_.solve(Op::T, widths_.last(1), columns.row_range(0, source_.n_neurons()));
    for (Index k = first_fold; k < end_fold; ++k) {
      const Index start = folds_.starts[k] - first, n = folds_.size(k);
      solve_fold(k, Indices(rows).subspan(start, n), columns.columns(start, n));
    }
  }

  // `columns` holds Y above the centred T_k'.
  void solve_fold(Index k, Indices rows, ConstView columns) {
    const Index n = columns.cols, n_neurons = source_.n_neurons(), n_outputs = source_.n_outputs();
    std::vector<double> roots;
    for (Index row : rows) roots.push_back(std::sqrt(source_.weight(row)));
    Matrix kernel(n, n), system(n, n), fitted = Matrix::zeros(n, n_outputs), errors(n, n_outputs);
    fill(kernel, intercept_share_);
    for (Index s = 0, done = 0; s < std::ssize(widths_); done = widths_[s++]) {
      const ConstView added = columns.row_range(done, widths_[s] - done);
      rank_update(team_, 1, added, Op::T, 1, kernel);
      multiply(team_, 1, added, Op::T, whole_.projected_targets().row_range(done, added.rows),
               Op::N, 1, fitted);
      mirror_upper(kernel);
      for (Index j = 0; j < n; ++j) {
        for (Index i = 0; i <= j; ++i) system(i, j) = (i == j) - roots[i] * kernel(i, j) * roots[j];
        for (Index m = 0; m < n_outputs; ++m) {
          errors(j, m) = roots[j] * (columns(n_neurons + m, j) - fitted(j, m));
        }
      }
      if (cholesky(team_, system) < n) return;
      solve_cholesky(team_, system, errors);
      const View out = outputs_.columns(s * std::ssize(folds_.held_out()) + folds_.starts[k], n);
      transpose(fitted, out);
      for (Index i = 0; i < n; ++i) {
        scale(errors.row_range(i, 1), roots[i]);
        add_scaled(1, whole_.mean().row_range(n_neurons, n_outputs), out.columns(i, 1));
      }
      multiply(team_, -1, errors, Op::T, kernel, Op::N, 1, out);
    }
    // No eigenvalue of the inverse is under 1, so the largest is at most its trace less n - 1.
    clear_lower(system);
    invert_triangular(team_, system);
    Sensitivity& own = sensitivities_[k];
    own.inverse_norm = sum_squares(system) - double(n - 1);
    for (Index i = 0; i < n; ++i) own.longest = std::max(own.longest, std::sqrt(kernel(i, i)));
  }

  Team& team_;
  const RowSource& source_;
  Indices rows_;
  const Folds& folds_;
  Indices widths_;
  const Training& whole_;
  double intercept_share_;
  std::vector<Sensitivity> sensitivities_;
  Matrix outputs_;
};

}  // namespace

Penalties solve_small_folds(Team& team, const RowSource& source, Indices rows, Indices fold_ids,
                            const Shape& shape, const Request& request, const Receiver& receive,
                            Trace& trace) {
  constexpr std::string_view kRoute = "streamed_leave_out";
  const std::vector<Index> no_folds(rows.size(), kAlwaysTrains);
  LocalBlocks blocks(source, rows, no_folds, {});
  const Shape as_one{shape.n_rows, {}, shape.n_neurons, shape.n_outputs};
  const StreamedRoutes routes(team, blocks, as_one, request, trace);
  Penalties refused = first_indices(std::ssize(request.alphas));
  if (routes.promising().empty()) return refused;

  Recorder recorder(&trace, request.widths);
  const double share = 1 / double(1 + routes.promising().size());
  const SummaryPass pass = routes.pass_of(SummaryPass::Kind::kScatter);
  const Summary all = std::move(blocks.summarise(team, pass, share_of(request.advance, share))[0]);
  recorder.add(kRoute, Verdict::kPrepared, "summed all the rows");
  const Frame frame{pass, {}};
  const Folds folds = Folds::from_ids(fold_ids);
  Matrix storage = upper_storage(shape.n_neurons, shape.n_neurons + shape.n_outputs);
  for (Index penalty : routes.promising()) {
    Training whole(team, frame, all, storage, 0);
    const double cutoff = cutoff_of(shape.n_rows, shape.n_neurons, whole.norm_bound());
    Matrix outputs;
    if (whole.is_in_range() && whole.factor(std::sqrt(request.alphas[penalty]))) {
      outputs = SmallFolds(team, source, rows, folds, request, whole, all.weight).run(cutoff);
    }
    const auto alpha = request.alphas.subspan(penalty, 1);
    if (outputs.empty()) {
      recorder.add(kRoute, Verdict::kRefused, "rounding may pass the contract's bound", alpha);
      continue;
    }
    recorder.add(kRoute, Verdict::kSolved, "many small folds share one factor", alpha);
    std::erase(refused, penalty);
    receive({{penalty}, {folds.held_out().begin(), folds.held_out().end()}, std::move(outputs)});
    request.advance(share);
  }
  return refused;
}

}  // namespace fastelm::solver
