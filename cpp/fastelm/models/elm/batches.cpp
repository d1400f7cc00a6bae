#include "fastelm/models/elm/batches.hpp"

namespace fastelm::elm {
namespace {

using solver::Recorder, solver::Verdict;

// Sums take a quarter of a triangle's time, but checking them and changing form cost about as much
// as L rows do. So a batch is summed only if it has that many rows, and at least this many.
constexpr Index kLeastSummedRows = 256;
// Neurons that are collinear on this many rows for each of them will stay so.
constexpr Index kTellingRowsPerNeuron = 2;

// The scatter of the earlier rows and the batch, unless it would lose accuracy under `alpha`.
std::optional<Summary> scatter_with_batch(Team& team, const Evidence* earlier,
                                          const Examples& batch, const Sample& sample,
                                          std::optional<double> alpha) {
  const Index width = batch.n_neurons();
  // The automatic penalties are those that a scatter resolves.
  const auto is_safe = [&](const Summary& summary) {
    return !alpha || resolves(team, summary.moments.leading(width), *alpha);
  };
  std::optional<Summary> converted;
  if (earlier && !(earlier->summary.form == Form::kScatter && earlier->has_moments(width))) {
    const bool triangular = earlier->summary.form == Form::kTriangle;
    converted =
        triangular ? squared(team, earlier->summary) : summary_in(team, *earlier, Form::kScatter);
    if (earlier->n_rows > kTellingRowsPerNeuron * width && !is_safe(*converted)) return {};
  }
  const Summary of_sample = summarise(team, sample.columns, sample.weights, width, Form::kNone);
  Summary summary = stream_scatter(team, batch, batch.rows(), of_sample.mean);
  if (earlier) absorb(team, summary, converted ? *converted : earlier->summary);
  if (!is_safe(summary)) return {};
  return summary;
}

}  // namespace

Evidence add_batch(Team& team, const Evidence* earlier, const Examples& batch,
                   std::optional<double> alpha, Trace* trace) {
  const Index width = batch.n_neurons(), n_rows = std::ssize(batch.rows());
  Recorder recorder(trace, width);
  if (earlier) require_same_shape(*earlier, width, batch.n_outputs());
  Evidence both{width, n_rows, batch.mask_rate(), draw_sample(team, batch, kKeptRows), {}};
  const bool large = n_rows >= std::max(width, kLeastSummedRows);
  if (auto scatter =
          large ? scatter_with_batch(team, earlier, batch, both.sample, alpha) : std::nullopt) {
    both.summary = std::move(*scatter);
    recorder.add("sums", Verdict::kPrepared, "the batch is large");
  } else {
    if (large)
      recorder.add("sums", Verdict::kRefused, "the penalty is too small for a Gram matrix");
    both.summary = earlier ? summary_in(team, *earlier, Form::kTriangle)
                           : empty_triangle(width, batch.n_outputs());
    absorb(team, both.summary, batch);
    recorder.add("triangle", Verdict::kPrepared,
                 large ? "it is accurate under any penalty" : "the batch is small");
  }
  if (earlier) {
    both.sample = merge(earlier->sample, both.sample, batch.n_outputs(), kKeptRows);
    both.n_rows += earlier->n_rows;
  }
  require_finite_squares(both);
  return both;
}

Readout solve_evidence(Team& team, const Evidence& evidence, const Penalty& penalty,
                       const Task& task, Trace* trace) {
  const Index width = evidence.n_neurons;
  auto readouts = solve_readouts(team, evidence, width, {&penalty, 1}, task, trace);
  if (!readouts) {
    Recorder recorder(trace, width);
    Evidence factored = copy_evidence(team, evidence);
    factor_scatter(team, factored.summary);
    recorder.add("triangle", Verdict::kPrepared, "the rows are gone, so their sums are factored");
    readouts = solve_readouts(team, factored, width, {&penalty, 1}, task, trace);
  }
  return std::move(readouts.value()[0]);
}

}  // namespace fastelm::elm
