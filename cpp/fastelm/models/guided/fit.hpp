// The guided ELM behind AutoELMClassifier and AutoELMRegressor. docs/auto.md describes the method.
//
// Several small ELMs are fitted, whose random neurons are drawn where the data needs them, and are
// then added up. The result is one wide hidden layer with one linear readout.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct Fitted {
  // The outputs are the sum of the parts' weighted neurons and of `intercept`, in which the parts'
  // own intercepts are included. They are logits, one for each class, or in the targets' units.
  std::vector<Part> parts;
  Matrix intercept;
  std::vector<Difference> differences;  // the inputs that the parts' warps number after X's columns
  bool has_splits = true;               // without any, nothing can be judged, and no part is fitted
  std::vector<double> importance;       // of each column of X; all zero if the model is a constant
  // For numeric targets, the errors (n_outputs x n) of the held-out rows, and those rows' weights.
  Matrix residuals;
  std::vector<double> residual_weights;
};

// Time grows about in proportion to `effort`, whose usual value is 1. The result depends on the
// seed and the set of weighted rows, but not on their order, on their units or on the number of
// threads.
Fitted fit(Team& team, Problem problem, double effort, std::uint64_t seed);

}  // namespace fastelm::guided
