// Fitting an ELM batch by batch: each batch is added to the evidence, which can be solved at any
// time. A row costs L^2 and a solve L^3.
#pragma once

#include "fastelm/models/elm/readout.hpp"

namespace fastelm::elm {

// The evidence of the earlier rows, if any, and the batch together. Its sample has at most
// kKeptRows. A large batch is summed into the scatter form, if that loses nothing under the penalty
// `alpha` (missing if automatic). Otherwise the summary is triangular, which is accurate under any.
Evidence add_batch(Team& team, const Evidence* earlier, const Examples& batch,
                   std::optional<double> alpha = 0.0, Trace* trace = nullptr);

// For when the rows are gone. If the penalty is too small for a summary in the scatter form, that
// is factored, and the result inherits its rounding errors.
Readout solve_evidence(Team& team, const Evidence& evidence, const Penalty& penalty,
                       const Task& task, Trace* trace = nullptr);

}  // namespace fastelm::elm
