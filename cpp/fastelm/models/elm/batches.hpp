// Fitting an ELM batch by batch: each batch is added to the evidence, which can be solved at any
// time. A row costs L^2 and a solve L^3; running.hpp has a solve that costs L^2.
#pragma once

#include "fastelm/models/elm/readout.hpp"

namespace fastelm::elm {

// The evidence of the earlier rows, if any, and the batch together. Its sample has at most
// kKeptRows, but a first batch of no more rows than neurons is only held. The batch is summed into
// the scatter form where that is quicker and loses nothing under the penalty `alpha` (missing if
// automatic). Otherwise the summary is triangular, which is accurate under any.
Evidence add_batch(Team& team, const Evidence* earlier, const Examples& batch,
                   std::optional<double> alpha, Trace* trace = nullptr);

// A held batch is evidence whose sample has every row, and which has no summary. It can wait for
// others, so that the L x L summary is rewritten once for them all. Nothing if its rows are so
// large that their sums might overflow then. Calls no BLAS.
std::optional<Evidence> hold_batch(Team& team, const Examples& batch);
// Held batches as one, whose members stay in their order and may repeat.
Evidence join_held(std::span<const Evidence* const> batches);
// As `add_batch`.
Evidence add_held(Team& team, const Evidence& earlier, const Evidence& held,
                  std::optional<double> alpha, Trace* trace = nullptr);

// With a column that has been zero in every row before each of the ascending `places`, which count
// among the neurons, or else among the outputs.
Evidence with_zero_columns(Team& team, const Evidence& evidence, Indices places, bool of_neurons);

// For when the rows are gone. If the penalty is too small for a summary in the scatter form, that
// is factored, and the result inherits its rounding errors.
Readout solve_evidence(Team& team, const Evidence& evidence, const Penalty& penalty,
                       const Task& task, Trace* trace = nullptr);

}  // namespace fastelm::elm
