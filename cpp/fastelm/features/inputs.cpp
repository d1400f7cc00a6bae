#include "fastelm/features/inputs.hpp"

#include <cmath>
#include <numeric>
#include <string>

#include "fastelm/linalg/svd.hpp"

namespace fastelm {
namespace {

void add_multiple(double factor, const double* from, double* to, Index count) {
  for (Index i = 0; i < count; ++i) to[i] += factor * from[i];
}

}  // namespace

Inputs::Inputs(const Features& features, const Network& network)
    : features_(features), network_(network), inverse_spread_(features.n_columns) {
  if (features.n_columns != layer().n_features()) {
    throw std::invalid_argument("X and the input weights differ in their number of features");
  }
  for (Index j = 0; j < features.n_columns; ++j) inverse_spread_[j] = 1 / network.spread[j];
  if (!features.sparse()) return;
  origin_.assign(layer().biases, layer().biases + n_neurons());
  for (Index j = 0; j < features.n_columns; ++j) {
    if (network.offset[j] == 0) continue;
    add_multiple(-network.offset[j] * inverse_spread_[j], layer().weights_transposed.column(j),
                 origin_.data(), n_neurons());
  }
}

double Inputs::inverse_length(Index row) const {
  if (!network_.unit_rows) return 1;
  double largest = 0, squares = 0;
  features_.for_entries(row, [&](Index, double x) { largest = std::max(largest, std::abs(x)); });
  if (largest == 0 || std::isinf(largest)) return 1;
  const double unit = unit_scale(largest);
  features_.for_entries(row, [&](Index, double x) { squares += (x * unit) * (x * unit); });
  return unit / std::sqrt(squares);
}

template <class T>
BasicMatrix<T> Inputs::scaled(Indices rows) const {
  BasicMatrix<T> result(features_.n_columns, std::ssize(rows));
  const double *offset = network_.offset, *inverse_spread = inverse_spread_.data();
  for (Index i = 0; i < result.cols; ++i) {
    const double factor = inverse_length(rows[i]);
    T* out = result.column(i);
    features_.for_entries(rows[i], [=](Index j, double x) {
      out[j] = static_cast<T>((x - offset[j]) * inverse_spread[j] * factor);
    });
  }
  return result;
}

template BasicMatrix<double> Inputs::scaled(Indices) const;
template BasicMatrix<float> Inputs::scaled(Indices) const;

void Inputs::sparse_hidden(Indices rows, Index first, View out) const {
  const Layer<double> part = layer().neurons(first, out.rows);
  fill(out, 0);
  for (Index i = 0; i < out.cols; ++i) {
    const double factor = inverse_length(rows[i]);
    features_.for_entries(rows[i], [&](Index j, double x) {
      add_multiple(x * inverse_spread_[j] * factor, part.weights_transposed.column(j),
                   out.column(i), out.rows);
    });
  }
  const simd::Tile<double> tile{.in = out.data,
                                .out = out.data,
                                .length = out.rows,
                                .lines = out.cols,
                                .stride = out.stride,
                                .bias = origin_.data() + first,
                                .slopes = part.slopes,
                                .neuron_per_line = false};
  if (!part.activation.apply(tile)) {
    throw HiddenOverflow(std::string("the hidden layer overflows with ") + part.activation.name() +
                         "; scale the features, lower weight_scale or choose another activation");
  }
}

void Inputs::hidden(Indices rows, Index first, View out) const {
  if (features_.sparse()) return sparse_hidden(rows, first, out);
  constexpr Index kNeurons = 256;  // with kBlockRows, a tile for the second-level cache
  const Matrix x = scaled<double>(rows);
  for (Index j = 0; j < out.rows; j += kNeurons) {
    const Index count = std::min(kNeurons, out.rows - j);
    hidden_block<double>(layer().neurons(first + j, count), x, HiddenOrder::kColumnPerSample,
                         out.row_range(j, count));
  }
}

std::vector<Index> all_rows(Index count) {
  std::vector<Index> rows(count);
  std::iota(rows.begin(), rows.end(), Index{0});
  return rows;
}

Matrix hidden_outputs(Team& team, const Inputs& inputs, Indices rows) {
  Matrix h(inputs.n_neurons(), std::ssize(rows));
  team.for_blocks(h.cols, kBlockRows, [&](Index i, Index count) {
    inputs.hidden(rows.subspan(i, count), 0, h.columns(i, count));
  });
  return h;
}

}  // namespace fastelm
