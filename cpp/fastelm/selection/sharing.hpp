// Which folds can share the scaling, and so the hidden matrix, of all the rows.
//
// An estimator learns its columns' bounds and scaling from its training rows. A fold may borrow
// those of all the rows only where that cannot matter. It gets a matrix of its own if
//
// - a column varies in that fold alone, so that the estimator would ignore it;
// - the fold has a cell beyond the bounds that the other rows set, or
// - without the fold, a column's scaling changes by more than chance (`departs_from`).
#pragma once

#include "fastelm/rows/scaler.hpp"

namespace fastelm::selection {

// Whether some column is scaled otherwise, by enough to matter and by more than chance. `error` is
// the standard error that chance gives a column's mean, against its deviation.
bool departs_from(const Scaling& scaling, const Scaling& other, double error);

// What sharing depends on. The rows may lie elsewhere, so two of these are questions to their
// owner.
struct Columns {
  using Listener = std::function<void(const ColumnStatistics&)>;

  ColumnStatistics whole;
  // Given a part from 0 for each row, it tells the statistics of each part in turn.
  std::function<void(Indices parts, const Listener&)> by_part;
  // A row with each column's least value, and one with its greatest.
  std::function<std::vector<Index>()> extreme_rows;
  std::span<const bool> indicators = {};
  // For each column whose wild cells were replaced, the rows that had them. An estimator replaces
  // them in the same way only if it trains on `least_wild_rows` of them.
  std::vector<Indices> wild_rows = {};
  Index least_wild_rows = 0;
};

// Whether each fold needs a matrix of its own. `fold_ids`, from 0, partition the rows.
std::vector<bool> folds_apart(const Columns& columns, Indices fold_ids,
                              std::span<const double> weights, Scale scale, bool classifies);

}  // namespace fastelm::selection
