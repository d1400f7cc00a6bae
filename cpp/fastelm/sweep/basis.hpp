// H = QC with orthonormal Q, nested: the first rank_at(L) columns of Q span the first L of H.
#pragma once

#include <optional>

#include "fastelm/sweep/problem.hpp"

namespace fastelm::sweep {

// A run of neurons. Those that added a direction come first, and have their columns of C in the
// skeleton. The others have them here, cut off below the last direction that they reach.
struct Step {
  Index end = 0;  // neurons so far
  Matrix c;       // (rank so far) x (neurons of this step that added no direction)
};

struct Basis {
  View q;
  Matrix storage;         // of Q, unless that took the place of H
  Matrix complement;      // the directions outside Q, where they are few
  bool complete = false;  // whether Q and the complement span everything
  std::vector<Step> steps;
  // The columns of C that added a direction: a triangle, none of whose leading blocks has a smaller
  // singular value above that of H at the same width.
  Matrix skeleton;
  double loss = 0;   // an estimate of |Q'Q - I|_F beyond rounding
  double alpha = 0;  // if Q lacks its ridge rows, sqrt(alpha) skeleton^-1

  // (Q'Q - I) c, ridge rows included, for a basis from Cholesky.
  Matrix defect(Team& team, ConstView c) const;

  // C' for the steps [first, end), padded with zeros to `cols` columns.
  Matrix neurons_as_rows(Index first, Index end, Index cols) const;
  Index step_at(Index size) const;
  Index rank_at(Index size) const { return steps[step_at(size)].c.rows; }
};

// By Householder steps, for any rank and condition. A neuron adds a direction only if what is new
// in it could matter at the cutoffs of `widths`. Q replaces `h`. Cost: 4 N L rank, at most 4 N L^2.
Basis reveal_basis(Team& team, View h, const Widths& widths);

// From R'R = H'H + alpha I, at half that cost: Q = H R^-1, with its rows in the given order. With a
// ridge, that is the top of the basis of [H; sqrt(alpha) I]. None if H is too ill-conditioned.
std::optional<Basis> cholesky_basis(Team& team, ConstView h, Indices order, double alpha,
                                    const Widths& widths);

}  // namespace fastelm::sweep
