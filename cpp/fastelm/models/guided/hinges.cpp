#include "fastelm/models/guided/hinges.hpp"

#include "fastelm/models/guided/hinge_layers.hpp"
#include "fastelm/models/guided/ridges.hpp"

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
  Schedule(Index n_guides, Index n_columns, Index n_splits, double effort) {
    const double breadth = std::sqrt(effort), rows = double(n_guides);
    const double usual = std::clamp(rows / kGuidesPerNeuron, kLeastWidth, kUsualWidth);
    const double growth = std::clamp(std::sqrt(rows / kGuidesBeforeGrowth), 1.0, kMostGrowth);
    n_rounds = std::max<Index>(std::lround(kUsualRounds * std::sqrt(breadth)), kLeastRounds);
    width = 2 * std::lround((breadth * usual + kSpareNeurons) / 2);
    last_width = 2 * Index(growth * double(width / 2));
    const Index affordable = Index(effort * kMostWeights) / (width * n_columns * n_splits);
    n_kept = std::clamp<Index>(affordable, 1, n_rounds / 2);
  }

  Index n_rounds, n_kept, width, last_width;
};

}  // namespace

Hinges fit_hinges(const Data& data, Random random) {
  const Index d = data.n_columns();
  const Schedule schedule(data.splits[0].n_guides, d, data.n_splits(), data.effort);
  const Index n_rounds = schedule.n_rounds, n_kept = schedule.n_kept;
  std::vector<Lesson> lessons(data.n_splits());
  Hinges result;
  for (Lesson& lesson : lessons) {
    lesson.metric = identity(d);
    scale(lesson.metric, 1 / double(d));
    result.metrics.push_back(Matrix::zeros(d, d));
  }
  std::vector<FloatMatrix> projectors(data.n_splits());
  data.team.parallel_for(
      data.n_splits(), [&](Index s) { projectors[s] = span_projector(data.team, data.points[s]); });
  std::vector<Member> kept;
  int step = tuning::ridges::kFirstStep;
  for (Index round = 0; round < n_rounds; ++round) {
    const bool is_last = round + 1 == n_rounds, is_kept = round >= n_rounds - n_kept;
    const Index width = is_last ? schedule.last_width : schedule.width;
    const Index most_guides =
        is_kept ? guide_limit(data.effort) : guide_limit(data.effort, kUsualEarlyGuides);

    const auto layers = std::make_shared<std::vector<HingeLayer>>(data.n_splits());
    std::vector<Design> designs(data.n_splits());
    const auto stream = [&](Index s) { return random.stream(round).stream(s); };
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      (*layers)[s] =
          next_layer(data.team, data.splits[s], data.points[s], lessons[s], width, stream(s));
      designs[s] = design_of((*layers)[s], data.points[s]);
    });
    const auto ridges = std::make_shared<const Ridges>(data, std::move(designs), most_guides, step);
    step = ridges->step();
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      const Index n_fitted = std::min(data.splits[s].n_guides, most_guides);
      lessons[s] = lesson_of(data, *ridges, s, (*layers)[s], projectors[s], n_fitted, stream(s));
      if (is_kept) add_scaled(1 / double(n_kept), lessons[s].metric, result.metrics[s]);
    });
    if (is_kept) kept.push_back(hinge_member(data, ridges, layers));
  }
  result.member = mean_of(std::move(kept));
  return result;
}

Footprint hinges_footprint(const Shape& shape) {
  const double d = shape.n_columns;
  const Schedule schedule(Index(shape.n_guides), Index(d), Index(shape.n_splits), shape.effort);
  const double metric = sizeof(double) * d * d;
  Footprint footprint{.kept = shape.n_splits * metric};
  for (Index round = 1; round <= schedule.n_kept; ++round) {
    const double width = double(round < schedule.n_kept ? schedule.width : schedule.last_width);
    Footprint own = Ridges::footprint(shape, width);
    own.kept += shape.n_splits * sizeof(float) * width * d;
    own.passing = std::max(own.passing, shape.splits_at_once() * layer_bytes(shape, width));
    own.terms = shape.n_splits * (sizeof(double) * width * d + shape.term_bytes(d, width));
    footprint = in_turn(footprint, own);
  }
  footprint.passing += shape.n_splits * 2 * metric;  // each split's lesson and projector
  return footprint;
}

}  // namespace fastelm::guided
