// Weighted rows as the solvers see them: columns [h; t] of length L + M, made a few at a time.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual Index n_neurons() const = 0;
  virtual Index n_outputs() const = 0;
  Index length() const { return n_neurons() + n_outputs(); }
  virtual double weight(Index row) const = 0;

  // [h; t] for each of `rows`, on the calling thread. Any number of threads may call it at once.
  virtual void load(Indices rows, View out) const = 0;
  // The same rows whole, as H (rows x L) and T (rows x M).
  virtual void load_matrices(Team& team, Indices rows, View h, View t) const;
};

// The rows of an H that the caller holds, in any layout and precision. The arrays must outlive it.
class GivenRows final : public RowSource {
 public:
  // H is N x L and T is N x M. Without `weights`, each row has a weight of one.
  GivenRows(const UserMatrix& h, ConstView t, std::span<const double> weights = {})
      : h_(h), t_(t), weights_(weights) {}
  GivenRows(ConstView h_transposed, ConstView t, std::span<const double> weights = {})
      : GivenRows(UserMatrix::of(h_transposed).transposed(), t, weights) {}

  Index n_neurons() const override { return h_.n_columns; }
  Index n_outputs() const override { return t_.cols; }
  double weight(Index row) const override { return weights_.empty() ? 1 : weights_[row]; }
  void load(Indices rows, View out) const override;

 private:
  UserMatrix h_;
  ConstView t_;
  std::span<const double> weights_;
};

}  // namespace fastelm
