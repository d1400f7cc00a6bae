#include "fastelm/solver/streamed/models.hpp"

#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/filter.hpp"
#include "fastelm/solver/streamed/prefixes.hpp"
#include "fastelm/solver/streamed/thresholds.hpp"

namespace fastelm::solver::streamed {
namespace {

class Solver {
 public:
  Solver(Team& team, const Frame& frame, std::span<const ConstPacked> parts,
         const ModelRequest& request)
      : team_(team),
        frame_(frame),
        request_(request),
        training_(team, frame, parts, request.widths.back()),
        n_outputs_(frame.origin.rows - request.widths.back()),
        run_(n_outputs_ + kErrorProbes),
        models_{zeros(team, request.widths.back(), run_ * std::ssize(request.widths)),
                Matrix::zeros(1, run_ * std::ssize(request.widths)),
                Matrix::zeros(std::ssize(request.widths), 1)} {}

  // The cutoff grows with the width, so without a penalty the widths are solved in groups of like
  // cutoff. The second group is about a quarter as wide as the first, and costs next to nothing.
  std::optional<Models> run() && {
    const Indices widths = request_.widths;
    for (Index end = std::ssize(widths), first; end > 0; end = first) {
      if (!training_.load(widths[end - 1], std::sqrt(request_.alpha))) return {};
      norms_ = training_.norms();
      const double top = cutoff(widths[end - 1]);
      const double penalty = std::sqrt(request_.alpha) * training_.unit();
      // A penalty under the cutoff changes only directions that the pseudo-inverse drops.
      const bool penalised = penalty > top;
      first = penalised ? 0 : end - 1;
      while (first > 0 && cutoff(widths[first - 1]) * kCutoffSpan >= top) --first;
      if (!penalised && top == 0) {
        if (is_gram()) return {};
        continue;  // H is zero, and so are the weights
      }
      const double ridge = penalised ? penalty : top / kCutoffPerRidge;
      if (!training_.factor(ridge) || !solve_group(first, end, ridge, penalised)) return {};
    }
    if (frame_.intercept) find_intercepts();
    return std::move(models_);
  }

 private:
  bool is_gram() const { return frame_.form != Form::kTriangle; }

  double cutoff(Index width) const {
    return double(std::max(request_.n_training_rows, width)) * kEpsilon * norms_[width];
  }

  bool solve_group(Index first, Index end, double ridge, bool penalised) {
    const Indices widths = request_.widths.subspan(first, end - first);
    Matrix right = Matrix::zeros(widths.back(), run_);
    copy(training_.projected_targets(), right.columns(0, n_outputs_));
    if (is_gram() && !draw_errors(widths, right.columns(n_outputs_, kErrorProbes))) return false;

    Matrix weights = for_each_width(right, widths);
    training_.solve_own(Op::N, widths, weights);
    for (Index s = 0; s < std::ssize(widths) && is_gram(); ++s) {
      size_errors(weights.block(0, s * run_, widths[s], run_));
    }
    training_.solve_whitener(Op::N, widths, weights);
    if (!penalised) sharpen(training_, ridge, frame_.form == Form::kWhitened, widths, weights);
    if (is_gram()) allow_errors(widths, weights, models_.allowed.row_range(first, end - first));
    scale(weights, training_.unit());
    copy(weights, models_.weights.block(0, first * run_, weights.rows, weights.cols));
    return true;
  }

  // U^-T D p for probes p, where D holds the columns' lengths. False if rounding is not small
  // beside the least eigenvalue of the Gram matrix, which is at least 1 / |D U^-1|_F^2 on the scale
  // of D.
  bool draw_errors(Indices widths, View out) const {
    Matrix images = probes(out.rows, 8);
    for (Index j = 0; j < out.rows; ++j) scale(images.row_range(j, 1), training_.lengths()[j]);
    training_.solve_own(Op::T, widths.last(1), images);
    copy(images.columns(0, out.cols), out);
    const double condition = probed_norm(images);
    return kGramRounding * condition * condition < kMostEigenvalueChange;
  }

  // Element j of dG beta, and of the error in H'T, is about D_j times the factor found here.
  void size_errors(View run) const {
    double most = 0;
    for (Index m = 0; m < n_outputs_; ++m) {
      double squares = 0;
      for (Index j = 0; j < run.rows; ++j)
        squares += std::pow(training_.lengths()[j] * run(j, m), 2);
      most = std::max(most, squares);
    }
    scale(run.columns(n_outputs_, kErrorProbes),
          kGramRounding * std::sqrt(most + training_.target_squares()));
  }

