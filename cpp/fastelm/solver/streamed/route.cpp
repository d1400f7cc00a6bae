#include "fastelm/solver/streamed/route.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/evidence/complements.hpp"
#include "fastelm/solver/dropout.hpp"
#include "fastelm/solver/streamed/outputs.hpp"
#include "fastelm/solver/streamed/progress.hpp"
#include "fastelm/solver/streamed/scaled_sums.hpp"

namespace fastelm::solver {
namespace {

using Kind = SummaryPass::Kind;

// The bytes of one fold's models at one penalty, with their simulated errors.
double model_bytes(const Shape& shape, const Request& request) {
  const double columns =
      double(request.widths.size()) * (shape.n_outputs + tolerance::kErrorProbes);
  return sizeof(double) * double(shape.n_neurons) * columns;
}

// How many of those wait for one pass over the held-out rows.
Index models_per_pass(const Shape& shape, const Request& request) {
  const double sums = double(shape.n_folds()) * upper_bytes(shape.n_neurons);
  const double room = std::max(tuning::kWaitingBytes, tuning::kWaitingShare * sums);
  return std::max<Index>(1, Index(room / model_bytes(shape, request)));
}

// Solves folds at several penalties, and sends the models over their held-out rows in batches.
class Attempt {
 public:
  Attempt(Team& team, Blocks& blocks, const Shape& shape, const Request& request,
          const Frame& frame, const Penalties& penalties, const Advance& advance)
      : team_(team),
        blocks_(blocks),
        shape_(shape),
        request_(request),
        frame_(frame),
        penalties_(penalties),
        each_(share_of(advance, 0.5 / double(shape.n_folds() * penalties.size()))),
        refused_(request.alphas.size()) {}

  // `training` has the summaries of the training rows of the folds from `first_fold` on.
  void solve(std::span<Summary> training, Index first_fold) {
    const Index limit = models_per_pass(shape_, request_);
    std::vector<Fit> fits;
    for (Index k = 0; k < std::ssize(training); ++k) {
      for (Index penalty : penalties_) {
        if (!refused_[penalty]) fits.push_back({first_fold + k, penalty, &training[k], {}});
        if (std::ssize(waiting_) + std::ssize(fits) < limit) continue;
        solve_together(std::exchange(fits, {}));
        hold_out();
      }
    }
    solve_together(std::move(fits));
  }

  Penalties finish() {
    hold_out();
    Penalties refused;
    std::ranges::copy_if(penalties_, back_inserter(refused),
                         [&](Index p) { return refused_[p].load(); });
    return refused;
  }

 private:
  struct Fit {
    Index fold, penalty;
    Summary* training;
    std::optional<CheckedModels> models;
  };

  // With one penalty, each scatter becomes its own factor. Otherwise each lane has a workspace.
  void solve_together(std::vector<Fit> fits) {
    const Index count = std::ssize(fits), width = shape_.n_neurons;
    const bool in_place = penalties_.size() == 1 && frame_.pass.kind == Kind::kScatter;
    const Index lanes =
        in_place ? count : std::min<Index>({count, team_.threads(), tuning::kMostFactorsAtOnce});
    Progress progress(each_, 1);
    team_.parallel_for(lanes, [&](Index lane) {
      Matrix workspace = in_place ? Matrix() : upper_storage(width, width + shape_.n_outputs);
      for (Index k = lane; k < count; k += lanes) {
        auto& [fold, penalty, training, models] = fits[k];
        // Which of a penalty's folds is refused first depends on the threads, but not whether one
        // is.
        if (refused_[penalty]) continue;
        const View storage = in_place ? training->moments.row_range(0, width) : workspace.view();
        const ModelRequest asked{request_.widths, request_.alphas[penalty],
                                 shape_.n_rows - shape_.fold_sizes[fold]};
        const double rate = request_.rate(penalty);
        models = rate > 0 ? solve_scaled_sums(team_, frame_, *training, storage, asked, rate)
                          : solve_models(team_, frame_, *training, storage, asked);
        if (!models) refused_[penalty] = true;
        if (in_place) training->moments = {};
        progress.add(1);
      }
    });
    progress.add(0);
    for (Fit& fit : fits) {
      if (!refused_[fit.penalty]) waiting_.push_back(std::move(fit));
    }
  }

