#include "fastelm/solver/streamed/scaled_sums.hpp"

#include "fastelm/evidence/evidence.hpp"
#include "fastelm/solver/dropout.hpp"
#include "fastelm/solver/tolerances.hpp"

namespace fastelm::solver {
namespace {

// Empty if one is lost. A Gram matrix is summed about the origin, so the square of a neuron that
// stays far nearer to zero than to the origin is a difference of large numbers.
std::vector<double> squares_of(const Summary& summary, ConstView origin, Index n_neurons) {
  std::vector<double> squares;
  for (Index j = 0; j < n_neurons; ++j) {
    const double drift = summary.mean(j, 0);
    if (summary.form == Form::kTriangle) {
      const double spread = sum_squares(summary.moments.block(0, j, j + 1, 1));
      require_finite_squares(squares.emplace_back(spread + summary.weight * drift * drift));
      continue;
    }
    const double spread = summary.moments(j, j), mean = origin(j, 0) + drift;
    const double square = squares.emplace_back(spread + summary.weight * mean * mean);
    const double summed = spread + summary.weight * drift * drift;
    if (!(std::isfinite(square) && square >= tolerance::kLeastSquareShare * summed)) return {};
  }
  return squares;
}

void scale_rows(View a, std::span<const double> factors) {
  const Index count = std::min(a.rows, std::ssize(factors));
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < count; ++i) a(i, j) *= factors[i];
  }
}

Summary scaled_summary(Team& team, const Summary& summary, std::span<const double> scales) {
  Summary scaled{summary.form, summary.weight, copy_of(summary.mean),
                 upper_storage(summary.moments.rows, summary.moments.cols)};
  scale_rows(scaled.mean, scales);
  for_upper_columns(team, scaled.moments, [&](Index j, View column) {
    copy(summary.moments.block(0, j, column.rows, 1), column);
    if (j < std::ssize(scales)) scale(column, scales[j]);
    if (summary.form == Form::kScatter) scale_rows(column, scales);
  });
  return scaled;
}

}  // namespace

std::optional<CheckedModels> solve_scaled_sums(Team& team, const Frame& frame,
                                               const Summary& training, View storage,
                                               ModelRequest request, double rate) {
  const Index n_neurons = request.widths.back();
  const std::vector<double> squares = squares_of(training, frame.pass.origin, n_neurons);
  if (squares.empty()) return {};
  const Dropout dropout(request.alpha, rate);
  const std::vector<double> scales = dropout.scales(squares);
  request.alpha = dropout.ridge;

  Summary scaled = scaled_summary(team, training, scales);
  SummaryPass pass{frame.pass.kind, {}, frame.pass.centred, copy_of(frame.pass.origin)};
  scale_rows(pass.origin, scales);
  if (scaled.form == Form::kScatter) storage = scaled.moments.row_range(0, n_neurons);
  std::optional<CheckedModels> models = solve_models(team, {pass, {}}, scaled, storage, request);
  if (models) {
    scale_rows(models->fitted.weights, scales);
    scale_rows(models->errors.weights, scales);
  }
  return models;
}

}  // namespace fastelm::solver
