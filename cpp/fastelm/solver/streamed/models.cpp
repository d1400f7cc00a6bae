#include "fastelm/solver/streamed/models.hpp"

#include <cmath>

#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/filter.hpp"
#include "fastelm/solver/streamed/prefixes.hpp"

namespace fastelm::solver {
namespace {

using tolerance::kErrorProbes, tolerance::kGramRounding;

// The cutoff grows with the width, so without a penalty the widths are solved in groups of like
// cutoff. Each group is about a quarter as wide as the next, and costs next to nothing beside it.
class Solver {
 public:
  Solver(Team& team, const Frame& frame, const Summary& summary, const ModelRequest& request)
      : team_(team),
        frame_(frame),
        summary_(summary),
        request_(request),
        n_neurons_(request.widths.back()),
        n_outputs_(summary.mean.rows - n_neurons_) {
    NestedModels& fitted = models_.fitted;
    fitted.widths.assign(request.widths.begin(), request.widths.end());
    fitted.weights = zeros(team, n_neurons_, n_outputs_ * std::ssize(request.widths));
  }

  std::optional<CheckedModels> run(View storage) && {
    Training widest(team_, frame_, summary_, storage, std::sqrt(request_.alpha));
    if (!solve_up_to(std::ssize(request_.widths), widest)) return {};
    NestedModels& errors = models_.errors;
    errors.weights = Matrix::zeros(n_neurons_, kErrorProbes * std::ssize(errors.widths));
    for (Index done = 0; const Matrix& group : error_groups_) {
      copy(group, errors.weights.block(0, done, group.rows, group.cols));
      done += group.cols;
    }
    set_intercepts(widest.mean(), errors, {});
    set_intercepts(widest.mean(), models_.fitted, widest.mean().row_range(n_neurons_, n_outputs_));
    return std::move(models_);
  }

 private:
  // Solves the first `end` widths, the last of which `training` has. The narrower groups go first,
  // since the widest may use up the summary.
  bool solve_up_to(Index end, Training& training) {
    if (!training.is_in_range()) return false;
    const Indices widths = request_.widths.first(end);
    const double penalty = std::sqrt(request_.alpha) * training.unit();
    const std::vector<double> norms =
        is_ample(training, penalty) ? std::vector<double>() : training.norms();
    const auto cutoff = [&](Index s) {
      return cutoff_of(request_.n_training_rows, widths[s], norms[widths[s]]);
    };
    // A penalty under the cutoff changes only directions that the pseudo-inverse drops.
    const bool penalised = norms.empty() || penalty > cutoff(end - 1);
    Index first = penalised ? 0 : end - 1;
    while (first > 0 && cutoff(first - 1) * tolerance::kCutoffSpan >= cutoff(end - 1)) --first;
    if (first > 0) {
      Matrix storage(widths[first - 1], widths[first - 1] + n_outputs_);
      Training narrower(team_, frame_, summary_, storage, std::sqrt(request_.alpha));
      if (!solve_up_to(first, narrower)) return false;
    }
    const double ridge = penalised ? penalty : cutoff(end - 1) / tolerance::kCutoffPerRidge;
    if (ridge == 0) return !training.is_gram();  // H is zero, and so are the weights
    return training.factor(ridge) &&
           solve_group(training, first, end, penalised ? 0 : ridge, norms);
  }

  // Whether the penalty alone makes a plain Gram matrix well conditioned, and lies above the
  // largest cutoff that its trace allows. The norms are then not needed.
  bool is_ample(const Training& training, double penalty) const {
    if (!training.is_gram() || training.is_whitened()) return false;
    const double norm = training.norm_bound();
    return kGramRounding * norm * norm < tolerance::kSlightRounding * penalty * penalty &&
           cutoff_of(request_.n_training_rows, n_neurons_, norm) < penalty;
  }

