#include "fastelm/models/elm/fit.hpp"

namespace fastelm::elm {

using solver::Recorder, solver::Verdict;

Source source_of(Team& team, const Examples& examples, std::vector<Index>* origins,
                 std::optional<double> least_penalty) {
  return {std::ssize(examples.rows()), examples.n_neurons(),
          [&team, &examples, origins, least_penalty](Index capacity) {
            return gather(team, examples, capacity, origins, least_penalty);
          },
          [&team, &examples] { return gather_triangle(team, examples).summary; }};
}

Evidence first_pass(const Source& source, bool compares_errors, Trace* trace) {
  Recorder recorder(trace, source.n_neurons);
  Index capacity = compares_errors ? kJudgedRows : kKeptRows;
  // The dual route takes all the rows.
  if (source.n_rows <= source.n_neurons + 1) capacity = std::max(capacity, source.n_rows);
  Evidence evidence = source.evidence(capacity);
  if (evidence.sample.complete) {
    recorder.add("sample", Verdict::kPrepared, "the sample holds every distinct row");
  } else {
    recorder.add("sums", Verdict::kPrepared, "the rows are more than the sample holds");
  }
  return evidence;
}

std::vector<Readout> solve_readouts(Team& team, const Source& source, Evidence& evidence,
                                    Index width, std::span<const Penalty> penalties,
                                    const Task& task, Trace* trace) {
  if (auto readouts = solve_readouts(team, evidence, width, penalties, task, trace)) {
    return std::move(*readouts);
  }
  Recorder recorder(trace, source.n_neurons);
  evidence.summary = {};  // frees the sums
  evidence.summary = source.triangle();
  recorder.add("triangle", Verdict::kPrepared, "a second pass factors H");
  return solve_readouts(team, evidence, width, penalties, task, trace).value();
}

Fit fit(Team& team, const Source& source, const Penalty& penalty, const Task& task) {
  const Index width = source.n_neurons;
  Trace trace;
  Evidence evidence = first_pass(source, is_automatic(penalty), &trace);
  const bool too_many_to_keep = evidence.sample.size() > std::max(kKeptRows, width + 1);
  if (too_many_to_keep && !evidence.has_moments(width)) {
    evidence.summary = summarise_sample(team, evidence, width, Form::kScatter);
  }
  auto readouts = solve_readouts(team, source, evidence, width, {&penalty, 1}, task, &trace);
  evidence.groups.clear();
  evidence.held_weights.clear();
  if (evidence.has_moments(width) && evidence.sample.size() > kKeptRows) {
    evidence.sample = merge(evidence.sample, {}, evidence.n_outputs(), kKeptRows);
  }
  return {std::move(readouts[0]), std::move(evidence), std::move(trace)};
}

Fit fit(Team& team, const Examples& examples, const Penalty& penalty, const Task& task) {
  // A fit without a penalty is the pseudo-inverse, which is always computed in float64.
  std::optional<double> least_penalty;
  if (const auto least = least_alpha(penalty); least != 0.0) least_penalty = least.value_or(0);
  return fit(team, source_of(team, examples, nullptr, least_penalty), penalty, task);
}

FitShape FitShape::under(std::span<const Penalty> penalties, double mask_rate) const {
  // No scaling of the neurons makes such penalties equal, as the dual route needs them.
  const auto is_uneven = [](const Penalty& p) { return is_automatic(p) && p.expected_dropout > 0; };
  const bool dual = allows_dual && mask_rate == 0 && std::ranges::none_of(penalties, is_uneven);
  return {n_rows, n_features, n_neurons, n_outputs, dual};
}

FitShape FitShape::in_parts() const {
  return {std::max({n_rows, n_neurons + 2, kKeptRows}), n_features, n_neurons, n_outputs, false};
}

double fit_bytes(const FitShape& shape) {
  // Copies of the sample that a route holds, square matrices of an SVD, and copies of a penalty's
  // weights and held-out outputs while they are compared.
  constexpr double kSamples = 5, kSquares = 7, kSolutions = 4;
  const auto [n_rows, n_features, width, n_outputs, allows_dual] = shape;
  const bool wide = n_rows <= width + 1;
  const double sample = double(wide ? n_rows : std::min(n_rows, kJudgedRows));
  const double order = double(wide && allows_dual ? n_rows : width);
  const double length = double(width + n_outputs);
  const double compared = double(std::min(solver::kAutomaticPenalties * n_outputs,
                                          std::max(solver::kOutputsAtOnce, n_outputs)));
  const double layer = double(n_features) * length;
  const double sums = sample < double(n_rows) ? 2 * length * length + kGramWorkspace : 0;
  const double solving = kSamples * sample * length + kSquares * order * order +
                         kSolutions * compared * (double(width) + sample);
  return sizeof(double) * (layer + sums + solving);
}

}  // namespace fastelm::elm
