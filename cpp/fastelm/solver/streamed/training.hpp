// The least-squares problem of one fold's training rows, for their first few neurons.
#pragma once

#include "fastelm/solver/streamed/blocks.hpp"

namespace fastelm::solver {

// How the summaries see the rows: measured from the pass's origin, and whitened by its R0.
struct Frame {
  const SummaryPass& pass;
  ConstView whitened_identity;  // R0^-T R0^-1, if there is a whitener
};

// H and T are the weighted training rows, centred if there is an intercept. A triangle may be of
// any scale, so H stands for `unit()` times the true one.
class Training {
 public:
  // `storage` is width x (width + M). It may be a scatter's own moments, which are then used up.
  // A triangle is scaled so that `least_scale` stays finite beside it.
  Training(Team& team, const Frame& frame, const Summary& summary, View storage,
           double least_scale);

  bool is_gram() const { return summary_.form == Form::kScatter; }
  bool is_whitened() const { return !frame_.pass.whitener.empty(); }
  // Whether a Gram matrix has lost nothing to overflow or underflow.
  bool is_in_range() const;

  // For each width, the size of H that its cutoff follows: a bound on sigma_max from
  // `prefix_norms`, together with the length of the means that centring took away. Call it before
  // `factor`.
  std::vector<double> norms() const;
  // An upper bound on the last of those, from the trace of a Gram matrix that is not whitened.
  double norm_bound() const;
  // Finds R, with R'R = H'H + ridge^2 I. False if rounding has made that indefinite.
  bool factor(double ridge);

  // R is U R0. These take runs of columns for each width, as in prefixes.hpp.
  void solve_own(Op op, Indices widths, View b) const;       // B = op(U)^-1 B
  void solve_whitener(Op op, Indices widths, View b) const;  // B = op(R0)^-1 B
  void solve(Op op, Indices widths, View b) const;           // B = op(R)^-1 B
  // U^-T D p for probes p, where D holds the `lengths`.
  Matrix rounding_images() const;

  double unit() const { return unit_; }
  ConstView projected_targets() const { return right_; }  // R^-T H'T, after `factor`
  double target_squares() const { return target_squares_; }
  ConstView mean() const { return mean_; }  // of all of [h; t], for an intercept
  // The lengths of the columns whose Gram matrix U factors, which its rounding errors follow. Empty
  // for a triangle.
  std::span<const double> lengths() const { return lengths_; }

 private:
  Team& team_;
  const Frame& frame_;
  const Summary& summary_;
  View storage_, u_, right_;
  double unit_ = 1, target_squares_ = 0;
  Matrix mean_;
  std::vector<double> lengths_;
};

}  // namespace fastelm::solver
