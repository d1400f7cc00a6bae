#include "fastelm/readout/evidence.hpp"

namespace fastelm::readout {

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
  // A masked row is held out without its mask, which the dual formula cannot do.
  return evidence.sample.complete && evidence.mask_rate == 0 &&
         evidence.sample.size() <= width + fit_intercept;
}

Summary summarise_sample(Team& team, const Evidence& evidence, Index width, Form form) {
  return summarise(team, trained_columns(team, evidence, width), evidence.sample.weights, width,
                   form);
}

Evidence gather(Team& team, const Examples& examples, Index capacity, std::vector<Index>* origins) {
  if (examples.rows().empty()) throw std::invalid_argument("every row has a weight of zero");
  const Index width = examples.n_neurons();
  Evidence evidence{width,
                    std::ssize(examples.rows()),
                    examples.mask_rate(),
                    draw_sample(team, examples, capacity, origins),
                    {}};
  if (!evidence.sample.complete) {
    const Summary of_sample = summarise_sample(team, evidence, width, Form::kNone);
    evidence.summary = stream_scatter(team, examples, of_sample.mean);
  }
  return evidence;
}

void add_batch(Team& team, Evidence& evidence, const Examples& batch) {
  if (evidence.n_rows == 0) {
    evidence.n_neurons = batch.n_neurons();
    evidence.mask_rate = batch.mask_rate();
    evidence.summary = empty_triangle(batch.n_neurons(), batch.n_outputs());
  } else if (evidence.n_neurons != batch.n_neurons() || evidence.n_outputs() != batch.n_outputs()) {
    throw std::invalid_argument("the batch and the model differ in their neurons or outputs");
  } else if (evidence.summary.form != Form::kTriangle && evidence.sample.complete) {
    evidence.summary = summarise_sample(team, evidence, evidence.n_neurons, Form::kTriangle);
  } else if (evidence.summary.form == Form::kScatter) {
    factor_scatter(team, evidence.summary);
  }
  absorb(team, evidence.summary, batch);
  evidence.sample = merge(evidence.sample, draw_sample(team, batch, kKeptRows), kKeptRows);
  evidence.n_rows += std::ssize(batch.rows());
  require_finite_squares(sum_squares(evidence.summary.moments) +
                         evidence.summary.weight * sum_squares(evidence.summary.mean));
}

void require_finite_squares(double sum) {
  if (sum < std::numeric_limits<double>::max()) return;
  throw HiddenOverflow(
      "the weighted squares of the hidden outputs or targets overflow; scale the features, targets "
      "or weights, lower weight_scale or choose another activation");
}

}  // namespace fastelm::readout
