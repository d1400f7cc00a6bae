// One fold's least-squares problem, in terms of its held-out errors e.
//
// Holding rows out is the same as leaving their targets free. With B an orthonormal basis of all
// that the model cannot fit, and E the fold's columns of the identity, e minimises |B'(T - Ee)|.
// This class keeps the triangular factor S of B'E, and the rotated B'T beside it. A narrower model
// has more directions in B, and adding rows to a QR factor is stable, so widths run downwards.
//
// S is singular where the model can fit held-out rows without touching a training row. The fold's
// rows are therefore pivoted: those with a large pivot in S are called strong and come first, and
// the weak rows, which may be part of such a direction, come last.
#pragma once

#include "fastelm/solver/held/leave_out/spectrum.hpp"

namespace fastelm::solver {

class FoldFactor {
 public:
  FoldFactor() = default;
  // For the rows [first, first + count), with B all that lies outside the whole basis. `residual`
  // is T - QQ'T.
  FoldFactor(Team& team, const Basis& basis, ConstView residual, Index first, Index count);
  FoldFactor clone() const;

  Index weak_rows() const { return s_.rows - strong_; }

  // Adds `directions` (all rows x how many) to B. `coordinates` is directions' * T.
  void add(Team& team, ConstView directions, ConstView coordinates);

  // The estimate of |S^-1|_F.
  double inverse_norm(Team& team) const;
  // The estimate of |triangle^-1 Q_k' S^-1|_F, where Q_k is the fold's rows of Q. Together with
  // |triangle^-1|_F it bounds the norm of the training rows' pseudo-inverse.
  double training_inverse_norm(Team& team, ConstView q, ConstView triangle) const;

  // The largest error that the basis's loss of orthogonality leaves in e, to first order.
  // `coordinates` is Q'T.
  double error_from_loss(Team& team, const Basis& basis, ConstView coordinates) const;

  // Writes e into the fold's rows of `errors`. S must be safely invertible.
  void solve(Team& team, View errors) const;
  // The same for any S. In directions where the training rows have a singular value under `cutoff`,
  // e is chosen to give the output weights their least norm. `coordinates` is Q'T.
  void solve_least_norm(Team& team, ConstView q, ConstView coordinates, const Spectrum& spectrum,
                        double cutoff, View errors) const;

 private:
  void start_from_gram(Team& team, ConstView q, ConstView residual);
  void promote_weak_rows(Team& team);
  ConstView right_sides() const { return s_.columns(s_.rows, s_.cols - s_.rows); }
  ConstView own_rows(ConstView a) const { return a.row_range(first_, s_.rows); }
  // On entry x has the strong rows' right side above the weak rows' solution. Solves for the strong
  // rows, and returns all of them in the fold's own order.
  Matrix back_substitute(Team& team, Matrix x) const;
  Matrix in_row_order(ConstView x) const;

  Index first_ = 0, strong_ = 0;
  double least_pivot_ = 0;    // of a strong row
  std::vector<Index> order_;  // the fold's row behind each column of S
  Matrix s_;
};

}  // namespace fastelm::solver
