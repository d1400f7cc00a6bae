#include "fastelm/models/guided/members/hinges.hpp"

#include "fastelm/models/guided/members/ridges.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::hinges;

Lesson lesson_of(const Data& data, const Ridges& ridges, Index s, const HingeLayer& neurons,
                 ConstFloats projector, Index n_fitted, Random random) {
  const Split& split = data.splits[s];
  const ConstFloats points = data.points[s];
  const Index n = std::min(n_fitted - n_fitted / 2, kRowsForChoosing),
              first = random.below(n_fitted - n + 1);
  const float* weights = split.targets.weights.data() + first;
  Lesson lesson{
      .metric = {}, .first_row = first, .residuals = FloatMatrix(data.n_outputs(), n), .known = {}};
  data.team.parallel_for(2, [&](Index task) {
    if (task == 0) {
      lesson.metric = gradient_metric(data.team, neurons, ridges.weights(s),
                                      points.columns(0, std::min(n_fitted, kRowsForGradients)),
                                      projector, random);
      return;
    }
    lesson.known =
        strongest_span(data.team, neurons, ridges.weights(s), points.columns(first, n), weights);
    ridges.outputs(s, first, lesson.residuals);
    for (Index i = 0; i < n; ++i) {
      for (Index k = 0; k < data.n_outputs(); ++k) {
        float& residual = lesson.residuals(k, i);
        residual = std::sqrt(weights[i]) * (split.targets.values(k, first + i) - residual);
      }
    }
  });
  return lesson;
}

// A sharp neuron has large outputs, so its weight is penalised as if they were divided by that.
Design design_of(const HingeLayer& neurons, ConstFloats points) {
  const auto fill_rows = [layer = neurons.layer(), points](Index first, Floats h) {
    fill_softplus(layer, points.columns(first, h.cols), h);
  };
  Design design{neurons.count(), fill_rows, Matrix(neurons.count(), 1)};
  for (Index k = 0; k < design.count; ++k)
    design.penalty(k, 0) = neurons.sharpness[k] * neurons.sharpness[k];
  return design;
}

Member hinge_member(const Data& data, std::shared_ptr<const Ridges> ridges,
                    std::shared_ptr<const std::vector<HingeLayer>> layers) {
  const auto describe = [layers, columns = data.columns](Index s, Term& term) {
    const HingeLayer& neurons = (*layers)[s];
    term.warp = warp_arrays(columns[s], columns[s].squashed);
    term.neurons =
        LayerArrays{"softplus", in_float64(neurons.weights_transposed),
                    in_float64({neurons.biases.data(), neurons.count(), 1, neurons.count()})};
  };
  return member_of(ridges, describe);
}

// The number of rounds, how many of the last are kept, and their neurons, which are even in number.
struct Schedule {
  Schedule(Index n_guides, Index n_columns, Index n_splits, double whole_effort) {
    const double effort = tuning::effort_per_split(whole_effort);
    const double breadth = std::sqrt(effort), rows = double(n_guides);
    const double usual = std::clamp(rows / kGuidesPerNeuron, kLeastWidth, kUsualWidth);
    const double growth = std::clamp(std::sqrt(rows / kGuidesBeforeGrowth), 1.0, kMostGrowth);
    n_rounds = std::max<Index>(std::lround(kUsualRounds * std::sqrt(std::min(breadth, 1.0))),
                               kLeastRounds);
    width = 2 * std::lround((breadth * usual + kSpareNeurons) / 2);
    last_width = 2 * Index(growth * double(width / 2));
    const Index affordable = Index(whole_effort * kMostWeights) / (width * n_columns * n_splits);
    n_kept = std::clamp<Index>(affordable, 1, n_rounds / 2);
  }
  explicit Schedule(const Data& data)
      : Schedule(data.splits[0].n_guides, data.n_columns(), data.n_splits(), data.effort) {}
  explicit Schedule(const Shape& shape)
      : Schedule(Index(shape.n_guides), Index(shape.n_columns), Index(shape.n_splits),
                 shape.effort) {}

