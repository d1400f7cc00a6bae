#include "fastelm/models/elm/batches.hpp"

#include <numeric>

#include "fastelm/linalg/untouched.hpp"

namespace fastelm::elm {
namespace {

using solver::Recorder, solver::Verdict;

// Sums take a quarter of a triangle's time. But a factorisation that checks them is repaid only by
// a batch of this many rows, and leaving the triangular form only if it also has L of them.
constexpr Index kLeastCheckedRows = 256;
// Neurons that are collinear on this many rows for each of them will stay so.
constexpr Index kTellingRowsPerNeuron = 2;
// From this width on, sums cost far more to keep and to solve than half as many rows do.
constexpr Index kLeastWide = 2048;
// No number of held batches whose weighted squares are under this can overflow.
constexpr double kModestSquares = 1e200;
// Held rows join a scatter so many at a time, which is enough for full speed, and a triangle so
// many.
constexpr Index kScatterBlock = 768, kTriangleBlock = 2048;

// A batch, whether its rows are held or are made as they are needed.
struct NewRows {
  const Evidence& sampled;               // it needs no summary
  std::function<void(Summary&)> add_to;  // a scatter or a triangle, which may have no rows yet
};

void absorb_held(Team& team, Summary& summary, const Evidence& held) {
  const Sample& sample = held.sample;
  const Index most = summary.form == Form::kScatter ? kScatterBlock : kTriangleBlock;
  Matrix block(sample.columns.rows, std::min(most, sample.size()) + 1);
  for (Index first = 0; first < sample.size(); first += most) {
    const Index count = std::min(most, sample.size() - first);
    team.for_blocks(count, kBlockRows, [&](Index start, Index n) {
      copy(sample.columns.columns(first + start, n), block.columns(start, n));
      for (Index i = start; i < start + n && held.mask_rate > 0; ++i) {
        apply_mask(held.mask_rate, sample.keys[first + i], block.column(i), held.n_neurons);
      }
    });
    absorb_block(team, summary, block.columns(0, count + 1),
                 std::span(sample.weights).subspan(first, count), true);
  }
}

// The scatter of the earlier rows and the batch, unless it would lose accuracy under `alpha`.
std::optional<Summary> scatter_with_batch(Team& team, const Evidence* earlier, const NewRows& batch,
                                          std::optional<double> alpha) {
  const Index width = batch.sampled.n_neurons, length = width + batch.sampled.n_outputs();
  // The automatic penalties are those that a scatter resolves.
  const auto is_safe = [&](const Summary& summary) {
    return !alpha || resolves(team, summary.moments.leading(width), *alpha);
  };
  const bool summed = earlier && earlier->has_moments(width);
  const bool triangular = summed && earlier->summary.form == Form::kTriangle;
  Summary summary = triangular ? squared(team, earlier->summary)
                               : Summary{Form::kScatter, 0, Matrix::zeros(length, 1),
                                         untouched_zeros(team, width, length)};
  if (summed && !triangular) {
    absorb(team, summary, earlier->summary);
  } else if (earlier) {
    if (!summed) absorb_held(team, summary, *earlier);
    if (earlier->n_rows > kTellingRowsPerNeuron * width && !is_safe(summary)) return {};
  }
  batch.add_to(summary);
  if (!is_safe(summary)) return {};
  return summary;
}

bool is_worth_summing(const Evidence* earlier, const Evidence& batch, std::optional<double> alpha) {
  const Index width = batch.n_neurons;
  if (batch.n_rows >= std::max(width, kLeastCheckedRows)) return true;
  if (!earlier || earlier->summary.form == Form::kTriangle || alpha == 0.0) return false;
  if (!alpha || batch.n_rows >= kLeastCheckedRows) return true;
  const std::vector<double> squares = neuron_squares(*earlier, width);
  return *alpha > kResolved * std::reduce(squares.begin(), squares.end());  // it needs no check
}

bool stay_held(const Evidence& earlier, const Evidence& later) {
  const Index width = later.n_neurons;
  return width >= kLeastWide && 2 * (earlier.n_rows + later.n_rows) <= width &&
         !earlier.has_moments(width) && earlier.sample.complete && later.sample.complete;
}

Evidence add_rows(Team& team, const Evidence* earlier, const NewRows& batch,
                  std::optional<double> alpha, Recorder& recorder) {
  const Evidence& later = batch.sampled;
  const Index width = later.n_neurons, n_outputs = later.n_outputs();
  if (earlier) require_same_shape(*earlier, width, n_outputs);
  const Sample none;
  const Index n_rows = later.n_rows + (earlier ? earlier->n_rows : 0);
  const bool held = earlier && stay_held(*earlier, later);
  Evidence both{
      width,
      n_rows,
      later.mask_rate,
      merge(earlier ? earlier->sample : none, later.sample, n_outputs, held ? n_rows : kKeptRows),
      {}};
  if (held) {
    const std::vector<double> squares = neuron_squares(both, width);
    require_finite_squares(std::reduce(squares.begin(), squares.end()));
    recorder.add("sample", Verdict::kPrepared, "the sample holds every distinct row");
    return both;
  }
  const bool sums = is_worth_summing(earlier, later, alpha);
  if (auto scatter = sums ? scatter_with_batch(team, earlier, batch, alpha) : std::nullopt) {
    both.summary = std::move(*scatter);
    recorder.add("sums", Verdict::kPrepared, "they lose nothing under the penalty");
  } else {
    if (sums) recorder.add("sums", Verdict::kRefused, "the penalty is too small for a Gram matrix");
    both.summary =
        earlier ? summary_in(team, *earlier, Form::kTriangle) : empty_triangle(width, n_outputs);
    batch.add_to(both.summary);
    recorder.add("triangle", Verdict::kPrepared, "it is accurate under any penalty");
  }
  require_finite_squares(both);
  return both;
}

Evidence add_held_rows(Team& team, const Evidence* earlier, const Evidence& held,
                       std::optional<double> alpha, Recorder& recorder) {
  const auto add_to = [&](Summary& summary) { absorb_held(team, summary, held); };
  return add_rows(team, earlier, {held, add_to}, alpha, recorder);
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

// Of moments that are `upper`, what lies below the diagonal is not read.
Matrix with_zeros(Team& team, ConstView a, Indices row_places, Indices column_places, bool upper) {
  const Index rows = a.rows + std::ssize(row_places), cols = a.cols + std::ssize(column_places);
  Matrix result = upper ? untouched_zeros(team, rows, cols) : Matrix(rows, cols);
  const auto before = [](Indices places, Index j) {
    return std::ranges::upper_bound(places, j) - places.begin();
  };
  team.for_blocks(a.cols, kBlockRows, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      const Index length = upper ? std::min(j + 1, a.rows) : a.rows;
      const Indices among = upper ? row_places.first(before(row_places, j)) : row_places;
      spread_out(a.column(j), among,
                 {result.column(j + before(column_places, j)), std::size_t(length) + among.size()});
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
  const Evidence sampled{width, n_rows, batch.mask_rate(), draw_sample(team, batch, kKeptRows), {}};
  const auto add_to = [&](Summary& summary) {
    if (summary.form == Form::kTriangle) return absorb(team, summary, batch);
    const Sample& sample = sampled.sample;
    const Summary of_sample = summarise(team, sample.columns, sample.weights, width, Form::kNone);
    absorb(team, summary, stream_scatter(team, batch, batch.rows(), of_sample.mean));
  };
  return add_rows(team, earlier, {sampled, add_to}, alpha, recorder);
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

Evidence add_held(Team& team, const Evidence& earlier, const Evidence& held,
                  std::optional<double> alpha, Trace* trace) {
  Recorder recorder(trace, held.n_neurons);
  return add_held_rows(team, &earlier, held, alpha, recorder);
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
                 {keys, weights, with_zeros(team, columns, in_rows, {}, false), complete},
                 {}};
  if (const Summary& old = evidence.summary; evidence.has_moments(width)) {
    wider.summary = {old.form, old.weight, with_zeros(team, old.mean, in_rows, {}, false),
                     with_zeros(team, old.moments, of_neurons ? places : Indices(), in_rows, true)};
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
