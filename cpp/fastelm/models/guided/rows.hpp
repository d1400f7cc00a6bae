// The training rows in an order and form that depend on their contents alone.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/linalg/dense.hpp"
#include "fastelm/models/guided/random.hpp"
#include "fastelm/models/guided/tuning.hpp"

namespace fastelm::guided {

// x[column] - factor x[other], of two columns of X.
struct Difference {
  Index column, other;
  double factor;
};

struct Problem {
  UserMatrix x;
  const Index* origins = nullptr;         // for each column of X, the user's column that it encodes
  Index n_outputs = 0;                    // classes, or numeric targets
  const Index* labels = nullptr;          // a class for each row ...
  const double* values = nullptr;         // ... or else n_outputs x N targets
  const double* weights = nullptr;        // one for each row
  const double* class_weights = nullptr;  // one for each class, if there are labels
  // Rows that share a group are held out together. The groups' numbers mean nothing.
  const Index* groups = nullptr;
  bool groups_are_copies = false;  // as they are unless the user gave groups
  // For a row whose values recur by chance, how many separate observations it stands for. Those
  // are held out one by one, whatever its group. It is zero for any other row.
  const double* recurrences = nullptr;
  // The members' inputs are the columns of X, and then these, which `fit` finds.
  std::vector<Difference> differences = {};

  double class_weight(Index row) const { return labels ? class_weights[labels[row]] : 1; }
  // Two classes need only one output, the second's against the first.
  Index n_fitted_outputs() const { return labels && n_outputs == 2 ? 1 : n_outputs; }

  Index n_inputs() const { return x.n_columns + std::ssize(differences); }
  // Inputs with the same origin, such as the indicators of a text column, make one value together.
  Index origin(Index input) const { return input < x.n_columns ? origins[input] : -input; }

  // Calls visit(input, value) for a row's stored entries and its differences.
  template <class Visit>
  void for_inputs(Index row, const Visit& visit) const {
    x.for_entries(row, visit);
    for (Index k = 0; k < std::ssize(differences); ++k) {
      const auto [column, other, factor] = differences[k];
      visit(x.n_columns + k, x.at(row, column) - factor * x.at(row, other));
    }
  }
};

struct Row {
  Index source;   // in X
  double weight;  // without that of its class
  double recurrences = 0;
};

struct DistinctRows {
  std::vector<Row> rows;
  std::uint64_t fingerprint = 0;  // a hash of them all, which only one who has them can compute
};

// The distinct rows of positive weight, shuffled by a hash of their cells' ranks. Copies become one
// row with their weights summed, so a weight of 2 equals a repeated row. The order of the rows in
// X, the units of the columns and the rounding of the cells are no matter.
DistinctRows distinct_rows(Team& team, const Problem& problem, Random random);

// The fit makes thousands of choices between close rivals, and one that falls the other way changes
// all that follow. So it sees numbers of unit spread to three decimals only, which a change in the
// later digits of the data seldom reaches.
inline double coarse(double value) {
  using namespace tuning::rows;
  return std::floor(value * kCoarseSteps + kNearlyHalf) / kCoarseSteps;
}

// What the members are fitted to, with a column for each row: indicators of the classes, or targets
// of mean 0 and variance 1. A numeric target is offset + spread * value.
struct Targets {
  FloatMatrix values;
  std::vector<float> weights;  // with the classes' weights, and of mean 1
  std::vector<double> offset, spread;
};

Targets targets_of(const Problem& problem, std::span<const Row> rows);

}  // namespace fastelm::guided
