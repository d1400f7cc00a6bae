// What the routes of the sweep share: the problem, its folds, and the widths still to be solved.
#pragma once

#include "fastelm/linalg/dense.hpp"

namespace fastelm::sweep {

// Rows listed fold by fold. Those after the last fold always train.
struct Folds {
  std::vector<Index> rows;
  std::vector<Index> starts;  // of each fold in `rows`, then of the rows that always train

  static Folds from_ids(Indices fold_ids);
  // Consecutive rows in groups of these lengths, the last of which always trains.
  static Folds consecutive(Indices lengths);

  Index count() const { return std::ssize(starts) - 1; }
  Index size(Index k) const { return std::ssize(of(k)); }
  Indices of(Index k) const;  // k == count() gives the rows that always train
  Index training_rows(Index k) const { return std::ssize(rows) - size(k); }
  Index most_training_rows() const;
};

struct Problem {
  ConstView h;  // N x L, with squares far from overflow and underflow
  ConstView t;  // N x M
  Folds folds;
  double alpha = 0;
  double* spare = nullptr;  // h.data, if the last route may use H's memory as its own
};

struct Width {
  Index size = 0;     // columns of H
  Index neurons = 0;  // that they stand for: more, if H is condensed
  View out;           // N x M: receives the outputs of held-out rows
  double norm = 0;    // about sigma_max of those columns
  double cutoff = 0;  // max(training rows, neurons) * eps * norm
  // If given, it is set once the distinct rows prove independent, clear of the cutoff.
  char* interpolates = nullptr;
};
using Widths = std::vector<Width>;  // ascending

// Where singular values crowd the cutoff, the definition has no sharp edge to match, and a ridge
// stands in for it. One ridge serves the cutoffs from its own size up to this many times more.
inline constexpr double kSoftSpan = 3;

// Copies of `widths` whose outputs have `rows` rows, and go to storage of their own.
struct ScratchWidths {
  ScratchWidths(const Widths& originals, Index rows);
  Matrix storage;
  Widths widths;
};

// to(i, :) = from(rows[i], :). The two may be one matrix, if `rows` is a permutation.
void gather_rows(Team& team, ConstView from, Indices rows, View to);
Matrix gather_rows(Team& team, ConstView from, Indices rows);
// to(rows[i], :) = from(i, :)
void scatter_rows(ConstView from, Indices rows, View to);

}  // namespace fastelm::sweep
