// Householder QR for a team, in the compact form Q = I - V T V' (Schreiber and Van Loan, 1989).
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm {

// A run of reflectors that acts on the rows from `first` down. V is held in full, with its unit
// diagonal and the zeros above it, so that applying it takes only products.
struct Reflectors {
  Index first = 0;
  ConstView v;
  Matrix t;
};

// Factors a panel (rows >= cols) by halves. V replaces it, and its triangle goes to `r`.
Reflectors factor_panel(Team& team, View panel, View r);
// C = op(Q) C
void reflect(Team& team, const Reflectors& reflectors, Op op, View c);

// Extends `earlier` by the reflectors that follow it, whose V lies beside its own in one matrix.
void join(Team& team, Reflectors& earlier, const Reflectors& later);
// Replaces the V of consecutive panels, which fill the columns of `v`, by those columns of Q.
void form_q(Team& team, const std::vector<Reflectors>& panels, View v);

// A = QR for any shape, with k = min(rows, cols). Cost: 2 rows cols^2 - 2/3 cols^3 when tall.
class Qr {
 public:
  // It stops early, with a smaller k, once the Frobenius norm of the rest is under `negligible`.
  Qr(Team& team, Matrix a, double negligible = 0);

  Matrix r;  // k x cols, zero below the diagonal

  Index rows() const { return v_.rows; }
  // Q [Y; 0]
  Matrix expand(Team& team, ConstView y) const;
  void apply(Team& team, Op op, View c) const;  // C = op(Q) C, with the square Q
  Matrix thin_q(Team& team) &&;                 // rows x k, built in the place of V

 private:
  Matrix v_;
  std::vector<Reflectors> panels_;
};

// Replaces R by the triangular factor of [R; rows], destroying `rows`. R may have more columns
// than rows (targets that ride along). Cost: 2 (new rows) cols^2.
void absorb_rows(Team& team, View r, View rows);
// The same for the rows of another such triangle, and any `more`. Cost: about order^3.
void absorb_triangle(Team& team, View r, ConstView other, ConstView more = {});
// The triangular factor of [root * I  0; R], which adds root^2 I to R'R.
Matrix with_ridge(Team& team, ConstView r, double root);

// Householder steps on the longest of the first `candidates` columns, while that is longer than
// `longest` or all that remain are together longer than `total`. The other columns ride along.
struct Pivots {
  Index count = 0;
  std::vector<Index> order;  // the original place of each candidate
};
Pivots pivoted_qr(Team& team, View a, Index candidates, double longest, double total);

}  // namespace fastelm
