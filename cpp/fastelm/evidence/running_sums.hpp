// Sums that rows join and leave, and that know how far they are rounded.
//
// Entry (i, j) of a scatter is off by about eps sqrt(d_i d_j), where d is its diagonal. Taking rows
// away shrinks the sums but not their errors, so here d is the largest diagonal ever held. The
// errors of separate steps are independent, and grow with the root of their number.
#pragma once

#include "fastelm/evidence/summary.hpp"

namespace fastelm {

struct RunningSums {
  Index n_neurons = 0;
  Index n_rows = 0;   // of positive weight. With none, the other fields are empty too.
  Index n_steps = 0;  // the additions, removals and merges so far
  // The rows [h; t] are measured from `origin`, which follows their mean. The scatter's own mean is
  // the remainder, so two large means keep every digit of their difference.
  Matrix origin;
  Summary scatter;  // with Tc'Tc
  // For each column, a power of two above any squares held so far; and the same of the weight.
  Matrix most_squares;
  double most_weight = 0;

  Index length() const { return origin.rows; }
  Index n_outputs() const { return length() - n_neurons; }
  double mean(Index j) const { return origin(j, 0) + scatter.mean(j, 0); }
  // sum_i w_i h_ij^2
  double uncentred_squares(Index j) const;
  // d_j. It also covers the last digits of the rows themselves, which centring lays bare.
  double rounding_scale(Index j) const;
  // Whether rows that have left were so large that their rounding swamps those that remain.
  bool is_swamped() const;
};

// The next three leave the sums as they were if they throw. Where the numbers of outputs differ,
// the missing targets are zero.

// Cost: N L^2. A few rows are added in place, and more take one further triangle of memory.
void add_rows(Team& team, RunningSums& sums, const RowSource& source, Index n_rows);

// Throws std::invalid_argument if no set of rows could have the sums that would remain. That check
// costs L^3 / 3, and two further triangles.
void remove_rows(Team& team, RunningSums& sums, const RowSource& source, Index n_rows);

void add_sums(Team& team, RunningSums& sums, const RunningSums& other);

// About the most bytes that adding, or removing, this many rows allocates; and that a merge does.
double change_bytes(const RunningSums& sums, Index length, Index n_rows, bool removes, int threads);
double merge_bytes(const RunningSums& sums, const RunningSums& other);

}  // namespace fastelm
