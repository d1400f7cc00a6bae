// From the blended members to a model that takes the user's X and answers in the targets' units.
#pragma once

#include "fastelm/models/guided/members/ensemble.hpp"
#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

// From the outputs that were fitted to those that were asked for. The one logit of two classes is
// shared out between them.
Matrix in_users_terms(const Table& table, const StandardTargets& targets, ConstView fitted);

std::vector<Trial> trials_of(const Data& data, const Ensemble& ensemble);

// With every readout solved again from all the rows.
Model assemble(const Data& data, const Ensemble& ensemble);

// The model that ignores X.
Model constant_model(const Table& table, std::span<const Row> rows);

}  // namespace fastelm::guided
