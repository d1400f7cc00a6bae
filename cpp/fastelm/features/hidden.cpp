#include "fastelm/features/hidden.hpp"

#include <string>

namespace fastelm {
namespace {

// The kernels call a column of `out` a line. A block is some lines, and part of their length.
struct BlockShape {
  Index lines, length;
};

// 384 KB of doubles, which the activation then finds in the second-level cache.
constexpr BlockShape kCachedBlock{192, 256};
// With many features the product takes nearly all the time, and each of its panels should serve as
// many lines as it can.
constexpr BlockShape kLongBlock{1536, 128};
constexpr Index kManyFeatures = 128;
constexpr Index kBlocksPerThread = 8;
constexpr Index kMostInputs = 1 << 24;  // of a long block, so that Ctrl-C is soon answered

BlockShape block_shape(const UserMatrix& x, Index lines, Index length, int threads) {
  if (threads == 1 && lines * length <= kCachedBlock.lines * kCachedBlock.length)
    return {lines, length};
  if (x.n_columns < kManyFeatures || lines <= kCachedBlock.lines) return kCachedBlock;
  const Index row_entries =
      x.sparse() ? (x.starts[x.n_rows] - x.starts[0]) / x.n_rows + 1 : x.n_columns;
  const Index for_threads =
      ceil_div(threads * kBlocksPerThread, ceil_div(length, kLongBlock.length));
  const Index most = std::min({kLongBlock.lines, kMostInputs / row_entries, lines / for_threads});
  const Index count = ceil_div(lines, std::max(most, kCachedBlock.lines));
  return {ceil_div(ceil_div(lines, count), 6) * 6, kLongBlock.length};  // in whole patches
}

// The pointer through which a matrix of T is read.
template <class T, class Matrix>
auto& values_of(Matrix& x) {
  if constexpr (std::is_same_v<T, double>) {
    return x.doubles;
  } else {
    return x.floats;
  }
}

template <class T>
UserMatrix transpose_of(BasicView<const T> a) {
  UserMatrix x{.n_rows = a.cols, .n_columns = a.rows, .row_stride = a.stride, .column_stride = 1};
  values_of<T>(x) = a.data;
  return x;
}

template <class T>
UserMatrix some_rows(UserMatrix x, Index first, Index count) {
  x.n_rows = count;
  if (x.sparse()) x.starts += first;
  if (!x.sparse()) values_of<T>(x) += first * x.row_stride;
  return x;
}

template <class T>
UserLayer<T> some_neurons(const UserLayer<T>& layer, Index first, Index count) {
  return {some_rows<T>(layer.weights.transposed(), first, count).transposed(),
          layer.biases ? layer.biases + first : nullptr,
          layer.slopes ? layer.slopes + first : nullptr, layer.activation};
}

template <class T>
void check_shapes(const UserMatrix& x, const UserMatrix& w, HiddenOrder order, BasicView<T> out) {
  const bool per_neuron = order == HiddenOrder::kColumnPerNeuron;
  if (x.n_columns != w.n_rows || w.n_rows < 1 || (per_neuron ? out.rows : out.cols) != x.n_rows ||
      (per_neuron ? out.cols : out.rows) != w.n_columns) {
    throw std::invalid_argument("hidden needs X (N x d), W (d x L) and H (N x L), with d > 0");
  }
  using Other = std::conditional_t<std::is_same_v<T, double>, float, double>;
  if (values_of<Other>(x) || values_of<Other>(w) || w.sparse()) {
    throw std::invalid_argument("hidden needs X, a dense W and H in one precision");
  }
}

// out' = left right.
template <class T>
void multiply(const simd::Catalogue& kernels, const UserMatrix& left, const UserMatrix& right,
              BasicView<T> out) {
  const simd::Product<T> product{
      .left = {values_of<T>(left), left.row_stride, left.column_stride},
      .right = {values_of<T>(right), right.row_stride, right.column_stride},
      .out = out.data,
      .out_stride = out.stride,
      .lines = out.cols,
      .length = out.rows,
      .depth = left.n_columns,
      .starts = left.starts,
      .columns = left.columns};
  if constexpr (std::is_same_v<T, double>) {
    kernels.multiply64(product);
  } else {
    kernels.multiply32(product);
  }
}

}  // namespace

template <class T>
UserLayer<T> UserLayer<T>::of(const Layer<T>& layer) {
  return {transpose_of(layer.weights_transposed), layer.biases, layer.slopes, layer.activation};
}

template <class T>
void hidden_block(const UserLayer<T>& layer, const UserMatrix& x, HiddenOrder order,
                  BasicView<T> out) {
  check_shapes(x, layer.weights, order, out);
  const bool per_neuron = order == HiddenOrder::kColumnPerNeuron;
  const simd::Catalogue& kernels = layer.activation.kernels();
  if (!per_neuron) {
    multiply(kernels, x, layer.weights, out);
  } else if (!x.sparse()) {
    multiply(kernels, layer.weights.transposed(), x.transposed(), out);
  } else {
    BasicMatrix<T> by_sample(out.cols, out.rows);
    multiply(kernels, x, layer.weights, by_sample.view());
    for (Index j = 0; j < out.cols; ++j) {
      for (Index i = 0; i < out.rows; ++i) out(i, j) = by_sample(j, i);
    }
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
void hidden(Team& team, const UserLayer<T>& layer, const UserMatrix& x, HiddenOrder order,
            BasicView<T> out) {
  check_shapes(x, layer.weights, order, out);
  if (out.empty()) return;
  const BlockShape shape = block_shape(x, out.cols, out.rows, team.threads());
  const Index blocks_down = ceil_div(out.rows, shape.length);
  team.parallel_for(blocks_down * ceil_div(out.cols, shape.lines), [&](Index task) {
    const Index i = task % blocks_down * shape.length, j = task / blocks_down * shape.lines;
    const BasicView<T> block =
        out.block(i, j, std::min(shape.length, out.rows - i), std::min(shape.lines, out.cols - j));
    if (order == HiddenOrder::kColumnPerNeuron) {
      hidden_block(some_neurons(layer, j, block.cols), some_rows<T>(x, i, block.rows), order,
                   block);
    } else {
      hidden_block(some_neurons(layer, i, block.rows), some_rows<T>(x, j, block.cols), order,
                   block);
    }
  });
}

template <class T>
void hidden_block(const Layer<T>& layer, BasicView<const T> x_transposed, HiddenOrder order,
                  BasicView<T> out) {
  hidden_block(UserLayer<T>::of(layer), transpose_of(x_transposed), order, out);
}

template <class T>
void hidden(Team& team, const Layer<T>& layer, BasicView<const T> x_transposed, HiddenOrder order,
            BasicView<T> out) {
  hidden(team, UserLayer<T>::of(layer), transpose_of(x_transposed), order, out);
}

#define FASTELM_INSTANTIATE(T)                                                                   \
  template struct UserLayer<T>;                                                                  \
  template void hidden_block(const Layer<T>&, BasicView<const T>, HiddenOrder, BasicView<T>);    \
  template void hidden_block(const UserLayer<T>&, const UserMatrix&, HiddenOrder, BasicView<T>); \
  template void hidden(Team&, const Layer<T>&, BasicView<const T>, HiddenOrder, BasicView<T>);   \
  template void hidden(Team&, const UserLayer<T>&, const UserMatrix&, HiddenOrder, BasicView<T>);
FASTELM_INSTANTIATE(double)
FASTELM_INSTANTIATE(float)
#undef FASTELM_INSTANTIATE

}  // namespace fastelm