  // The contract's 100 eps (kappa + kappa^2 misfit), from a lower bound on kappa: the weights lie
  // among the directions that are kept, so |R^-T beta| / |beta| is at most 1 / sigma_min.
  void allow_errors(Indices widths, ConstView weights, View allowed) const {
    Matrix images(weights.rows, std::ssize(widths));
    for (Index s = 0; s < images.cols; ++s)
      copy(weights.columns(s * run_, 1), images.columns(s, 1));
    training_.solve(Op::T, widths, images);
    for (Index s = 0; s < images.cols; ++s) {
      const double norm = norms_[widths[s]];
      const double kappa =
          norm * std::sqrt(column_squares(images, s) / column_squares(weights, s * run_));
      const double explained = sum_squares(training_.projected_targets().row_range(0, widths[s]));
      const double misfit = std::sqrt(std::max(training_.target_squares() - explained, 0.0) /
                                      sum_squares(weights.columns(s * run_, n_outputs_))) /
                            norm;
      const double bound = 100 * kEpsilon * kappa * (1 + kappa * misfit);  // NaN for zero weights
      allowed(s, 0) = std::min(std::fmax(bound, kContractFloor), kMostGramError) / kErrorMargin;
    }
  }

  void find_intercepts() {
    const Index n_neurons = models_.weights.rows;
    const ConstView mean = training_.mean();
    multiply(team_, -1, mean.row_range(0, n_neurons), Op::T, models_.weights, Op::N, 0,
             models_.intercepts);
    for (Index column = 0; column < models_.intercepts.cols; column += run_) {
      for (Index m = 0; m < n_outputs_; ++m) {
        models_.intercepts(0, column + m) += mean(n_neurons + m, 0);
      }
    }
  }

  Team& team_;
  const Frame& frame_;
  const ModelRequest& request_;
  Training training_;
  Index n_outputs_, run_;
  Models models_;
  std::vector<double> norms_;
};

// out = weights' h + intercepts, skipping the zeros past each width by slabs of neurons.
void apply(const ModelView& model, Indices widths, ConstView h, View out) {
  for (Index i = 0; i < out.cols; ++i) std::copy_n(model.intercepts.data, out.rows, out.column(i));
  const Index run = out.rows / std::ssize(widths);
  for (Index first = 0; first < h.rows; first += kSlab) {
    const Index count = std::min(kSlab, h.rows - first);
    const Index skipped = run * (std::ranges::upper_bound(widths, first) - widths.begin());
    blas::gemm(1, model.weights.block(first, skipped, count, out.rows - skipped), Op::T,
               h.row_range(first, count), Op::N, 1, out.row_range(skipped, out.rows - skipped));
  }
}

// The larger of two sizes, or NaN if either is.
double larger(double a, double b) { return a < b || std::isnan(b) ? b : a; }

}  // namespace

std::optional<Models> solve_models(Team& team, const Frame& frame,
                                   std::span<const ConstPacked> parts,
                                   const ModelRequest& request) {
  return Solver(team, frame, parts, request).run();
}

Outputs model_outputs(Team& team, const MappedRows& mapped, Indices rows, Indices widths,
                      std::span<const ModelView> models) {
  const Index n_rows = std::ssize(rows), n_widths = std::ssize(widths);
  const Index n_columns = models.empty() ? 0 : models[0].weights.cols;
  const Index run = n_columns / n_widths, n_outputs = run - kErrorProbes;
  const auto fits = [&](const ModelView& model) {
    return model.weights.rows == mapped.n_neurons() && model.weights.cols == run * n_widths &&
           model.intercepts.rows * model.intercepts.cols == n_columns;
  };
  if (n_outputs < 1 || widths.back() != mapped.n_neurons() || !std::ranges::all_of(models, fits)) {
    throw std::invalid_argument("the models and the feature map differ in their neurons");
  }
  constexpr Index kRows = 2 * kBlockRows;
  const Index n_fits = n_widths * std::ssize(models);
  Outputs outputs{Matrix(n_outputs, n_rows * n_fits), Matrix::zeros(2, n_fits)};
  std::vector<Matrix> sizes(ceil_div(n_rows, kRows));
  team.parallel_for(std::ssize(sizes), [&](Index task) {
    const Index first = task * kRows, count = std::min(kRows, n_rows - first);
    Matrix h(mapped.n_neurons(), count), all(n_columns, count);
    for (Index i = 0; i < count; i += kBlockRows) {
      const Index n = std::min(kBlockRows, count - i);
      mapped.fill(rows.subspan(first + i, n), h.columns(i, n));
    }
    sizes[task] = Matrix(2, n_fits);
    for (Index fit = 0; fit < n_fits; ++fit) {
      const Index s = fit % n_widths;
      if (s == 0) apply(models[fit / n_widths], widths, h, all);
      const ConstView values = all.row_range(s * run, n_outputs);
      copy(values, outputs.values.columns(fit * n_rows + first, count));
      sizes[task](0, fit) = max_abs(values);
      sizes[task](1, fit) = max_abs(all.row_range(s * run + n_outputs, kErrorProbes));
    }
  });
  for (const Matrix& part : sizes) {
    for (Index fit = 0; fit < n_fits; ++fit) {
      for (Index i : {0, 1}) outputs.sizes(i, fit) = larger(outputs.sizes(i, fit), part(i, fit));
    }
  }
  return outputs;
}

}  // namespace fastelm::solver::streamed
