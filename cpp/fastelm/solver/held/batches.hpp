// Which widths and folds can share a factorisation of H.
//
// Its rounding errors follow the largest rows and neurons in it. So widths share one only while
// their neurons keep one scale. And a fold that holds out rows far larger than the rest (an outlier
// under an exponential activation) needs its own, since its cutoff lies under those errors.
// So does a fold with a row of next to no weight, since weighting would erase its outputs.
#pragma once

#include <set>

#include "fastelm/solver/problem.hpp"

namespace fastelm::solver {

struct Batch {
  Index fold;  // the fold that is solved apart, or -1 in a batch that the folds share
  // log2 of a typical neuron's length on the training rows, which is -infinity if they are all
  // zero, and on the unweighted held-out rows if that is larger.
  double log_length, log_test_length;
  Widths widths = {};
  std::set<std::pair<Index, Index>> left_apart = {};  // (neurons, fold) that another batch has

  // Each width and fold is answered by exactly one batch.
  bool answers(const Width& width, Index k) const {
    return fold < 0 ? !left_apart.contains({width.neurons, k}) : fold == k;
  }
};

// `roots` are the square roots of the rows' weights, the largest near 1.
// The shared batches come first, since what they find can make the others unnecessary.
std::vector<Batch> group_by_scale(Team& team, const Problem& problem, std::span<const double> roots,
                                  WidthSpan widths);

}  // namespace fastelm::solver
