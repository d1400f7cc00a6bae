// Drawing a layer of softplus neurons, and what a fitted one teaches the next. hinges.hpp has the
// idea, and the rounds that use these.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct HingeLayer {
  FloatMatrix weights_transposed;  // count x d
  std::vector<float> biases, sharpness;

  HingeLayer() = default;
  HingeLayer(Index n, Index d) : weights_transposed(n, d), biases(n), sharpness(n) {}

  Index count() const { return weights_transposed.rows; }
  Layer<float> layer(const char* activation = "identity") const {
    return {weights_transposed, biases.data(), nullptr, Activation(activation)};
  }
  HingeLayer subset(Indices kept) const {
    HingeLayer result(std::ssize(kept), weights_transposed.cols);
    for (Index k = 0; k < result.count(); ++k) {
      result.biases[k] = biases[kept[k]];
      result.sharpness[k] = sharpness[kept[k]];
    }
    for (Index j = 0; j < weights_transposed.cols; ++j) {
      for (Index k = 0; k < result.count(); ++k)
        result.weights_transposed(k, j) = weights_transposed(kept[k], j);
    }
    return result;
  }
};

// H' for the points, from the layer of the neurons' inputs.
void fill_softplus(const Layer<float>& inputs, ConstFloats points, Floats h);

// What one round leaves to guide the next.
struct Lesson {
  Matrix metric;          // G
  Index first_row = 0;    // of the sample that the next two cover
  FloatMatrix residuals;  // n_outputs x rows, scaled by the roots of the weights
  FloatMatrix known;      // orthonormal rows that span the outputs of the strongest neurons
};

// How much of the residuals each candidate would explain, beyond what the known neurons can.
std::vector<float> merits(Team& team, const HingeLayer& candidates, Index first_candidate,
                          const Lesson& lesson, ConstFloats points, const float* weights);

// Half of the neurons are kept as drawn, and half are chosen for their merit.
HingeLayer next_layer(Team& team, const Split& split, ConstFloats points, const Lesson& lesson,
                      Index width, Random random);

// C (C + e I)^-1 for the points' covariance C, which removes the directions in which they do not
// vary. The sum of one column's indicators is such a direction. Nothing constrains the gradient
// along it, so G would otherwise come to favour it round by round.
FloatMatrix span_projector(Team& team, ConstFloats points);

// G, with trace 1. Each point's gradient is that of one random signed sum of the outputs, which has
// the same mean outer product as all of them together.
Matrix gradient_metric(Team& team, const HingeLayer& neurons, ConstView readout, ConstFloats points,
                       ConstFloats projector, Random random);

// Orthonormal rows that span the centred, weighted outputs of the neurons that matter most to the
// readout.
FloatMatrix strongest_span(Team& team, const HingeLayer& neurons, ConstView readout,
                           ConstFloats points, const float* weights);

// The upper triangular R with R'R = G, for a G of trace 1 that may be singular.
Matrix metric_factor(Team& team, ConstView metric);

// The most that any of these functions allocates for one split's layer.
double layer_bytes(const Shape& shape, double width);

}  // namespace fastelm::guided
