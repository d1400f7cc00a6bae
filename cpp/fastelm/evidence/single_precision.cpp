#include "fastelm/evidence/single_precision.hpp"

namespace fastelm {
namespace {

// Below this many multiply-adds, float32 saves nothing that anyone would notice.
constexpr double kLeastFloat32Work = 1e9;
// Float32 is safe if every penalised eigenvalue is this many times its error. The weakest direction
// of B then keeps three digits, and the outputs about five.
constexpr double kFloat32Margin = 1e3;
// A pilot adds little to the pass: it takes at most one row in the first of these to see the
// spectrum, and otherwise one in the second.
constexpr Index kLeastPilotStep = 10, kBlindPilotStep = 30;
// With this many rows per neuron, a pilot's least eigenvalue is about a fifth of the true one (the
// Marchenko-Pastur law), for which it gets this allowance.
constexpr Index kPilotRowsPerNeuron = 3;
constexpr double kPilotAllowance = 4;
// Float32 products overflow at 3e38 and underflow at 1e-38. Sums under the first of these, and over
// the second for each row, have lost nothing to either.
constexpr double kLargestSum = 1e30, kSmallestProduct = 1e-20;
// H is rounded before it is centred, so its variation must be this share of its mean's squares.
constexpr double kLeastVariation = 1e-3;

// A pilot of a few rows foretells the verdict, so that a pass is rarely wasted. Where the rows are
// too few to spare a pilot that shows the spectrum, the penalty has to be enough on its own.
bool pilot_passes(Team& team, const Examples& examples, ConstView near_mean, double penalty,
                  double share) {
  const Index width = examples.n_neurons(), n_rows = std::ssize(examples.rows());
  const Index spectrum_step = n_rows / (kPilotRowsPerNeuron * width);
  const bool sees_spectrum = spectrum_step >= kLeastPilotStep;
  const Index step = sees_spectrum ? spectrum_step : kBlindPilotStep;
  std::vector<Index> few;
  for (Index i = 0; i < n_rows; i += step) few.push_back(examples.rows()[i]);
  const Summary pilot = stream_scatter(team, examples, few, near_mean, Precision::kFloat32);
  const double allowance = sees_spectrum ? kPilotAllowance : 1;
  return resolves(team, pilot.moments.leading(width), penalty / double(step) / allowance,
                  share / allowance);
}

bool kept_its_digits(const Summary& summary, Index n_rows) {
  const Index width = summary.moments.rows;
  const ConstView scatter = summary.moments.leading(width);
  const auto in_range = [&](ConstView sums) {
    const double largest = max_abs(sums);
    return largest < kLargestSum && largest > kSmallestProduct * double(n_rows);
  };
  for (Index target = width; target < summary.moments.cols; ++target) {
    if (!in_range(summary.moments.columns(target, 1))) return false;
  }
  const double mean_squares = summary.weight * sum_squares(summary.mean.row_range(0, width));
  double variation = 0;
  for (Index j = 0; j < width; ++j) variation += scatter(j, j);
  return variation >= kLeastVariation * mean_squares && in_range(scatter);
}

}  // namespace

std::optional<Summary> float32_scatter(Team& team, const Examples& examples, ConstView near_mean,
                                       double penalty) try {
  const Index width = examples.n_neurons(), n_rows = std::ssize(examples.rows());
  if (double(n_rows) * double(width * width) < kLeastFloat32Work) return {};
  const double share = kFloat32Margin * float32_gram_error(n_rows, width);
  if (!pilot_passes(team, examples, near_mean, penalty, share)) return {};
  Summary summary = stream_scatter(team, examples, examples.rows(), near_mean, Precision::kFloat32);
  if (!kept_its_digits(summary, n_rows)) return {};
  if (!resolves(team, summary.moments.leading(width), penalty, share)) return {};
  return summary;
} catch (const HiddenOverflow&) {
  return {};
}

}  // namespace fastelm
