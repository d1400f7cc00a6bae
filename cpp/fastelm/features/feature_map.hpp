// The way from a user's rows to rows of H: a scaling, and then groups of neurons side by side.
// Rows are read a few at a time and scaled as they are read, so X is never copied.
#pragma once

#include "fastelm/features/lookups.hpp"
#include "fastelm/features/neurons.hpp"
#include "fastelm/features/user_matrix.hpp"

namespace fastelm {

// How many rows go through the neurons together.
inline constexpr Index kBlockRows = 96;

// A scaled value this large is far from ordinary data: five interquartile ranges from the median.
inline constexpr double kRobustKnee = 5;

// s(x) = (x - offset) / spread, or x / |x| if `unit_rows`. With `soft_tails`, a size beyond the
// knee k grows only as k + log(1 + |s| - k).
struct Scaling {
  std::span<const double> offset, spread;
  bool unit_rows = false;
  bool soft_tails = false;

  double operator()(Index column, double x) const;  // but for the length of the row
};

struct FeatureMap {
  Scaling scaling;
  std::vector<std::shared_ptr<const Neurons>> groups;
  // If there are any, their outputs follow the scaled columns, for every group but a plain layer.
  std::shared_ptr<const Lookups> lookups = nullptr;
};

// The rows of X seen through a feature map. The arrays behind both must outlive it.
class MappedRows {
 public:
  MappedRows(const UserMatrix& x, const FeatureMap& map);

  const UserMatrix& x() const { return x_; }
  const Scaling& scaling() const { return map_.scaling; }
  Index n_neurons() const { return n_neurons_; }
  Index n_groups() const { return std::ssize(map_.groups); }
  const Neurons& group(Index k) const { return *map_.groups[k]; }

  // The next four run on the calling thread.

  // s(x) for some rows, d x rows. It is dense even if X is sparse.
  template <class T>
  BasicMatrix<T> scaled(Indices rows) const;

  // The same with the lookups' outputs below. A group takes as many of the first as it has inputs.
  Matrix inputs(Indices rows) const;

  // Those rows of H, transposed: n_neurons x rows.
  void fill(Indices rows, View out) const;

  // For a sparse X and a group that is a layer: its neurons from `first` on, as many as `out` has
  // rows. The cost follows the stored entries, and not the number of columns.
  void fill_from_sparse(Index k, Indices rows, Index first, View out) const;

 private:
  double inverse_length(Index row) const;

  UserMatrix x_;
  FeatureMap map_;
  Index n_neurons_ = 0;
  // For each layer, s(0) W + b. A sparse row adds to it only the shares of its stored entries.
  std::vector<std::vector<double>> at_zero_;
};

// Some rows of H, in either order.
void hidden_matrix(Team& team, const MappedRows& mapped, Indices rows, HiddenOrder order, View out);

}  // namespace fastelm
