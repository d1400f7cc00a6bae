// The size of H at every width, from which the cutoffs follow.
#pragma once

#include "fastelm/sweep/problem.hpp"

namespace fastelm::sweep {

// Frobenius norms of the first sizes[s] columns, as base-2 logarithms: an activation that grows
// exponentially can spread one H over the whole range of a double. A zero matrix gives -infinity.
class LogNorms {
 public:
  LogNorms(Team& team, ConstView h, const Folds& folds, Indices sizes);

  double whole(Index s) const { return whole_[s]; }
  double held_out(Index s, Index fold) const { return groups_(fold, s); }
  double training(Index s, Index fold) const;

 private:
  double combine(Index s, Index without) const;

  Matrix groups_;  // a row per fold, and one for the rows that always train
  std::vector<double> whole_;
};

// Sets each width's norm and cutoff. The norm is a lower bound on sigma_max, from power iteration.
void set_cutoffs(Team& team, const Problem& problem, Widths& widths);

}  // namespace fastelm::sweep
