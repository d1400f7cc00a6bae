// The way from a user's rows, dense or sparse and of either precision, to hidden outputs.
// Rows are read a few at a time and scaled as they are read, so X is never copied.
#pragma once

#include "fastelm/features/hidden.hpp"

namespace fastelm {

// X, N x d: strided if dense, or compressed rows without repeated entries.
struct Features {
  Index n_rows = 0, n_columns = 0;
  const double* doubles = nullptr;  // one of these two holds the values
  const float* floats = nullptr;
  Index row_stride = 0, column_stride = 0;
  const Index* starts = nullptr;  // null if dense
  const Index* columns = nullptr;

  bool sparse() const { return starts != nullptr; }

  // Calls visit(column, value) for each stored entry of a row.
  template <class Visit>
  void for_entries(Index row, const Visit& visit) const {
    const auto walk = [&](const auto* values) {
      if (sparse()) {
        for (Index k = starts[row]; k < starts[row + 1]; ++k) visit(columns[k], double(values[k]));
      } else if (values += row* row_stride; column_stride == 1) {  // apart, so that it vectorises
        for (Index j = 0; j < n_columns; ++j) visit(j, double(values[j]));
      } else {
        for (Index j = 0; j < n_columns; ++j) visit(j, double(values[j * column_stride]));
      }
    };
    floats ? walk(floats) : walk(doubles);
  }
};

// All that comes before the output weights: h = f(s(x) W + b), where s(x) is
// (x - offset) / spread, or x / |x| if `unit_rows`.
struct Network {
  Layer<double> layer;
  const double* offset;
  const double* spread;
  bool unit_rows;
};

// Rows of X seen through a network. The arrays behind both must outlive it.
class Inputs {
 public:
  Inputs(const Features& features, const Network& network);

  const Features& features() const { return features_; }
  const Layer<double>& layer() const { return network_.layer; }
  Index n_neurons() const { return layer().n_neurons(); }

  // s(x) for some rows of a dense X, d x rows.
  template <class T>
  BasicMatrix<T> scaled(Indices rows) const;

  // H', for as many neurons from `first` on as `out` has rows. Runs on the calling thread.
  void hidden(Indices rows, Index first, View out) const;

 private:
  double inverse_length(Index row) const;
  void sparse_hidden(Indices rows, Index first, View out) const;

  Features features_;
  Network network_;
  std::vector<double> inverse_spread_;
  std::vector<double> origin_;  // s(0) W + b, to which a sparse row adds its entries' shares
};

// How many rows go through the layer together.
inline constexpr Index kBlockRows = 96;

std::vector<Index> all_rows(Index count);

// H' (L x rows).
Matrix hidden_outputs(Team& team, const Inputs& inputs, Indices rows);

}  // namespace fastelm
