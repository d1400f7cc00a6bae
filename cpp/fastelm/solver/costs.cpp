#include "fastelm/solver/costs.hpp"

#include "fastelm/solver/tuning.hpp"

namespace fastelm::solver {
namespace {

using namespace tuning;

// The sums; for each fold and penalty a factor and its nested solves; and the outputs.
double streamed_flops(const Shape& shape, const Request& request, Index n_penalties, Index depth) {
  const double n = shape.n_rows, l = shape.n_neurons, k = depth;
  const double columns = double(request.widths.size()) * double(shape.n_outputs);
  const double whitening = (n + l) * k * (2 * l - k) + kHouseholderSlowdown * 2.5 * k * k * l;
  const double each_fold = l * l * (l + columns) / 3;
  return n * l * l + whitening + n_penalties * (shape.n_folds() * each_fold + n * l * columns);
}

// A basis for each penalty, and for each fold a factor as large as its rows, which the neurons
// join.
double leave_out_flops(const Shape& shape, const Request& request, Index n_penalties,
                       bool needs_householder) {
  const double l = shape.n_neurons;
  const double columns = double(request.widths.size()) * double(shape.n_outputs);
  const bool shortens = std::ranges::max(shape.fold_sizes) > kTallRatio * l + kTallMargin;
  const double shortening = shortens ? kHouseholderSlowdown * 2 * shape.n_rows * l * l : 0;
  double n = shape.n_rows, folds = 0;
  for (double size : shape.fold_sizes) {
    const double rows = shortens ? std::min(size, l) : size;
    n -= size - rows;
    folds += rows * rows * (l + kUpdateSlowdown * 2 * l + columns);
  }
  const double bases = needs_householder ? n_penalties * kHouseholderSlowdown * 4 * n * l * l
                                         : n * l * l + n_penalties * (n + l / 3) * l * l;
  return shortening + bases + n_penalties * folds;
}

bool is_tall(const Shape& shape) {
  const Index n = shape.n_rows, l = shape.n_neurons;
  return n / kTallRowsPerNeuron >= l &&
         (n >= kTallRows || (n >= kNarrowRows && n / kNarrowRowsPerNeuron >= l));
}

}  // namespace

bool must_stream(const Shape& shape) {
  const Index rows_per_fold = shape.n_rows / shape.n_folds();
  return is_tall(shape) && 2 * rows_per_fold >= shape.n_neurons && rows_per_fold >= kLeastFoldRows;
}

bool has_small_folds(const Shape& shape, const Request& request) {
  double factors = 0;
  for (double size : shape.fold_sizes) factors += request.widths.size() * size * size * size / 3;
  return is_tall(shape) && !must_stream(shape) &&
         factors < leave_out_flops(shape, request, 1, false);
}

bool streaming_pays(const Shape& shape, const Request& request, Index n_penalties, Index depth) {
  const double n = shape.n_rows, l = shape.n_neurons;
  return n * l * l >= kLeastStreamedFlops && l < kCholeskyWidth * shape.least_training_rows() &&
         shape.n_folds() * l <= kMostSumsPerH * n &&
         (depth == shape.n_neurons ? kSecondTryGain : 1) *
                 streamed_flops(shape, request, n_penalties, depth) <
             leave_out_flops(shape, request, n_penalties, depth > 0);
}

// Without a penalty, the sums of a wide H are singular.
bool row_triangles_pay(const Shape& shape, const Request& request, Index penalty) {
  const double n = shape.least_training_rows(), l = shape.n_neurons;
  if (l < kCholeskyWidth * n) return false;
  if (request.alphas[penalty] == 0 && request.rate(penalty) == 0) return true;
  const double riders = request.scored == Scored::kHeldOut ? shape.n_rows - n : 0;
  const double by_rows = kAbsorbingSlowdown * shape.n_folds() * 2 * n * (n + 2 * riders) * l;
  const Index n_penalties = std::ssize(request.alphas);
  return n_penalties * by_rows < streamed_flops(shape, request, n_penalties, 0);
}

}  // namespace fastelm::solver
