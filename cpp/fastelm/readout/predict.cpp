#include "fastelm/readout/predict.hpp"

namespace fastelm::readout {
namespace {

constexpr Index kTileNeurons = 256;
// Vectors run across the rows of a tile, unless it has fewer than this. The bits are the same.
constexpr Index kRowsForVectors = 32;

// The rows of one task: three of the widest panels that the product kernel works in.
template <class T>
constexpr Index kTaskRows = kBlockRows * Index{sizeof(double) / sizeof(T)};

template <class T>
void predict_block(const Inputs& inputs, const Layer<T>& layer, Indices rows,
                   BasicView<const T> weights, View out) {
  const Index n = out.cols;
  const bool sparse = inputs.features().sparse(), across_rows = !sparse && n >= kRowsForVectors;
  const BasicMatrix<T> x = sparse ? BasicMatrix<T>() : inputs.scaled<T>(rows);
  BasicMatrix<T> buffer(n, kTileNeurons), share(n, out.rows);
  for (Index first = 0; first < weights.cols; first += kTileNeurons) {
    const Index count = std::min(kTileNeurons, weights.cols - first);
    const BasicView<T> h =
        across_rows ? buffer.columns(0, count) : BasicView<T>{buffer.column(0), count, n, count};
    if (!sparse) {
      const auto order =
          across_rows ? HiddenOrder::kColumnPerNeuron : HiddenOrder::kColumnPerSample;
      hidden_block<T>(layer.neurons(first, count), x, order, h);
    } else if constexpr (std::is_same_v<T, double>) {
      inputs.hidden(rows, first, h);
    }
    using Factor = simd::Factor<T>;
    const simd::Product<T> product{
        .left = {weights.column(first), 1, weights.stride},
        .right = across_rows ? Factor{h.data, h.stride, 1} : Factor{h.data, 1, h.stride},
        .out = share.column(0),
        .out_stride = share.stride,
        .lines = out.rows,
        .length = n,
        .depth = count};
    if constexpr (std::is_same_v<T, double>) {
      layer.activation.kernels().multiply64(product);
    } else {
      layer.activation.kernels().multiply32(product);
    }
    for (Index m = 0; m < out.rows; ++m) {
      for (Index i = 0; i < n; ++i) out(m, i) += share(i, m);
    }
  }
}

template <class T>
Matrix predict_as(Team& team, const Inputs& inputs, const Layer<T>& layer, Indices rows,
                  BasicView<const T> weights, const double* intercept) {
  Matrix out(weights.rows, std::ssize(rows));
  team.parallel_for(ceil_div(out.cols, kTaskRows<T>), [&](Index task) {
    const Index first = task * kTaskRows<T>, count = std::min(kTaskRows<T>, out.cols - first);
    for (Index i = first; i < first + count; ++i) std::copy_n(intercept, out.rows, out.column(i));
    predict_block(inputs, layer, rows.subspan(first, count), weights, out.columns(first, count));
  });
  return out;
}

BasicMatrix<float> rounded(ConstView a) {
  BasicMatrix<float> result(a.rows, a.cols);
  for (Index j = 0; j < a.cols; ++j) std::copy_n(a.column(j), a.rows, result.column(j));
  return result;
}

}  // namespace

Matrix predict(Team& team, const Inputs& inputs, Indices rows, ConstView weights,
               const double* intercept, bool single) {
  const Layer<double>& layer = inputs.layer();
  if (weights.cols != layer.n_neurons()) {
    throw std::invalid_argument("the input and output weights differ in their number of neurons");
  }
  if (!single || inputs.features().sparse()) {
    return predict_as(team, inputs, layer, rows, weights, intercept);
  }
  const Index width = layer.n_neurons();
  const auto w = rounded(layer.weights_transposed), b = rounded({layer.biases, width, 1, width}),
             slopes = rounded({layer.slopes, width, layer.slopes ? 1 : 0, width});
  const Layer<float> narrow{w, b.data, layer.slopes ? slopes.data : nullptr, layer.activation};
  return predict_as<float>(team, inputs, narrow, rows, rounded(weights), intercept);
}

}  // namespace fastelm::readout
