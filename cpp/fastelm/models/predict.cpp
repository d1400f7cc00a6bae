#include "fastelm/models/predict.hpp"

#include <cmath>

#include "fastelm/features/boxes.hpp"
#include "fastelm/features/direct_links.hpp"
#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/features/shared_warps.hpp"
#include "fastelm/features/sparse_hinges.hpp"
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
  if (const auto* boxes = dynamic_cast<const BoxNeurons*>(&group)) {
    return boxes->for_tiles(x, [&](Index first, ConstView h) {
      add_share<double>(h, HiddenOrder::kColumnPerNeuron, weights.columns(first, h.cols), out);
    });
  }
  Matrix h(group.count(), out.cols);
  group.fill(x, h);
  add_share<double>(h, HiddenOrder::kColumnPerSample, weights, out);
}

// A group's weights, as one row of them and a factor of 0, 1 or -1 for each output if that is all
// they are. So it is for two classes, and for a group that serves one of several targets.
struct GroupWeights {
  ConstView weights;
  std::vector<double> factors = {};
};

GroupWeights as_one_row(ConstView weights) {
  GroupWeights result{weights.row_range(0, 1), {}};
  bool has_row = false;
  for (Index m = 0; m < weights.rows; ++m) {
    const auto is_multiple = [&](double factor) {
      Index k = 0;
      while (k < weights.cols && weights(m, k) == factor * result.weights(0, k)) ++k;
      return k == weights.cols;
    };
    if (is_multiple(0)) {
      result.factors.push_back(0);
    } else if (!std::exchange(has_row, true)) {
      result.weights = weights.row_range(m, 1);
      result.factors.push_back(1);
    } else if (is_multiple(-1)) {
      result.factors.push_back(-1);
    } else {
      return {weights};
    }
  }
  return result;
}

// The groups of a feature map with their weights. What all rows have in common is worked out once.
class Groups {
 public:
  Groups(const MappedRows& mapped, ConstView weights) : mapped_(mapped), warps_(mapped) {
    for (Index k = 0, first = 0; k < mapped.n_groups(); first += mapped.group(k++).count()) {
      const ConstView own = weights.columns(first, mapped.group(k).count());
      weights_.push_back(warped(k) ? as_one_row(own) : GroupWeights{own});
    }
  }

  // Adds the share of each group k to `out_of(k)`, which has a column for each of the rows.
  template <class Out>
  void add(Indices rows, const Out& out_of) const {
    Matrix x;
    Places places;
    for (Index k = 0; k < mapped_.n_groups(); ++k) {
      const Neurons& group = mapped_.group(k);
      const ConstView weights = weights_[k].weights;
      if (group.as_layer() && mapped_.x().sparse()) {
        add_tiles(weights, HiddenOrder::kColumnPerSample, out_of(k),
                  [&](Index first, View tile) { mapped_.fill_from_sparse(k, rows, first, tile); });
        continue;
      }
      if (x.empty()) x = mapped_.inputs(rows);
      if (!warped(k)) {
        add_group(group, x.row_range(0, group.n_inputs()), weights, out_of(k));
        continue;
      }
      if (places.shares.empty()) places = warps_.locate(x);
      add_warped(k, places, out_of(k));
    }
  }

 private:
  const WarpedNeurons* warped(Index k) const {
    return dynamic_cast<const WarpedNeurons*>(&mapped_.group(k));
  }

  void add_warped(Index k, const Places& places, View out) const {
    using simd::fused::kRowsTogether;
    const WarpedNeurons& group = *warped(k);
    const auto& [weights, factors] = weights_[k];
    const Index n = out.cols, n_padded = ceil_div(n, kRowsTogether) * kRowsTogether;
    Matrix x(n_padded, group.inner().n_inputs());
    fill(x.row_range(n, n_padded - n), 0);
    warps_.fill(k, places, x);
    const auto add_inner = [&, own = weights](View to) {
      add_group(group.inner(), transposed(x.row_range(0, n)), own, to);
    };
    if (factors.empty()) return add_inner(out);

    Matrix sums = Matrix::zeros(1, n_padded);
    const simd::fused::Readout readout{x.data, weights.data, sums.column(0), n_padded,
                                       weights.stride};
    static const simd::fused::Kernels& kernels = FASTELM_CHOSEN(simd::fused);
    if (const auto* boxes = dynamic_cast<const BoxNeurons*>(&group.inner())) {
      const auto inputs = boxes->inputs();
      const ConstView thresholds = boxes->thresholds(), slopes = boxes->slopes();
      kernels.boxes({inputs.data, thresholds.data, slopes.data, inputs.stride, thresholds.stride,
                     slopes.stride, inputs.rows, inputs.cols},
                    readout);
    } else if (group.hinges()) {
      kernels.hinges(group.hinges()->view(), readout);
    } else {
      add_inner(sums.columns(0, n));
    }
    for (Index m = 0; m < out.rows; ++m) {
      if (factors[m] != 0) add_scaled(factors[m], sums.columns(0, n), out.row_range(m, 1));
    }
  }

  const MappedRows& mapped_;
  SharedWarps warps_;
  std::vector<GroupWeights> weights_;
};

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
    const Groups groups(mapped, weights);
    in_tasks(kTaskRows<double>,
             [&](Indices some, View to) { groups.add(some, [=](Index) { return to; }); });
    return out;
  }
  const auto output_weights = rounded(weights);
  in_tasks(kTaskRows<float>, [&](Indices some, View to) {
    add_layer<float>(narrow->layer, mapped.scaled<float>(some), output_weights, to);
  });
  return out;
}

Matrix group_outputs(Team& team, const MappedRows& mapped, Indices rows, ConstView weights) {
  const Index m = weights.rows, n = std::ssize(rows);
  Matrix out = Matrix::zeros(m * n, mapped.n_groups());
  const Groups groups(mapped, weights);
  team.for_blocks(n, kTaskRows<double>, [&](Index first, Index count) {
    groups.add(rows.subspan(first, count),
               [&](Index k) { return View{&out(first * m, k), m, count, m}; });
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