  Index n_early() const { return n_rounds - n_rounds / 2; }
  std::vector<Index> later_widths(bool widens) const {
    std::vector<Index> widths(n_rounds / 2, width);
    if (widens) widths.back() = last_width;
    return widths;
  }

  Index n_rounds, n_kept, width, last_width;
};

Footprint round_footprint(const Shape& shape, double width) {
  const double d = shape.n_columns;
  Footprint footprint = Ridges::footprint(shape, width);
  footprint.kept += shape.n_splits * sizeof(float) * width * d;
  footprint.passing =
      std::max(footprint.passing, shape.splits_at_once() * layer_bytes(shape, width));
  footprint.terms = shape.n_splits * (sizeof(double) * width * d + shape.term_bytes(d, width));
  return footprint;
}

}  // namespace

Hinges::Hinges(const Data& data, Random random)
    : data_(data),
      random_(random),
      lessons_(data.n_splits()),
      projectors_(data.n_splits()),
      metrics_(data.n_splits()) {}

Member Hinges::scout() {
  data_.team.parallel_for(data_.n_splits(), [&](Index s) {
    lessons_[s].metric = identity(data_.n_columns());
    scale(lessons_[s].metric, 1 / double(data_.n_columns()));
    projectors_[s] = span_projector(data_.team, data_.points[s]);
  });
  const Schedule schedule(data_);
  return fit_rounds(std::vector(schedule.n_early(), schedule.width), 1,
                    guide_limit(data_.effort, kUsualEarlyGuides));
}

Member Hinges::complete(bool widens) {
  const Schedule schedule(data_);
  return fit_rounds(schedule.later_widths(widens), schedule.n_kept, guide_limit(data_.effort));
}

Member Hinges::fit_rounds(Indices widths, Index n_kept, Index most_guides) {
  const Data& data = data_;
  for (Matrix& metric : metrics_) metric = Matrix::zeros(data.n_columns(), data.n_columns());
  std::vector<Member> kept;
  for (Index k = 0; k < std::ssize(widths); ++k, ++n_rounds_) {
    const bool is_kept = k + n_kept >= std::ssize(widths);
    const auto layers = std::make_shared<std::vector<HingeLayer>>(data.n_splits());
    std::vector<Design> designs(data.n_splits());
    const auto stream = [&](Index s) { return random_.stream(n_rounds_).stream(s); };
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      (*layers)[s] =
          next_layer(data.team, data.splits[s], data.points[s], lessons_[s], widths[k], stream(s));
      designs[s] = design_of((*layers)[s], data.points[s]);
    });
    const auto ridges =
        std::make_shared<const Ridges>(data, std::move(designs), most_guides, step_);
    step_ = ridges->step();
    gain_ = error_ > 0 ? 1 - ridges->held_out_error() / error_ : 0;
    error_ = ridges->held_out_error();
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      const Index n_fitted = std::min(data.splits[s].n_guides, most_guides);
      lessons_[s] = lesson_of(data, *ridges, s, (*layers)[s], projectors_[s], n_fitted, stream(s));
      if (is_kept) add_scaled(1 / double(n_kept), lessons_[s].metric, metrics_[s]);
    });
    if (is_kept) kept.push_back(hinge_member(data, ridges, layers));
  }
  return mean_of(std::move(kept));
}

Footprint Hinges::scout_footprint(const Shape& shape) {
  Footprint footprint = round_footprint(shape, double(Schedule(shape).width));
  // Each split's metric, projector and lesson.
  const double d = shape.n_columns, n_rows = std::min(shape.n_guides, double(kRowsForChoosing));
  footprint.kept += shape.n_splits * ((2 * sizeof(double) + sizeof(float)) * d * d +
                                      sizeof(float) * (kMostKnown + shape.n_outputs) * n_rows);
  return footprint;
}

Footprint Hinges::complete_footprint(const Shape& shape, bool widens) {
  const Schedule schedule(shape);
  Footprint footprint;
  const std::vector<Index> widths = schedule.later_widths(widens);
  for (Index width : std::span(widths).last(schedule.n_kept))
    footprint = in_turn(footprint, round_footprint(shape, double(width)));
  return footprint;
}

}  // namespace fastelm::guided