  // `cutoff_ridge` is the ridge that stands in for the cutoff, or zero under a penalty.
  bool solve_group(const Training& training, Index first, Index end, double cutoff_ridge,
                   std::span<const double> norms) {
    const Indices widths = request_.widths.subspan(first, end - first);
    Matrix weights = for_each_width(training.projected_targets(), widths), errors, images;
    training.solve_own(Op::N, widths, weights);
    Indices error_widths;
    bool is_slight = true;
    if (training.is_gram()) {
      images = training.rounding_images();
      // Rounding changes no eigenvalue by more than this share: the least is at least
      // 1 / |D U^-1|_F^2 on the scale of D.
      const double change = kGramRounding * std::pow(probed_norm(images), 2);
      if (!(change < tolerance::kMostEigenvalueChange)) return false;
      is_slight = change < tolerance::kSlightRounding;
      error_widths = is_slight ? widths.last(1) : widths;
      errors = for_each_width(images.columns(0, kErrorProbes), error_widths);
      training.solve_own(Op::N, error_widths, errors);
      add_checks(training, widths, weights, error_widths);
      training.solve_whitener(Op::N, error_widths, errors);
    }
    training.solve_whitener(Op::N, widths, weights);
    if (cutoff_ridge > 0) {
      const Filter filter(training, cutoff_ridge, widths);
      filter.apply(widths, training.projected_targets(), weights);
      filter.apply(error_widths, images.columns(0, kErrorProbes), errors);
    }
    if (!is_slight && !norms.empty()) widen_checks(training, widths, weights, norms);
    scale(weights, training.unit());
    copy(weights, models_.fitted.weights.block(0, first * n_outputs_, weights.rows, weights.cols));
    std::ranges::copy(error_widths, std::back_inserter(models_.errors.widths));
    error_groups_.push_back(std::move(errors));
    return true;
  }

  // Element j of dG beta, and of the error in H'T, is about D_j times the size found here.
  void add_checks(const Training& training, Indices widths, ConstView weights,
                  Indices error_widths) {
    const std::span<const double> lengths = training.lengths();
    for (Index s = 0; s < std::ssize(widths); ++s) {
      double most = 0;
      for (Index m = 0; m < n_outputs_; ++m) {
        const double* column = weights.column(s * n_outputs_ + m);
        double squares = 0;
        for (Index j = 0; j < widths[s]; ++j) squares += std::pow(lengths[j] * column[j], 2);
        most = std::max(most, squares);
      }
      const Index place = std::ranges::lower_bound(error_widths, widths[s]) - error_widths.begin();
      models_.checks.push_back({std::ssize(models_.errors.widths) + place,
                                kGramRounding * std::sqrt(most + training.target_squares()),
                                tolerance::kContractFloor / tolerance::kErrorMargin});
    }
  }

  // The contract's 100 eps (kappa + kappa^2 misfit), from a lower bound on kappa: the weights lie
  // among the directions that are kept, so |R^-T beta| / |beta| is at most 1 / sigma_min.
  void widen_checks(const Training& training, Indices widths, ConstView weights,
                    std::span<const double> norms) {
    Matrix images(weights.rows, std::ssize(widths));
    for (Index s = 0; s < images.cols; ++s) {
      copy(weights.columns(s * n_outputs_, 1), images.columns(s, 1));
    }
    training.solve(Op::T, widths, images);
    const std::span checks = std::span(models_.checks).last(widths.size());
    for (Index s = 0; s < images.cols; ++s) {
      const ConstView beta = weights.columns(s * n_outputs_, n_outputs_);
      const double norm = norms[widths[s]];
      const double kappa = norm * std::sqrt(column_squares(images, s) / column_squares(beta, 0));
      const double explained = sum_squares(training.projected_targets().row_range(0, widths[s]));
      const double unexplained = std::max(training.target_squares() - explained, 0.0);
      const double misfit = std::sqrt(unexplained / sum_squares(beta)) / norm;
      const double bound = 100 * kEpsilon * kappa * (1 + kappa * misfit);  // NaN for zero weights
      checks[s].allowed =
          std::min(std::fmax(bound, tolerance::kContractFloor), tolerance::kMostGramError) /
          tolerance::kErrorMargin;
    }
  }

  // c = mean(t) - mean(h) B
  void set_intercepts(ConstView mean, NestedModels& models, ConstView target_mean) const {
    models.intercepts = Matrix::zeros(1, models.weights.cols);
    if (!frame_.pass.centred) return;
    for (Index j = 0; j < models.weights.cols && !target_mean.empty(); ++j) {
      models.intercepts(0, j) = target_mean(j % n_outputs_, 0);
    }
    multiply(team_, -1, mean.row_range(0, n_neurons_), Op::T, models.weights, Op::N, 1,
             models.intercepts);
  }

  Team& team_;
  const Frame& frame_;
  const Summary& summary_;
  const ModelRequest& request_;
  Index n_neurons_, n_outputs_;
  CheckedModels models_;
  std::vector<Matrix> error_groups_;
};

}  // namespace

std::optional<CheckedModels> solve_models(Team& team, const Frame& frame, const Summary& training,
                                          View storage, const ModelRequest& request) {
  return Solver(team, frame, training, request).run(storage);
}

bool passes(std::span<const AccuracyCheck> checks, std::span<const double> largest) {
  const std::span<const double> errors = largest.subspan(checks.size());
  for (std::size_t s = 0; const auto& [place, size, allowed] : checks) {
    if (!(size * errors[place] <= allowed * largest[s++])) return false;
  }
  return true;
}

}  // namespace fastelm::solver
