#include "fastelm/model/examples.hpp"

#include <bit>

namespace fastelm::model {
namespace {

// SplitMix64 (Steele, Lea and Flood, 2014): the output at `position` of the stream from `state`.
// Saved models hold keys, so this and `Examples::key` are part of the file format.
Key mix(Key state, Index position) {
  Key z = state + (Key(position) + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

Key hash_entry(Index column, double value) {
  return value == 0 ? 0 : mix(std::bit_cast<Key>(value), column);
}

}  // namespace

void apply_mask(double rate, Key key, double* h, Index n_neurons) {
  const Key threshold = Key(rate * 0x1p64);
  const double gain[] = {1 / (1 - rate), 0};
  for (Index j = 0; j < n_neurons; ++j) h[j] *= gain[mix(key, j) < threshold];
}

Examples::Examples(const Inputs& inputs, const Targets& targets, const double* weights,
                   const Masking& masking)
    : inputs_(inputs), targets_(targets), weights_(weights), masking_(masking) {
  if (!(masking.rate >= 0 && masking.rate < 1)) {
    throw std::invalid_argument("the dropout rate must be at least 0 and below 1");
  }
  rows_.reserve(inputs.features().n_rows);
  for (Index row = 0; row < inputs.features().n_rows; ++row) {
    if (targets.labels && (targets.labels[row] < 0 || targets.labels[row] >= n_outputs())) {
      throw std::invalid_argument("a label is not among the classes");
    }
    if (weights[row] > 0) rows_.push_back(row);
  }
}

Key Examples::key(Index row) const {
  if (masking_.rate > 0) return mix(mix(masking_.seed, 0), masking_.first_row + row);
  Key sum = 0;
  inputs_.features().for_entries(row, [&](Index j, double x) { sum += hash_entry(j, x); });
  if (targets_.labels) return mix(sum, targets_.labels[row]);
  const double* t = targets_.values + row * n_outputs();
  for (Index m = 0; m < n_outputs(); ++m) sum = mix(sum + hash_entry(m, t[m]), m);
  return sum;
}

void Examples::clean(Indices rows, View out) const {
  inputs_.hidden(rows, 0, out.row_range(0, n_neurons()));
  for (Index i = 0; i < out.cols; ++i) {
    double* t = out.column(i) + n_neurons();
    if (targets_.labels) {
      std::fill_n(t, n_outputs(), 0.0);
      t[targets_.labels[rows[i]]] = 1;
    } else {
      std::copy_n(targets_.values + rows[i] * n_outputs(), n_outputs(), t);
    }
  }
}

void Examples::trained(Indices rows, View out) const {
  clean(rows, out);
  if (masking_.rate == 0) return;
  for (Index i = 0; i < out.cols; ++i) {
    apply_mask(masking_.rate, key(rows[i]), out.column(i), n_neurons());
  }
}

}  // namespace fastelm::model
