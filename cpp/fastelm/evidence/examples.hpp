// Weighted training rows that are made from X by a feature map.
#pragma once

#include <optional>

#include "fastelm/evidence/grid.hpp"
#include "fastelm/evidence/row_source.hpp"

namespace fastelm {

using Key = std::uint64_t;

struct Targets {
  Index n_outputs = 0;
  const Index* labels = nullptr;   // a class in [0, M) for each row, which stands for its one-hot t
  const double* values = nullptr;  // or else M x N
};

// Sampled dropout. Each hidden output of each training row is zeroed with probability `rate`, and
// the rest are divided by 1 - rate, which is the paper's scaling moved from test time to training.
// The mask is a function of the seed, the row's place in the stream and the neuron.
struct Masking {
  double rate = 0;
  Key seed = 0;
  Index first_row = 0;  // how many rows came in earlier batches
};

void apply_mask(double rate, Key key, double* h, Index n_neurons);

class Examples final : public RowSource {
 public:
  // `weights` has one value per row of X. Rows of weight zero are never read.
  Examples(const MappedRows& mapped, const Targets& targets, const double* weights,
           const Masking& masking);

  Index n_neurons() const override { return mapped_.n_neurons(); }
  Index n_outputs() const override { return targets_.n_outputs; }
  double mask_rate() const { return masking_.rate; }
  Indices rows() const { return rows_; }
  double weight(Index row) const override { return weights_[row]; }

  const Index* labels() const { return targets_.labels; }
  const MappedRows& mapped() const { return mapped_; }

  // For each row of X, the one that stands for it and its near copies, which are then held out
  // together; and the most weight that is held out at once, which for a row that repeats by chance
  // is that of one observation. Either may be empty, and is then null here. The arrays must outlive
  // the examples.
  void set_related(Indices representatives, std::span<const double> held_weights);
  const Index* representatives() const { return representatives_; }
  const double* held_weights() const { return held_weights_; }

  // Has the leading half of each key follow the row's cell in a grid, so that the smallest keys
  // belong to the same rows in any units. The scaling must be one that was learnt from the rows.
  void set_grid(ConstView target_ends);

  // A hash that is equal for rows with equal features and targets, dense or sparse. Under sampled
  // dropout it hashes the row's place instead, since each row has its own mask, which the key
  // seeds.
  Key key(Index row) const;

  // [h; t] for each row, without and with the masks. Both run on the calling thread. If
  // `rounded` is given, it is the feature map's one layer, and h is computed in float32.
  void clean(Indices rows, View out, const Layer<float>* rounded = nullptr) const;
  void trained(Indices rows, View out, const Layer<float>* rounded = nullptr) const;
  void load(Indices rows, View out) const override { trained(rows, out); }
  void load_matrices(Team& team, Indices rows, View h, View t) const override;

 private:
  Key hash_of_bits(Index row) const;
  void load_targets(Indices rows, View out) const;

  const MappedRows& mapped_;
  Targets targets_;
  const double* weights_;
  Masking masking_;
  std::vector<Index> rows_;
  std::optional<Grid> grid_;
  const Index* representatives_ = nullptr;
  const double* held_weights_ = nullptr;
};

}  // namespace fastelm