  void hold_out() {
    for (auto first = waiting_.begin(), end = first; first != waiting_.end(); first = end) {
      end = std::find_if(first, waiting_.end(), [&](const Fit& fit) {
        return request_.fold_by_fold && fit.fold != first->fold;
      });
      hold_out({first, end});
    }
    waiting_.clear();
  }

  void hold_out(std::span<Fit> fits) {
    OutputPass pass{{}, piece_rows(shape_, request_), request_.scored};
    std::vector<std::span<const AccuracyCheck>> checks;
    for (auto& [fold, penalty, training, models] : fits) {
      if (refused_[penalty]) continue;
      pass.models.push_back({fold, penalty, std::move(models->fitted), std::move(models->errors)});
      checks.push_back(models->checks);
    }
    if (checks.empty()) return;
    const std::vector<double> largest =
        blocks_.hold_out(team_, pass, share_of(each_, double(checks.size())));
    if (std::ssize(largest) != count_largest(pass.models)) {
      throw std::invalid_argument("the blocks did not measure every model");
    }
    std::span<const double> rest = largest;
    for (Index k = 0; const FoldModels& models : pass.models) {
      if (!passes(checks[k++], rest)) refused_[models.penalty] = true;
      rest = rest.subspan(count_largest({&models, 1}));
    }
  }

