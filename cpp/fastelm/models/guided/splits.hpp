// The ways to divide the rows into those that guide a model and those that judge it.
//
// Leave-one-out error is optimistic once the neurons have been chosen with the targets in view. So
// every choice is judged on held-out rows, which join the others only for the last solve.
#pragma once

#include "fastelm/models/guided/footprint.hpp"
#include "fastelm/models/guided/rows.hpp"

namespace fastelm::guided {

struct Split {
  std::vector<Row> rows;  // the guiding rows in random order, and then the held-out ones
  // Of each row: a number that is the same for rows that stay together.
  std::vector<Index> clusters;
  Index n_guides = 0;
  Index n_records = 0;  // the guiding rows, with each set of near copies counted once
  StandardTargets targets;

  Index n_rows() const { return std::ssize(rows); }
  Index n_held_out() const { return n_rows() - n_guides; }
};

// Each split holds out another fold. Few rows get several splits, so that enough rows judge.
// There are none if the rows are all copies of one, or all in one group.
// A fold takes whole groups, and folds have like shares of each class. If the rows have times, each
// split instead holds out all from some time on, and parts a group only if no near cut avoids that.
std::vector<Split> make_splits(Team& team, const Table& table, std::span<const Row> rows,
                               double effort, Random random);

struct SplitSizes {
  Index n_rows, n_guides, n_splits;
};

// What `make_splits` gives if no rows are copies and no groups are large.
SplitSizes expected_splits(const Table& table, double effort);

// Of finding the distinct rows and splitting them.
Footprint splits_footprint(const Shape& shape);

}  // namespace fastelm::guided
