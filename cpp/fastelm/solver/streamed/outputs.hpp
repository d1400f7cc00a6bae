// The last pass of a streamed route: the outputs of one fold's models for its held-out rows.
#pragma once

#include "fastelm/solver/streamed/blocks.hpp"

namespace fastelm::solver {

// How many values Blocks::hold_out returns for these models.
Index count_largest(std::span<const FoldModels> models);

// The fitted models' outputs, laid out as in HeldOut. Raises the values in `largest`, which begins
// with those of these models. H is made once for all of them, a few rows at a time.
Matrix model_outputs(Team& team, const RowSource& source, Indices rows,
                     std::span<const FoldModels> models, std::span<double> largest);

}  // namespace fastelm::solver
