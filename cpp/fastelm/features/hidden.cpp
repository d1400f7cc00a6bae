#include "fastelm/features/hidden.hpp"

#include <string>

namespace fastelm {
namespace {

// 384 KB of doubles, which the activation then finds in the second-level cache.
constexpr Index kBlockRows = 256, kBlockColumns = 192;

template <class T>
void check_shapes(const Layer<T>& layer, BasicView<const T> x_transposed, HiddenOrder order,
                  BasicView<T> out) {
  const bool per_neuron = order == HiddenOrder::kColumnPerNeuron;
  if (x_transposed.rows != layer.n_features() || layer.n_features() < 1 ||
      (per_neuron ? out.rows : out.cols) != x_transposed.cols ||
      (per_neuron ? out.cols : out.rows) != layer.n_neurons()) {
    throw std::invalid_argument("hidden needs X (N x d), W (d x L) and H (N x L), with d > 0");
  }
}

}  // namespace

template <class T>
void hidden_block(const Layer<T>& layer, BasicView<const T> x_transposed, HiddenOrder order,
                  BasicView<T> out) {
  check_shapes(layer, x_transposed, order, out);
  const bool per_neuron = order == HiddenOrder::kColumnPerNeuron;

  // The kernels call a column of `out` a line, and so compute W' X' or X W.
  const BasicView<const T> x = x_transposed, w = layer.weights_transposed;
  using Factor = simd::Factor<T>;
  const simd::Product<T> product{
      .left = per_neuron ? Factor{w.data, 1, w.stride} : Factor{x.data, x.stride, 1},
      .right = per_neuron ? Factor{x.data, 1, x.stride} : Factor{w.data, w.stride, 1},
      .out = out.data,
      .out_stride = out.stride,
      .lines = out.cols,
      .length = out.rows,
      .depth = layer.n_features()};
  if constexpr (std::is_same_v<T, double>) {
    layer.activation.kernels().multiply64(product);
  } else {
    layer.activation.kernels().multiply32(product);
  }

  const simd::Tile<T> tile{.in = out.data,
                           .out = out.data,
                           .length = out.rows,
                           .lines = out.cols,
                           .stride = out.stride,
                           .bias = layer.biases,
                           .slopes = layer.slopes,
                           .neuron_per_line = per_neuron};
  if (!layer.activation.apply(tile)) {
    throw HiddenOverflow(std::string("the hidden layer overflows ") +
                         (std::is_same_v<T, double> ? "float64" : "float32") + " with " +
                         layer.activation.name() +
                         ": H or X W + b is not finite; scale the features, lower weight_scale "
                         "or choose another activation");
  }
}

template <class T>
void hidden(Team& team, const Layer<T>& layer, BasicView<const T> x_transposed, HiddenOrder order,
            BasicView<T> out) {
  check_shapes(layer, x_transposed, order, out);
  const Index blocks_down = ceil_div(out.rows, kBlockRows);
  const Index blocks_across = ceil_div(out.cols, kBlockColumns);
  team.parallel_for(blocks_down * blocks_across, [&](Index task) {
    const Index i = task % blocks_down * kBlockRows, j = task / blocks_down * kBlockColumns;
    const BasicView<T> block =
        out.block(i, j, std::min(kBlockRows, out.rows - i), std::min(kBlockColumns, out.cols - j));
    if (order == HiddenOrder::kColumnPerNeuron) {
      hidden_block(layer.neurons(j, block.cols), x_transposed.columns(i, block.rows), order, block);
    } else {
      hidden_block(layer.neurons(i, block.rows), x_transposed.columns(j, block.cols), order, block);
    }
  });
}

template void hidden_block(const Layer<double>&, ConstView, HiddenOrder, View);
template void hidden_block(const Layer<float>&, BasicView<const float>, HiddenOrder,
                           BasicView<float>);
template void hidden(Team&, const Layer<double>&, ConstView, HiddenOrder, View);
template void hidden(Team&, const Layer<float>&, BasicView<const float>, HiddenOrder,
                     BasicView<float>);

}  // namespace fastelm
