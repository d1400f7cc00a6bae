// Each row's prediction, split among the user's columns by their Shapley values.
//
// A set of columns is worth the model's mean answer when they have the row's cells and the others
// a background row's. The answer is a target's mean, or log(p / (1 - p)) for the second of two
// classes or the predicted one of more.
//
// Against each background row, only the columns that differ from it play. A few are tried in all
// their subsets. More are walked from the row to the background and back in one random order, which
// is exact for the effects of single columns and of pairs. The subsets of the strongest few then
// correct that for what those do together.
#pragma once

#include "fastelm/models/guided/trust/probe.hpp"

namespace fastelm::guided {

// `origins` gives each column of X its place among the `n_origins`, and `background` has a column
// for each of its rows. The result has a column for each row of X, which adds up to its answer: a
// value for each origin, and then the background's mean answer. It depends on no other row.
Matrix explain(Team& team, const ModelView& model, Indices origins, Index n_origins,
               ConstView background, const UserMatrix& x);

}  // namespace fastelm::guided
