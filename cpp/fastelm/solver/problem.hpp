// What the routes of the sweep share: the problem, its folds, and the widths to be solved.
#pragma once

#include "fastelm/linalg/dense.hpp"
#include "fastelm/solver/tolerances.hpp"
#include "fastelm/solver/tuning.hpp"

namespace fastelm::solver {

// H, read-only to all but its last user. That one may take it as workspace, which costs a copy
// only if H is borrowed.
class Hidden : public ConstView {
 public:
  static Hidden borrowed(ConstView h) { return Hidden(h); }
  Hidden(Matrix h = {}) : ConstView(h), storage_(std::move(h)) {}

  // Row i becomes the old row order[i], and `extra_rows` of zeros follow. Only the first `width`
  // columns remain. Returns the result, which may be written for as long as this object lives.
  View rearrange(Team& team, Indices order, Index width, Index extra_rows = 0);

 private:
  explicit Hidden(ConstView h) : ConstView(h) {}
  Matrix storage_;  // empty if H is borrowed
};

// The rows, listed fold by fold. Those after the last fold always train.
struct Folds {
  std::vector<Index> rows;
  std::vector<Index> starts;  // where each fold starts in `rows`, then those that always train

  static Folds from_ids(Indices fold_ids);
  // Consecutive rows in groups of these lengths, the last of which always trains.
  static Folds consecutive(Indices lengths);

  Index count() const { return std::ssize(starts) - 1; }
  Index size(Index k) const { return std::ssize(of(k)); }
  Indices of(Index k) const;  // k == count() gives the rows that always train
  Indices held_out() const { return Indices(rows).first(starts.back()); }
  Index training_rows(Index k) const { return std::ssize(rows) - size(k); }
  Index largest() const;
  Index most_training_rows() const;
};

struct Problem {
  Hidden h;     // N x L, with squares far from overflow and underflow
  ConstView t;  // N x M
  Folds folds;
  double alpha = 0;
  // If set, the first column of H is the intercept's, about as long as a neuron's. Its weight is
  // free: it counts neither in the ridge nor in the norm that the pseudo-inverse makes least.
  bool intercept = false;
  ConstView gram = {};  // H'H, if it was computed for several penalties to share

  Problem borrowed() const { return {Hidden::borrowed(h), t, folds, alpha, intercept, gram}; }
};

struct Width {
  Index size = 0;     // how many columns of H the model uses
  Index neurons = 0;  // how many neurons those stand for, before compression or an intercept
  View out = {};      // N x M; a route that solves this width writes the held-out rows
  double norm = 0;    // an estimate of sigma_max of those columns
  double cutoff = 0;  // max(training rows, neurons) * eps * norm
};
using Widths = std::vector<Width>;  // ascending
using WidthSpan = std::span<const Width>;

// Widths with storage of their own for their outputs, which start as zeros.
struct Outputs {
  Outputs(WidthSpan originals, Index rows, Index targets);
  Matrix storage;
  Widths widths;
};

// to(i, :) = from(rows[i], :). The two may be one matrix, if `rows` is a permutation.
void gather_rows(Team& team, ConstView from, Indices rows, View to);
Matrix gather_rows(Team& team, ConstView from, Indices rows);
// to(rows[i], :) = from(i, :)
void scatter_rows(ConstView from, Indices rows, View to);

}  // namespace fastelm::solver
