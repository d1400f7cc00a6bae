// One fold's least-squares problem, in terms of its held-out errors e.
//
// Holding rows out is the same as leaving their targets free. With B an orthonormal basis of all
// that the model cannot fit, and E the fold's columns of the identity, e minimises |B'(T - Ee)|.
// This class keeps the triangular factor S of B'E, and the rotated B'T beside it. A narrower model
// has more directions in B, and adding rows to a QR factor is stable, so widths run downwards.
//
// S is singular where the model can fit held-out rows without touching a training row. Rows of the
// fold that may be part of such a direction are `suspects`, and are ordered last.
#pragma once

#include "fastelm/sweep/basis.hpp"
#include "fastelm/sweep/spectrum.hpp"

namespace fastelm::sweep {

class FoldFactor {
 public:
  FoldFactor() = default;
  // B is what lies outside the whole basis. `residual` is T - QQ'T. Pivots of S up to
  // `least_pivot` make suspects.
  FoldFactor(Team& team, const Basis& basis, ConstView residual, Index first, Index count,
             double least_pivot);
  FoldFactor clone() const;

  Index suspects() const { return s_.rows - safe_; }

  // Adds `directions` (all rows x how many) to B. `coordinates` is directions' * T.
  void add(Team& team, ConstView directions, ConstView coordinates);

  // The estimate of |S^-1|_F.
  double inverse_norm(Team& team) const;
  // The estimate of |G Q_k' S^-1|_F, which with |G|_F bounds the training rows' pseudo-inverse.
  double training_inverse_norm(Team& team, ConstView q, ConstView skeleton) const;

  // The largest error that the basis's loss of orthogonality leaves in e, to first order.
  // `coordinates` is Q'T.
  double error_from_loss(Team& team, const Basis& basis, ConstView coordinates) const;

  // Writes e, where S is safely invertible.
  void solve(Team& team, View errors) const;
  // Writes e for any S: directions in which the training rows have a singular value under `cutoff`
  // are set by the least norm of the output weights. `coordinates` is Q'T.
  void solve_least_norm(Team& team, ConstView q, ConstView coordinates, const Spectrum& spectrum,
                        double cutoff, View errors) const;

 private:
  void start_from_gram(Team& team, ConstView q, ConstView residual);
  void clear_suspects(Team& team);
  View sides() { return s_.columns(s_.rows, s_.cols - s_.rows); }
  ConstView sides() const { return s_.columns(s_.rows, s_.cols - s_.rows); }
  ConstView own_rows(ConstView a) const { return a.row_range(first_, s_.rows); }
  // Back-substitutes the safe rows, given the suspects' rows of x and the safe rows' right side.
  void complete(Team& team, View x) const;
  Matrix in_row_order(ConstView x) const;

  Index first_ = 0, safe_ = 0;
  double least_pivot_ = 0;
  std::vector<Index> order_;  // the fold's row behind each column of S
  Matrix s_;
};

}  // namespace fastelm::sweep
