// What AutoELM is fitted to.
#pragma once

#include "fastelm/evidence/examples.hpp"

namespace fastelm::guided {

// The arrays are borrowed. Any of those after the targets may be empty.
struct Table {
  UserMatrix x;  // finite, in any units
  Targets targets;
  std::span<const double> weights = {};        // of each row
  std::span<const double> class_weights = {};  // of each class
  // For each column of X, the user's column that it encodes. Columns with the same origin, such as
  // the indicators of a text column, stand side by side and make one value together.
  Indices origins = {};
  // In ascending order, the columns of X that number the categories of their origin, from 0. A
  // negative code is a category that is not known. No member takes a code for a quantity.
  Indices codes = {};

  // Rows that share a group are held out together, and without groups each row stands alone. If the
  // rows may hold copies, rows/related.hpp finds their groups and which of them recur by chance.
  Indices groups = {};
  bool groups_are_copies = false;  // and not the user's own, such as patients
  // For a row whose values recur by chance, how many separate observations it stands for. Those are
  // held out one by one, whatever its group. It is zero for any other row.
  std::span<const double> recurrences = {};
  // Of each row, if the model is to predict later ones. The latest rows are then held out.
  std::span<const double> times = {};

  bool classifies() const { return targets.labels != nullptr; }
  // Two classes need only one output, the second's against the first.
  Index n_fitted_outputs() const {
    return classifies() && targets.n_outputs == 2 ? 1 : targets.n_outputs;
  }

  double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }
  double class_weight(Index row) const {
    return classifies() && !class_weights.empty() ? class_weights[targets.labels[row]] : 1;
  }
  bool is_present(Index row) const { return weight(row) > 0 && class_weight(row) > 0; }
  bool is_code(Index column) const { return std::ranges::binary_search(codes, column); }
  Index group(Index row) const { return groups.empty() ? row : groups[row]; }
  double recurrences_of(Index row) const { return recurrences.empty() ? 0 : recurrences[row]; }
};

// x[column] - factor x[other], of two columns of X.
struct Difference {
  Index column, other;
  double factor;
};

// The members' inputs are the columns of X, and then some differences of them.
struct WidenedTable : Table {
  std::vector<Difference> differences = {};

  Index n_inputs() const { return x.n_columns + std::ssize(differences); }
  Index origin(Index input) const {
    if (input >= x.n_columns) return -input;
    return origins.empty() ? input : origins[input];
  }

  // Calls visit(input, value) for a row's stored entries, but for its codes, and its differences.
  template <class Visit>
  void for_inputs(Index row, const Visit& visit) const {
    auto code = codes.begin();
    x.for_entries(row, [&](Index j, double value) {
      while (code != codes.end() && *code < j) ++code;
      if (code == codes.end() || *code != j) visit(j, value);
    });
    for (Index k = 0; k < std::ssize(differences); ++k) {
      const auto [column, other, factor] = differences[k];
      visit(x.n_columns + k, x.at(row, column) - factor * x.at(row, other));
    }
  }
};

}  // namespace fastelm::guided
