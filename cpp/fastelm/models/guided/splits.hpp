// The ways to divide the rows into those that guide a model and those that judge it.
//
// Leave-one-out error is optimistic once the neurons have been chosen with the targets in view. So
// every choice is judged on held-out rows, which join the others only for the last solve.
#pragma once

#include "fastelm/models/guided/rows.hpp"

namespace fastelm::guided {

struct Split {
  std::vector<Row> rows;  // the guiding rows in random order, and then the held-out ones
  std::vector<Index>
      clusters;  // of each row: a number that is the same for rows that stay together
  Index n_guides = 0;
  Index n_records = 0;  // the guiding rows, with each set of near copies counted once
  Targets targets;

  Index n_rows() const { return std::ssize(rows); }
  Index n_held_out() const { return n_rows() - n_guides; }
};

// Each split holds out another fold. Few rows get several splits, so that enough rows judge.
// There are none if the rows are all copies of one, or all in one group.
//
// A fold takes whole groups, and folds have like shares of each class.
std::vector<Split> make_splits(Team& team, const Problem& problem, std::span<const Row> rows,
                               double effort, Random random);

}  // namespace fastelm::guided
