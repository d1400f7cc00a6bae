#include "fastelm/models/predict.hpp"

#include <cmath>

#include "fastelm/features/boxes.hpp"
#include "fastelm/features/direct_links.hpp"
#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/features/warp.hpp"
#include "fastelm/rows/columns.hpp"

#include "fastelm/evidence/float_layer.hpp"

namespace fastelm {
namespace {

constexpr Index kTileNeurons = 256;
// Vectors run across the rows of a tile, unless it has fewer than this. The bits are the same.
constexpr Index kRowsForVectors = 32;
// As a share of a row's largest output. It is above the solvers' usual errors, about 1e-9, and far
// below any difference that the data could support.
constexpr double kTied = 1e-6;

// The rows of one task: three of the widest panels that the product kernel works in.
template <class T>
constexpr Index kTaskRows = kBlockRows * Index{sizeof(double) / sizeof(T)};

// out += B' H', where `h` holds a few neurons' outputs in the given order.
template <class T>
void add_share(BasicView<const T> h, HiddenOrder order, BasicView<const T> weights, View out) {
  using Factor = simd::Factor<T>;
  const bool per_neuron = order == HiddenOrder::kColumnPerNeuron;
  if constexpr (std::is_same_v<T, double>) {
    if (out.cols == 1) {
      return neuron_kernels().add_row({weights.data, h.data, out.data, weights.stride,
                                       per_neuron ? h.stride : 1, out.rows, weights.cols});
    }
  }
  BasicMatrix<T> share(out.cols, out.rows);
  const simd::Product<T> product{
      .left = {weights.data, 1, weights.stride},
      .right = per_neuron ? Factor{h.data, h.stride, 1} : Factor{h.data, 1, h.stride},
      .out = share.column(0),
      .out_stride = share.stride,
      .lines = out.rows,
      .length = out.cols,
      .depth = weights.cols};
  if constexpr (std::is_same_v<T, double>) {
    catalogue().multiply64(product);
  } else {
    catalogue().multiply32(product);
  }
  for (Index m = 0; m < out.rows; ++m) {
    for (Index i = 0; i < out.cols; ++i) out(m, i) += share(i, m);
  }
}

// Adds the share of all the neurons that `weights` covers. `make(first, tile)` computes a tile.
template <class T, class Make>
void add_tiles(BasicView<const T> weights, HiddenOrder order, View out, const Make& make) {
  BasicMatrix<T> buffer(out.cols, kTileNeurons);
  for (Index first = 0; first < weights.cols; first += kTileNeurons) {
    const Index count = std::min(kTileNeurons, weights.cols - first);
    const BasicView<T> tile = order == HiddenOrder::kColumnPerNeuron
                                  ? buffer.columns(0, count)
                                  : BasicView<T>{buffer.column(0), count, out.cols, count};
    make(first, tile);
    add_share<T>(tile, order, weights.columns(first, count), out);
  }
}

template <class T>
void add_layer(const Layer<T>& layer, BasicView<const T> x, BasicView<const T> weights, View out) {
  const bool per_neuron = out.cols >= kRowsForVectors;
  const auto order = per_neuron ? HiddenOrder::kColumnPerNeuron : HiddenOrder::kColumnPerSample;
  add_tiles(weights, order, out, [&](Index first, BasicView<T> tile) {
    hidden_block<T>(layer.neurons(first, per_neuron ? tile.cols : tile.rows), x, order, tile);
  });
}

void add_group(const Neurons& group, ConstView x, ConstView weights, View out) {
  if (group.as_layer()) return add_layer<double>(*group.as_layer(), x, weights, out);
  if (const auto* warped = dynamic_cast<const WarpedNeurons*>(&group)) {
    return add_group(warped->inner(), warped->warped(x), weights, out);
  }
  if (const auto* boxes = dynamic_cast<const BoxNeurons*>(&group)) {
    return boxes->for_tiles(x, [&](Index first, ConstView h) {
      add_share<double>(h, HiddenOrder::kColumnPerNeuron, weights.columns(first, h.cols), out);
    });
  }
  Matrix h(group.count(), out.cols);
  group.fill(x, h);
  add_share<double>(h, HiddenOrder::kColumnPerSample, weights, out);
}

void add_groups(const MappedRows& mapped, Indices rows, ConstView weights, View out) {
  Matrix x;
  for (Index k = 0, start = 0; k < mapped.n_groups(); start += mapped.group(k++).count()) {
    const Neurons& group = mapped.group(k);
    const ConstView own = weights.columns(start, group.count());
    if (group.as_layer() && mapped.x().sparse()) {
      add_tiles(own, HiddenOrder::kColumnPerSample, out,
                [&](Index first, View tile) { mapped.fill_from_sparse(k, rows, first, tile); });
      continue;
    }
    if (x.empty()) x = mapped.inputs(rows);
    add_group(group, x.row_range(0, group.n_inputs()), own, out);
  }
}

// Whether H is X itself, as for a readout on the caller's own features.
bool is_unchanged(const MappedRows& mapped) {
  const Scaling& s = mapped.scaling();
  return mapped.n_groups() == 1 && dynamic_cast<const DirectLinks*>(&mapped.group(0)) &&
         !s.unit_rows && !s.soft_tails && std::ranges::count(s.offset, 0) == mapped.n_neurons() &&
         std::ranges::count(s.spread, 1) == mapped.n_neurons();
}

// out += B' X'. The cost follows the stored entries, and a dense X passes through the cache once.
void add_unchanged(const UserMatrix& x, Indices rows, ConstView weights, View out) {
  if (x.sparse()) {
    for (Index i = 0; i < out.cols; ++i) {
      x.for_entries(rows[i], [&](Index j, double value) {
        for (Index m = 0; m < out.rows; ++m) out(m, i) += value * weights(m, j);
      });
    }
    return;
  }
  add_tiles(weights, HiddenOrder::kColumnPerSample, out,
            [&](Index first, View tile) { load_columns(x, rows, first, tile); });
}

}  // namespace

Matrix predict(Team& team, const MappedRows& mapped, Indices rows, ConstView weights,
               const double* intercept, bool single) {
  if (weights.cols != mapped.n_neurons()) {
    throw std::invalid_argument("the input and output weights differ in their number of neurons");
  }
  Matrix out(weights.rows, std::ssize(rows));
  const auto in_tasks = [&](Index task_rows, const auto& add) {
    team.for_blocks(out.cols, task_rows, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) std::copy_n(intercept, out.rows, out.column(i));
      add(rows.subspan(first, count), out.columns(first, count));
    });
  };
  if (is_unchanged(mapped)) {
    in_tasks(kTaskRows<double>,
             [&](Indices some, View to) { add_unchanged(mapped.x(), some, weights, to); });
    return out;
  }
  const std::optional<FloatLayer> narrow = single ? FloatLayer::of(mapped) : std::nullopt;
  if (!narrow) {
    in_tasks(kTaskRows<double>,
             [&](Indices some, View to) { add_groups(mapped, some, weights, to); });
    return out;
  }
  const auto output_weights = rounded(weights);
  in_tasks(kTaskRows<float>, [&](Indices some, View to) {
    add_layer<float>(narrow->layer, mapped.scaled<float>(some), output_weights, to);
  });
  return out;
}

void level_ties(View outputs) {
  for (Index i = 0; i < outputs.cols && outputs.rows > 0; ++i) {
    const std::span<double> row(outputs.column(i), outputs.rows);
    const double top = *std::max_element(row.begin(), row.end());
    const double least_tied = top - kTied * std::abs(top);
    for (double& output : row) output = output >= least_tied ? top : output;
  }
}

}  // namespace fastelm
