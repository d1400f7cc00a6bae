#include "fastelm/evidence/examples.hpp"

#include "fastelm/simd/hash.hpp"

namespace fastelm {

using simd::hash_entry, simd::mix;

void apply_mask(double rate, Key key, double* h, Index n_neurons) {
  const Key threshold = Key(rate * 0x1p64);
  const double gain[] = {1 / (1 - rate), 0};
  for (Index j = 0; j < n_neurons; ++j) h[j] *= gain[mix(key, j) < threshold];
}

Examples::Examples(const MappedRows& mapped, const Targets& targets, const double* weights,
                   const Masking& masking)
    : mapped_(mapped), targets_(targets), weights_(weights), masking_(masking) {
  if (!(masking.rate >= 0 && masking.rate < 1)) {
    throw std::invalid_argument("the dropout rate must be at least 0 and below 1");
  }
  rows_.reserve(mapped.x().n_rows);
  for (Index row = 0; row < mapped.x().n_rows; ++row) {
    if (targets.labels && (targets.labels[row] < 0 || targets.labels[row] >= n_outputs())) {
      throw std::invalid_argument("a label is not among the classes");
    }
    if (weights[row] > 0) rows_.push_back(row);
  }
}

void Examples::set_related(Indices representatives, std::span<const double> held_weights) {
  const Index n_rows = mapped_.x().n_rows;
  const auto is_row = [&](Index row) { return row >= 0 && row < n_rows; };
  const auto covers_rows = [&](auto each) { return each.empty() || std::ssize(each) == n_rows; };
  if (!covers_rows(representatives) || !covers_rows(held_weights) ||
      !std::ranges::all_of(representatives, is_row)) {
    throw std::invalid_argument("each row needs a row of X as its representative");
  }
  representatives_ = representatives.empty() ? nullptr : representatives.data();
  held_weights_ = held_weights.empty() ? nullptr : held_weights.data();
}

void Examples::set_grid(ConstView target_ends) {
  if (target_ends.rows != 2 || target_ends.cols != (targets_.labels ? 0 : n_outputs())) {
    throw std::invalid_argument("each numeric target needs its two ends");
  }
  grid_.emplace(mapped_.scaling(), target_ends);
}

// Under sampled dropout this is part of the file format, like the hash itself.
Key Examples::key(Index row) const {
  if (masking_.rate > 0) return mix(mix(masking_.seed, 0), masking_.first_row + row);
  if (!grid_) return hash_of_bits(row);
  constexpr Key kLowHalf = 0xffffffff;
  const Index* labels = targets_.labels;
  const Key cell = labels ? mix(grid_->cell(mapped_.x(), row, nullptr), labels[row])
                          : grid_->cell(mapped_.x(), row, targets_.values + row * n_outputs());
  return (cell & ~kLowHalf) | (hash_of_bits(row) & kLowHalf);
}

Key Examples::hash_of_bits(Index row) const {
  Key sum = 0;
  if (const UserMatrix& x = mapped_.x(); x.sparse() || x.column_stride != 1) {
    x.for_entries(row, [&](Index j, double value) { sum += hash_entry(j, value); });
  } else {
    const simd::Catalogue& kernels = catalogue();
    sum = x.floats ? kernels.hash_row32(x.floats + row * x.row_stride, x.n_columns)
                   : kernels.hash_row64(x.doubles + row * x.row_stride, x.n_columns);
  }
  if (targets_.labels) return mix(sum, targets_.labels[row]);
  const double* t = targets_.values + row * n_outputs();
  // Mixing comes first, or a target could trade places with the feature of the same number.
  for (Index m = 0; m < n_outputs(); ++m) sum = mix(mix(sum, m) + hash_entry(m, t[m]), m);
  return sum;
}

void Examples::clean(Indices rows, View out, const Layer<float>* rounded) const {
  if (rounded) {
    constexpr Index kTile = 256;  // neurons whose outputs stay in the cache
    const BasicMatrix<float> x = mapped_.scaled<float>(rows);
    BasicMatrix<float> h(kTile, out.cols);
    for (Index first = 0; first < n_neurons(); first += kTile) {
      const Index count = std::min(kTile, n_neurons() - first);
      hidden_block<float>(rounded->neurons(first, count), x, HiddenOrder::kColumnPerSample,
                          h.row_range(0, count));
      for (Index i = 0; i < out.cols; ++i) std::copy_n(h.column(i), count, out.column(i) + first);
    }
  } else {
    mapped_.fill(rows, out.row_range(0, n_neurons()));
  }
  load_targets(rows, out.row_range(n_neurons(), n_outputs()));
}

void Examples::load_matrices(Team& team, Indices rows, View h, View t) const {
  if (masking_.rate > 0) return RowSource::load_matrices(team, rows, h, t);
  hidden_matrix(team, mapped_, rows, HiddenOrder::kColumnPerNeuron, h);
  Matrix columns(t.cols, t.rows);
  load_targets(rows, columns);
  transpose(columns, t);
}

void Examples::load_targets(Indices rows, View out) const {
  for (Index i = 0; i < out.cols; ++i) {
    double* t = out.column(i);
    if (targets_.labels) {
      std::fill_n(t, n_outputs(), 0.0);
      t[targets_.labels[rows[i]]] = 1;
    } else {
      std::copy_n(targets_.values + rows[i] * n_outputs(), n_outputs(), t);
    }
  }
}

void Examples::trained(Indices rows, View out, const Layer<float>* rounded) const {
  clean(rows, out, rounded);
  if (masking_.rate == 0) return;
  for (Index i = 0; i < out.cols; ++i) {
    apply_mask(masking_.rate, key(rows[i]), out.column(i), n_neurons());
  }
}

}  // namespace fastelm
