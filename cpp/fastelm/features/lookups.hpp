// Inputs that are looked up by the values of one or more columns, such as a category's mean target.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm {

// Gives a cell of `column` a code: the place of the value that it lies within `tolerance` of.
struct Codebook {
  Index column;
  std::vector<double> values;  // ascending, and over twice the tolerance apart
  double tolerance;

  Index size() const { return std::ssize(values); }
  Index code(double cell) const;  // or size(), for a cell that is none of the values
};

// A row's key has a digit for each codebook, which is its code in the base size() + 1. The last is
// the lowest. If that is keys[k], then levels(:, k) is added to the `outputs`.
struct Lookup {
  std::vector<Index> codebooks;
  std::vector<Index> keys;  // ascending
  std::vector<Index> outputs;
  std::vector<double> levels;  // outputs x keys
};

// Every output starts at zero, which is therefore the answer for a value that is not known.
struct Lookups {
  Index n_outputs = 0;
  std::vector<Codebook> codebooks;
  std::vector<Lookup> tables;

  // Throws std::invalid_argument unless the parts fit together, and fit so many columns.
  void check(Index n_columns) const;

  // The outputs (n_outputs x n) for the rows `x` (n_columns x n), on the calling thread.
  void fill(ConstView x, View out) const;

  // Puts the outputs of `more` after these.
  void append(const Lookups& more);
};

}  // namespace fastelm
