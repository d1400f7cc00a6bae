// The least-squares problem of one fold's training rows, put together from the other folds' sums.
#pragma once

#include "fastelm/linalg/blas.hpp"
#include "fastelm/solver/streamed/sums.hpp"

namespace fastelm::solver::streamed {

// H and T are the weighted training rows, centred if there is an intercept. A triangle may be of
// any scale, so H stands for `unit()` times the true one.
class Training {
 public:
  // The Gram matrices of all the training rows' folds, or the one triangle of them all.
  Training(Team& team, const Frame& frame, std::span<const ConstPacked> parts, Index n_neurons);

  // Takes up the first `width` neurons. False if their squares are out of a Gram matrix's range.
  bool load(Index width, double least_scale);
  // For each width, the size of H that its cutoff follows: a bound on sigma_max from
  // `prefix_norms`, together with the length of the means that centring took away. Call it before
  // `factor`.
  std::vector<double> norms() const;
  // Finds R, with R'R = H'H + ridge^2 I. False if rounding has made that indefinite.
  bool factor(double ridge);

  // R is U R0, where the whitener R0 is the identity for the other two forms. These take runs of
  // columns for each width, as in prefixes.hpp.
  void solve_own(Op op, Indices widths, View b) const;       // B = op(U)^-1 B
  void solve_whitener(Op op, Indices widths, View b) const;  // B = op(R0)^-1 B
  void solve(Op op, Indices widths, View b) const;           // B = op(R)^-1 B

  double unit() const { return unit_; }
  ConstView projected_targets() const { return right_; }  // R^-T H'T, after `factor`
  double target_squares() const { return target_squares_; }
  ConstView mean() const { return mean_; }  // of [h; t], for an intercept
  // The lengths of the columns whose Gram matrix U factors, which its rounding errors follow. Empty
  // for a triangle.
  std::span<const double> lengths() const { return lengths_; }

 private:
  double element(Index i, Index j) const;
  void find_means();
  void load_gram(Index width);
  void load_triangle(Index width, double least_scale);
  ConstView whitener() const { return frame_.whitener.leading(u_.rows); }

  Team& team_;
  const Frame& frame_;
  std::span<const ConstPacked> parts_;
  Index n_neurons_, n_outputs_;
  double unit_ = 1, root_weight_ = 0, target_squares_ = 0;
  Matrix mean_;
  Matrix centring_;  // sqrt(weight) times the mean of [a; b], in the coordinates of the sums
  Matrix storage_;
  View u_, right_;  // side by side in the storage
  std::vector<double> lengths_;
};

}  // namespace fastelm::solver::streamed
