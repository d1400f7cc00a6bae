#include "fastelm/models/elm/batches.hpp"

#include <numeric>

namespace fastelm::elm {
namespace {

using solver::Recorder, solver::Verdict;

// Sums take a quarter of a triangle's time. But a factorisation that checks them is repaid only by
// a batch of this many rows, and leaving the triangular form only if it also has L of them.
constexpr Index kLeastCheckedRows = 256;
// Neurons that are collinear on this many rows for each of them will stay so.
constexpr Index kTellingRowsPerNeuron = 2;
// No number of held batches whose weighted squares are under this can overflow.
constexpr double kModestSquares = 1e200;

// A batch, whether its rows are held or are made as they are needed.
struct NewRows {
  Index n_rows;
  double mask_rate;
  const Sample& sample;
  const RowSource& source;
  Indices rows;
  std::function<Summary()> scatter;
};

// The scatter of the earlier rows and the batch, unless it would lose accuracy under `alpha`.
std::optional<Summary> scatter_with_batch(Team& team, const Evidence* earlier, const NewRows& batch,
                                          std::optional<double> alpha) {
  const Index width = batch.source.n_neurons();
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
  Summary summary = batch.scatter();
  if (earlier) absorb(team, summary, converted ? *converted : earlier->summary);
  if (!is_safe(summary)) return {};
  return summary;
}

bool is_worth_summing(const Evidence* earlier, const NewRows& batch, std::optional<double> alpha) {
  const Index width = batch.source.n_neurons();
  if (batch.n_rows >= std::max(width, kLeastCheckedRows)) return true;
  if (!earlier || earlier->summary.form == Form::kTriangle || alpha == 0.0) return false;
  if (!alpha || batch.n_rows >= kLeastCheckedRows) return true;
  const std::vector<double> squares = neuron_squares(*earlier, width);
  return *alpha > kResolved * std::reduce(squares.begin(), squares.end());  // it needs no check
}

Evidence add_rows(Team& team, const Evidence* earlier, const NewRows& batch,
                  std::optional<double> alpha, Recorder& recorder) {
  const Index width = batch.source.n_neurons(), n_outputs = batch.source.n_outputs();
  if (earlier) require_same_shape(*earlier, width, n_outputs);
  const Sample none;
  Evidence both{width,
                batch.n_rows + (earlier ? earlier->n_rows : 0),
                batch.mask_rate,
                merge(earlier ? earlier->sample : none, batch.sample, n_outputs, kKeptRows),
                {}};
  const bool sums = is_worth_summing(earlier, batch, alpha);
  if (auto scatter = sums ? scatter_with_batch(team, earlier, batch, alpha) : std::nullopt) {
    both.summary = std::move(*scatter);
    recorder.add("sums", Verdict::kPrepared, "they lose nothing under the penalty");
  } else {
    if (sums) recorder.add("sums", Verdict::kRefused, "the penalty is too small for a Gram matrix");
    both.summary =
        earlier ? summary_in(team, *earlier, Form::kTriangle) : empty_triangle(width, n_outputs);
    absorb(team, both.summary, batch.source, batch.rows, true);
    recorder.add("triangle", Verdict::kPrepared,
                 sums ? "it is accurate under any penalty" : "the batch is small");
  }
  require_finite_squares(both);
  return both;
}

Evidence add_held_rows(Team& team, const Evidence* earlier, const Evidence& held,
                       std::optional<double> alpha, Recorder& recorder) {
  const Sample& sample = held.sample;
  const Index width = held.n_neurons;
  const Matrix masked = held.mask_rate > 0 ? trained_columns(team, held, width) : Matrix();
  const ConstView columns = held.mask_rate > 0 ? masked : sample.columns;
  const Matrix targets = transposed(columns.row_range(width, held.n_outputs()));
  const GivenRows source(columns.row_range(0, width), targets, sample.weights);
  const auto sum = [&] { return summarise(team, columns, sample.weights, width, Form::kScatter); };
  return add_rows(team, earlier,
                  {held.n_rows, held.mask_rate, sample, source, all_rows(sample.size()), sum},
                  alpha, recorder);
}

// Fills `to` with the values, and a zero before each of the places among them.
void spread_out(const double* from, Indices places, std::span<double> to) {
  Index done = 0;
  auto out = to.begin();
  for (Index place : places) {
    out = std::copy(from + done, from + place, out);
    *out++ = 0;
    done = place;
  }
  std::copy_n(from + done, to.end() - out, out);
}

Matrix with_zeros(Team& team, ConstView a, Indices row_places, Indices column_places) {
  Matrix result(a.rows + std::ssize(row_places), a.cols + std::ssize(column_places));
  for (Index k = 0; k < std::ssize(column_places); ++k) {
    fill(result.columns(column_places[k] + k, 1), 0);
  }
  team.for_blocks(a.cols, kBlockRows, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      const Index shift = std::ranges::upper_bound(column_places, j) - column_places.begin();
      spread_out(a.column(j), row_places, {result.column(j + shift), std::size_t(result.rows)});
    }
  });
  return result;
}

}  // namespace

