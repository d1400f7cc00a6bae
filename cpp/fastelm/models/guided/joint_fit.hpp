// One fit of all the members and their blend, in which every output shares the same neurons.
#pragma once

#include "fastelm/models/guided/fit.hpp"
#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct JointFit {
  // The outputs are the sum of the terms and of `intercept`, which includes the terms' own. They
  // are logits, one for each class, or in the targets' units.
  std::vector<Term> terms;
  Matrix intercept;
  std::string_view why_constant;   // if there are no terms
  std::vector<double> importance;  // of each column of X

  // For numeric targets: the errors (n_outputs x n) of the held-out rows, those rows' weights, and
  // each target's root mean square error over its standard deviation.
  Matrix residuals;
  std::vector<double> residual_weights, noise;
};

// Of a table that `fit` has checked. The model that it is to join has `n_model_outputs`, which
// matters only to the memory that it reserves.
JointFit fit_jointly(Team& team, const Table& table, const Options& options, Index n_model_outputs);

// The sizes that a fit will have if no rows are copies and every column varies.
Shape expected_shape(const Table& table, double effort, int n_threads);

Footprint joint_footprint(const Shape& shape);

}  // namespace fastelm::guided
