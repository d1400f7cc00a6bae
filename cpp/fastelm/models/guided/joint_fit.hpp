// One fit of all the members and their blend, in which every output shares the same neurons.
#pragma once

#include "fastelm/models/guided/fit.hpp"
#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct JointFit {
  Model model;                          // which has no groups if it is a constant
  std::string_view why_constant = {};   // if it is
  std::vector<double> importance = {};  // of each column of X
  Matrix background = {};
  ErrorModel errors = {};  // if the whole model has one numeric target
  // For numeric targets: each one's root mean square error over its standard deviation.
  std::vector<double> noise = {};
  bool misses_a_late_change = false;  // see drift.hpp
};

// Of a table that `fit` has checked. The model that it is to join has `n_model_outputs`, which
// matters only to the memory that it reserves.
JointFit fit_jointly(Team& team, const Table& table, const Options& options, Index n_model_outputs);

// The sizes that a fit will have if no rows are copies and every column varies.
Shape expected_shape(const Table& table, double effort, int n_threads);

Footprint joint_footprint(const Shape& shape);

}  // namespace fastelm::guided
