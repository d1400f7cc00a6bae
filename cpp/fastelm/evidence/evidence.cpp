#include "fastelm/evidence/evidence.hpp"

#include <cmath>

#include "fastelm/evidence/single_precision.hpp"
#include "fastelm/linalg/dense.hpp"

namespace fastelm {
namespace {

constexpr Index kTaskEntries = 1024;  // of each member, that one thread sums over the sample

}  // namespace

Matrix trained_columns(Team& team, const Evidence& evidence, Index width) {
  const Sample& sample = evidence.sample;
  const Index n_outputs = evidence.n_outputs();
  Matrix columns(width + n_outputs, sample.size());
  team.for_blocks(sample.size(), kBlockRows, [&](Index first, Index count) {
    copy(sample.columns.block(0, first, width, count), columns.block(0, first, width, count));
    copy(sample.columns.block(evidence.n_neurons, first, n_outputs, count),
         columns.block(width, first, n_outputs, count));
    for (Index i = first; i < first + count && evidence.mask_rate > 0; ++i) {
      apply_mask(evidence.mask_rate, sample.keys[i], columns.column(i), width);
    }
  });
  return columns;
}

std::vector<double> neuron_squares(const Evidence& evidence, Index width) {
  std::vector<double> squares(width);
  if (!evidence.has_moments(width)) {
    const Sample& sample = evidence.sample;
    std::vector<double> h(width);
    for (Index i = 0; i < sample.size(); ++i) {
      std::copy_n(sample.columns.column(i), width, h.data());
      if (evidence.mask_rate > 0) apply_mask(evidence.mask_rate, sample.keys[i], h.data(), width);
      for (Index j = 0; j < width; ++j) squares[j] += sample.weights[i] * h[j] * h[j];
    }
    return squares;
  }
  const Summary& summary = evidence.summary;
  for (Index j = 0; j < width; ++j) {
    const double centred = summary.form == Form::kScatter
                               ? summary.moments(j, j)
                               : sum_squares(summary.moments.block(0, j, j + 1, 1));
    squares[j] = std::max(centred, 0.0) + summary.weight * summary.mean(j, 0) * summary.mean(j, 0);
  }
  return squares;
}

bool suits_dual(const Evidence& evidence, Index width, bool fit_intercept) {
  // Under sampled dropout a row is trained on with its mask and predicted without it. The dual
  // leave-one-out formula needs the two to be the same.
  return evidence.sample.complete && evidence.mask_rate == 0 &&
         evidence.sample.size() <= width + fit_intercept;
}

Summary summarise_sample(Team& team, const Evidence& evidence, Index width, Form form) {
  const Sample& sample = evidence.sample;
  const bool as_it_is = evidence.mask_rate == 0 && width == evidence.n_neurons;
  const Matrix trained = as_it_is ? Matrix() : trained_columns(team, evidence, width);
  const ConstView columns = as_it_is ? sample.columns : trained;
  if (form != Form::kNone) return summarise(team, columns, sample.weights, width, form);
  Summary summary{form, 0, Matrix(columns.rows, 1), {}};
  team.for_blocks(columns.rows, kTaskEntries, [&](Index first, Index count) {
    const Summary part = summarise(team, columns.row_range(first, count), sample.weights, 0, form);
    copy(part.mean, summary.mean.row_range(first, count));
    if (first == 0) summary.weight = part.weight;
  });
  return summary;
}

std::vector<double> scoring_weights(const Evidence& evidence) {
  const Sample& sample = evidence.sample;
  std::vector<double> weights = sample.weights;
  const Index n_classes = evidence.n_outputs(), quota = class_quota(sample.size(), n_classes);
  if (sample.complete || quota == 0) return weights;
  const std::vector<Index> classes = member_classes(sample, n_classes);
  std::vector<Index> counts(n_classes);
  std::vector<double> sampled(n_classes);
  for (Index i = 0; i < std::ssize(classes); ++i) {
    ++counts[classes[i]];
    sampled[classes[i]] += weights[i];
  }
  const auto is_rare = [&](Index count) { return count > 0 && count <= quota; };
  if (std::none_of(counts.begin(), counts.end(), is_rare)) return weights;
  const Summary& summary = evidence.summary;
  for (Index i = 0; i < sample.size(); ++i) {
    const double share = std::max(summary.mean(evidence.n_neurons + classes[i], 0), kEpsilon);
    weights[i] = weights[i] / sampled[classes[i]] * share * summary.weight;
  }
  return weights;
}

Evidence gather(Team& team, const Examples& examples, Index capacity, std::vector<Index>* origins,
                std::optional<double> least_penalty) {
  if (examples.rows().empty()) throw std::invalid_argument("every row has a weight of zero");
  const Index width = examples.n_neurons();
  std::vector<Index> sampled;
  Evidence evidence{width,
                    std::ssize(examples.rows()),
                    examples.mask_rate(),
                    draw_sample(team, examples, capacity, &sampled),
                    {}};
  if (const Index* representatives = examples.representatives()) {
    for (Index row : sampled) evidence.groups.push_back(representatives[row]);
  }
  if (const double* held = examples.held_weights()) {
    for (Index row : sampled) evidence.held_weights.push_back(held[row]);
  }
  if (origins) *origins = std::move(sampled);
  if (evidence.sample.complete) return evidence;

  const Matrix near_mean = summarise_sample(team, evidence, width, Form::kNone).mean;
  std::optional<Summary> fast;
  if (least_penalty && examples.mapped().x().floats)
    fast = float32_scatter(team, examples, near_mean, *least_penalty);
  evidence.summary =
      fast ? std::move(*fast) : stream_scatter(team, examples, examples.rows(), near_mean);
  return evidence;
}

Evidence gather_triangle(Team& team, const Examples& examples) {
  Evidence evidence{examples.n_neurons(),
                    std::ssize(examples.rows()),
                    examples.mask_rate(),
                    {{}, {}, Matrix(examples.length(), 0), false},
                    empty_triangle(examples.n_neurons(), examples.n_outputs())};
  absorb(team, evidence.summary, examples);
  return evidence;
}

Summary summary_in(Team& team, const Evidence& evidence, Form form) {
  if (evidence.summary.form == form && evidence.has_moments(evidence.n_neurons)) {
    return copy_summary(team, evidence.summary);
  }
  if (evidence.sample.complete) return summarise_sample(team, evidence, evidence.n_neurons, form);
  Summary summary = copy_summary(team, evidence.summary);
  factor_scatter(team, summary);
  return summary;
}

void require_same_shape(const Evidence& evidence, Index n_neurons, Index n_outputs) {
  if (evidence.n_neurons == n_neurons && evidence.n_outputs() == n_outputs) return;
  throw std::invalid_argument("two sets of rows differ in their neurons or outputs");
}

void require_finite_squares(const Evidence& evidence) {
  const Summary& summary = evidence.summary;
  const Index width = evidence.n_neurons;  // the targets are never squared
  double squares = summary.weight * sum_squares(summary.mean.row_range(0, width));
  for (Index j = 0; j < summary.moments.cols; ++j) {
    const ConstView upper = summary.moments.block(0, j, std::min(j + 1, summary.moments.rows), 1);
    squares += summary.form == Form::kTriangle && j < width ? sum_squares(upper) : max_abs(upper);
  }
  require_finite_squares(squares);
}

Evidence copy_evidence(Team& team, const Evidence& evidence) {
  const Sample& sample = evidence.sample;
  return {evidence.n_neurons,
          evidence.n_rows,
          evidence.mask_rate,
          {sample.keys, sample.weights, copy_of(team, sample.columns), sample.complete},
          copy_summary(team, evidence.summary),
          evidence.groups,
          evidence.held_weights};
}

Evidence merge(Team& team, const Evidence& a, const Evidence& b, Index capacity) {
  require_same_shape(a, b.n_neurons, b.n_outputs());
  const bool triangular = a.summary.form == Form::kTriangle || b.summary.form == Form::kTriangle;
  const Form form = triangular ? Form::kTriangle : Form::kScatter;
  for (const Sample* part : {&a.sample, &b.sample}) {
    // An incomplete sample has dropped its rows of larger keys. A merged sample that was longer
    // could need them.
    if (!part->complete) capacity = std::min(capacity, part->size());
  }
  Evidence both{a.n_neurons, a.n_rows + b.n_rows, a.mask_rate,
                merge(a.sample, b.sample, a.n_outputs(), capacity), summary_in(team, a, form)};
  absorb(team, both.summary, summary_in(team, b, form));
  require_finite_squares(both);
  return both;
}

Evidence discounted(Team& team, const Evidence& evidence, double factor, double negligible) {
  if (!(factor >= 0 && factor <= 1)) throw std::invalid_argument("a discount is from 0 to 1");
  const Sample& old = evidence.sample;
  const Form form = evidence.summary.form == Form::kScatter ? Form::kScatter : Form::kTriangle;
  Evidence result{evidence.n_neurons,
                  evidence.n_rows,
                  evidence.mask_rate,
                  {},
                  summary_in(team, evidence, form)};
  result.summary.weight *= factor;
  scale(result.summary.moments, form == Form::kTriangle ? std::sqrt(factor) : factor);

  Sample& sample = result.sample;
  std::vector<Index> kept;
  for (Index i = 0; i < old.size(); ++i) {
    if (!(factor * old.weights[i] > std::max(negligible, 0.0))) continue;
    kept.push_back(i);
    sample.keys.push_back(old.keys[i]);
    sample.weights.push_back(factor * old.weights[i]);
  }
  sample.complete = old.complete && sample.size() == old.size();
  sample.columns = Matrix(old.columns.rows, sample.size());
  for (Index i = 0; i < sample.size(); ++i) {
    copy(old.columns.columns(kept[i], 1), sample.columns.columns(i, 1));
  }
  return result;
}

void require_finite_squares(double sum) {
  if (sum < std::numeric_limits<double>::max()) return;
  throw HiddenOverflow(
      "the weighted squares of the hidden outputs or targets overflow; scale the features, targets "
      "or weights, or for an ELM lower weight_scale or choose another activation");
}

}  // namespace fastelm
