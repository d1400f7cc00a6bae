// The training rows in an order and form that depend on their contents alone.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/guided/random.hpp"
#include "fastelm/linalg/dense.hpp"

namespace fastelm::guided {

struct Problem {
  UserMatrix x;
  Index n_outputs = 0;                    // classes, or numeric targets
  const Index* labels = nullptr;          // a class for each row ...
  const double* values = nullptr;         // ... or else n_outputs x N targets
  const double* weights = nullptr;        // one for each row
  const double* class_weights = nullptr;  // one for each class, if there are labels
  // Rows that share a group are held out together. The groups are either the user's, or else sets
  // of equal and nearly equal rows, whose numbers mean nothing.
  const Index* groups = nullptr;
  bool groups_are_copies = false;

  double class_weight(Index row) const { return labels ? class_weights[labels[row]] : 1; }
  // Two classes need only one output, the second's against the first.
  Index n_fitted_outputs() const { return labels && n_outputs == 2 ? 1 : n_outputs; }
};

struct Row {
  Index source;   // in X
  double weight;  // without that of its class
};

// The distinct rows of positive weight, shuffled by a hash of their contents. Copies become one row
// with their weights summed, so a weight of 2 equals a repeated row, and the order of X is no
// matter.
std::vector<Row> distinct_rows(Team& team, const Problem& problem, Random random);

// What the members are fitted to, with a column for each row: indicators of the classes, or targets
// of mean 0 and variance 1. A numeric target is offset + spread * value.
struct Targets {
  FloatMatrix values;
  std::vector<float> weights;  // with the classes' weights, and of mean 1
  std::vector<double> offset, spread;
};

Targets targets_of(const Problem& problem, std::span<const Row> rows);

}  // namespace fastelm::guided