  Team& team_;
  Blocks& blocks_;
  const Shape& shape_;
  const Request& request_;
  const Frame& frame_;
  const Penalties& penalties_;
  Advance each_;  // for one fit, or its outputs
  std::vector<std::atomic<bool>> refused_;
  std::vector<Fit> waiting_;
};

}  // namespace

StreamedRoutes::StreamedRoutes(Team& team, Blocks& blocks, const Shape& shape,
                               const Request& request, Trace& trace)
    : team_(team),
      blocks_(blocks),
      shape_(shape),
      request_(request),
      recorder_(&trace, request.widths) {
  SummaryPass pass = pass_of(Kind::kPilot);
  size_pilot(pass, shape.n_neurons);
  Summary pilot = std::move(blocks.summarise(team, pass, [](double) {}).at(0));
  if (pilot.weight == 0) throw std::invalid_argument("every row has a weight of zero");
  for (Index penalty = 0; penalty < std::ssize(request.alphas); ++penalty) {
    // With neurons of unit length, dropout is a ridge on a Gram matrix whose trace is L.
    const double condition = std::sqrt(double(shape.n_neurons) / odds(request.rate(penalty)));
    if (condition < tuning::kPromisingCondition ||
        looks_well_conditioned(team, pilot, shape, request.alphas[penalty])) {
      promising_.push_back(penalty);
    }
  }
  origin_ = std::move(pilot.mean);
  recorder_.add("pilot", Verdict::kPrepared,
                promising_.size() == request.alphas.size()
                    ? "a few rows of H look well conditioned"
                    : "a few rows of H look ill-conditioned");
}

// A lone fold trains no model, so its rows are not summed.
SummaryPass StreamedRoutes::pass_of(Kind kind) const {
  SummaryPass pass{kind, first_indices(shape_.n_folds() > 1 ? shape_.n_folds() : 0),
                   request_.fit_intercept, copy_of(origin_)};
  const Index held_out = std::reduce(shape_.fold_sizes.begin(), shape_.fold_sizes.end());
  if (held_out < shape_.n_rows) pass.groups.push_back(kAlwaysTrains);
  return pass;
}

Matrix StreamedRoutes::find_whitener(const Penalties& penalties, Index depth,
                                     bool stops_at_low_rank, const Advance& advance) {
  SummaryPass pass = pass_of(Kind::kSketch);
  pass.size = sketch_rows_for(depth, shape_.n_neurons);
  const Summary sketch = std::move(blocks_.summarise(team_, pass, advance).at(0));
  double alpha = std::numeric_limits<double>::infinity();
  for (Index penalty : penalties) alpha = std::min(alpha, request_.alphas[penalty]);
  auto [whitener, finding] =
      whitening_from(team_, sketch, origin_, shape_, alpha, depth, stops_at_low_rank);
  recorder_.add("sketch", whitener.empty() ? Verdict::kRefused : Verdict::kPrepared, finding);
  return std::move(whitener);
}

Penalties StreamedRoutes::by_gram(const Penalties& penalties, Matrix whitener,
                                  const Advance& advance) {
  SummaryPass pass = pass_of(Kind::kScatter);
  pass.whitener = std::move(whitener);
  if (pass.whitener.empty()) {
    return attempt("streamed_gram", "H is well conditioned", pass, penalties, advance);
  }
  return attempt("streamed_whitened", "H is ill-conditioned, and a sketch of it mends that", pass,
                 penalties, advance);
}

Penalties StreamedRoutes::by_gram_from_zero(const Penalties& penalties, const Advance& advance) {
  SummaryPass pass = pass_of(Kind::kScatter);
  fill(pass.origin.row_range(0, shape_.n_neurons), 0);
  return attempt("streamed_gram", "dropout needs the sums from zero", pass, penalties, advance);
}

Penalties StreamedRoutes::by_triangle(const Penalties& penalties, const Advance& advance) {
  return attempt("streamed_triangle", "no Gram matrix is accurate enough", pass_of(Kind::kTriangle),
                 penalties, advance);
}

Penalties StreamedRoutes::attempt(std::string_view route, std::string_view reason,
                                  const SummaryPass& pass, const Penalties& penalties,
                                  const Advance& advance) {
  // The flops of the sums and of the factors, over L^2, share out the progress.
  const Index n_folds = shape_.n_folds();
  const double factoring = double(n_folds * std::ssize(penalties) * shape_.n_neurons) / 3;
  const double share = 0.9 * double(shape_.n_rows) / (double(shape_.n_rows) + factoring);
  std::vector<Summary> sums = blocks_.summarise(team_, pass, share_of(advance, share));
  if (sums.size() != pass.groups.size()) {
    throw std::invalid_argument("the blocks did not sum up every fold");
  }
  recorder_.add(route, Verdict::kPrepared, "summed each fold's rows");

  const Matrix identity =
      pass.whitener.empty() ? Matrix() : whitened_identity(team_, pass.whitener);
  const Frame frame{pass, identity};
  Attempt folds(team_, blocks_, shape_, request_, frame, penalties, share_of(advance, 1 - share));
  if (n_folds > 1 && pass.kind == Kind::kTriangle) {
    visit_triangle_complements(team_, sums, n_folds,
                               [&](Index k, Summary& others) { folds.solve({&others, 1}, k); });
  } else {
    if (n_folds > 1) complement_scatters(team_, sums);
    folds.solve(std::span(sums).first(n_folds), 0);
  }
  const Penalties refused = folds.finish();
  if (refused.size() < penalties.size()) recorder_.add(route, Verdict::kSolved, reason);
  for (Index penalty : refused) {
    recorder_.add(route, Verdict::kRefused, "rounding would pass the contract's bound",
                  request_.alphas.subspan(penalty, 1));
  }
  return refused;
}

Index piece_rows(const Shape& shape, const Request& request) {
  const Index per_row = std::ssize(request.widths) * std::ssize(request.alphas) * shape.n_outputs;
  return std::clamp(tuning::kPieceValues / per_row, tuning::kLeastPieceRows,
                    tuning::kMostPieceRows);
}

// Beside the folds' sums there are the threads' own, or their factors, or the triangles on the way
// down their halving; and a whitener with its identity.
double streamed_bytes(const Shape& shape, const Request& request, int threads) {
  const Index order = shape.n_neurons + shape.n_outputs + 1;
  const double n_folds = double(shape.n_folds()), square = sizeof(double) * double(order) * order;
  const double n_fits = n_folds * double(request.alphas.size());
  const double summing = std::min<double>(threads, n_folds);
  const double factoring = std::min<double>({double(threads), n_fits, tuning::kMostFactorsAtOnce});
  const Index held_out = std::reduce(shape.fold_sizes.begin(), shape.fold_sizes.end());
  const Index most_rows = std::max(std::ranges::max(shape.fold_sizes), shape.n_rows - held_out);
  const double one_sum = gram_workspace_bytes(order, most_rows, threads);
  const double beside = std::max(
      {summing * one_sum, factoring * upper_bytes(order), std::log2(n_folds) * upper_bytes(order)});
  const double sums = (n_folds + 1) * upper_bytes(order) + square + beside;
  const double waiting = std::min<double>(models_per_pass(shape, request), n_fits);
  const double outputs = double(piece_rows(shape, request)) * request.widths.size() *
                         request.alphas.size() * shape.n_outputs;
  return sums + (waiting + 2 * factoring) * model_bytes(shape, request) + sizeof(double) * outputs;
}

}  // namespace fastelm::solver