Evidence add_batch(Team& team, const Evidence* earlier, const Examples& batch,
                   std::optional<double> alpha, Trace* trace) {
  const Index width = batch.n_neurons(), n_rows = std::ssize(batch.rows());
  Recorder recorder(trace, width);
  // Much of a short batch enters the sample. Holding it saves making those rows of H twice.
  if (auto held = n_rows <= std::max(width, kKeptRows) ? hold_batch(team, batch) : std::nullopt) {
    if (earlier || n_rows > width) return add_held_rows(team, earlier, *held, alpha, recorder);
    recorder.add("sample", Verdict::kPrepared, "the sample holds every distinct row");
    return std::move(*held);
  }
  const Sample sample = draw_sample(team, batch, kKeptRows);
  const auto sum = [&] {
    const Summary of_sample = summarise(team, sample.columns, sample.weights, width, Form::kNone);
    return stream_scatter(team, batch, batch.rows(), of_sample.mean);
  };
  return add_rows(team, earlier, {n_rows, batch.mask_rate(), sample, batch, batch.rows(), sum},
                  alpha, recorder);
}

std::optional<Evidence> hold_batch(Team& team, const Examples& batch) {
  Evidence held = gather(team, batch, std::ssize(batch.rows()));
  double squares = 0;
  for (Index i = 0; i < held.sample.size(); ++i) {
    squares += (1 + held.sample.weights[i]) * (1 + column_squares(held.sample.columns, i));
  }
  if (!(squares < kModestSquares)) return {};
  return held;
}

Evidence join_held(std::span<const Evidence* const> batches) {
  if (batches.empty()) throw std::invalid_argument("there are no batches to join");
  const Evidence& first = *batches[0];
  Evidence all{first.n_neurons, 0, first.mask_rate, {}, {}};
  Sample& sample = all.sample;
  for (const Evidence* batch : batches) {
    require_same_shape(*batch, first.n_neurons, first.n_outputs());
    std::ranges::copy(batch->sample.keys, std::back_inserter(sample.keys));
    std::ranges::copy(batch->sample.weights, std::back_inserter(sample.weights));
    all.n_rows += batch->n_rows;
  }
  sample.columns = Matrix(first.sample.columns.rows, sample.size());
  Index done = 0;
  for (const Evidence* batch : batches) {
    copy(batch->sample.columns, sample.columns.columns(done, batch->sample.size()));
    done += batch->sample.size();
  }
  return all;
}

Evidence add_held(Team& team, const Evidence* earlier, const Evidence& held,
                  std::optional<double> alpha, Trace* trace) {
  Recorder recorder(trace, held.n_neurons);
  return add_held_rows(team, earlier, held, alpha, recorder);
}

Evidence with_zero_columns(Team& team, const Evidence& evidence, Indices places, bool of_neurons) {
  const Index width = evidence.n_neurons, last = of_neurons ? width : evidence.n_outputs();
  if (!std::ranges::is_sorted(places) ||
      (!places.empty() && (places.front() < 0 || places.back() > last))) {
    throw std::invalid_argument("new columns need ascending places among the old");
  }
  std::vector<Index> in_rows(places.begin(), places.end());
  for (Index& place : in_rows) place += of_neurons ? 0 : width;
  const auto& [keys, weights, columns, complete] = evidence.sample;
  Evidence wider{width + (of_neurons ? std::ssize(places) : 0),
                 evidence.n_rows,
                 evidence.mask_rate,
                 {keys, weights, with_zeros(team, columns, in_rows, {}), complete},
                 {}};
  if (const Summary& old = evidence.summary; evidence.has_moments(width)) {
    wider.summary = {old.form, old.weight, with_zeros(team, old.mean, in_rows, {}),
                     with_zeros(team, old.moments, of_neurons ? places : Indices(), in_rows)};
  }
  return wider;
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
