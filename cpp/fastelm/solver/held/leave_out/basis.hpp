// H = QC with orthonormal Q. The basis is nested: the first rank_at(L) columns of Q span the first
// L columns of H, so one factorisation serves every width.
#pragma once

#include <optional>

#include "fastelm/solver/problem.hpp"

namespace fastelm::solver {

// Consecutive neurons that were factored together. Those that added a direction to Q are ordered
// first, and have their columns of C in Basis::triangle. The others have theirs here.
struct Block {
  Index end = 0;     // the number of neurons up to the end of this block
  Matrix dependent;  // (rank at that point) x (neurons of this block that added no direction)

  Index rank() const { return dependent.rows; }
};

struct Basis {
  Hidden q;               // N x rank
  Matrix complement;      // the directions outside Q, if they are few
  bool complete = false;  // whether Q and the complement span everything
  std::vector<Block> blocks;
  // The columns of C that added a direction, which form an upper triangle. At each width, the least
  // singular value of its leading block is a lower bound on the least nonzero one of H.
  Matrix triangle;
  double loss = 0;  // from Cholesky, the loss of orthogonality: an estimate of |Q'Q - I|_F
  // From Cholesky, the ridge. Q then lacks its last L rows, which are sqrt(alpha) triangle^-1.
  double alpha = 0;
  bool intercept = false;   // from Cholesky, whether the first of those rows is zero instead
  double first_length = 0;  // of the first column of H, as a scale for what is negligible

  // (Q'Q - I) c, with those last rows included.
  Matrix defect(Team& team, ConstView c) const;

  // C' for the blocks [first, end), padded with zeros to `cols` columns.
  Matrix neurons_as_rows(Index first, Index end, Index cols) const;
  Index block_at(Index size) const;
  Index rank_at(Index size) const { return blocks[block_at(size)].rank(); }
};

// By Householder reflections, for any rank and condition. A neuron adds a direction only if its
// part outside Q could matter at the cutoffs of `widths`. Q overwrites `h`. Cost: 4 N L rank.
Basis householder_basis(Team& team, View h, WidthSpan widths);

// From R'R = H'H + alpha I, at half that cost: Q = H R^-1, with its rows in fold order. With a
// ridge, that is the top of the basis of [H; sqrt(alpha) I]. None if H is too ill-conditioned.
std::optional<Basis> cholesky_basis(Team& team, const Problem& problem, WidthSpan widths);

}  // namespace fastelm::solver
