// Fitting an ELM to all its rows, wherever they lie.
//
// One pass gathers a sample of the rows and their sums H'H, from which the readout is solved. If
// the penalty is too small for sums, a second pass factors H itself.
#pragma once

#include "fastelm/models/elm/readout.hpp"

namespace fastelm::elm {

// Training rows, as the two passes that can be made over them. For rows in blocks, a pass merges
// what `gather` or `gather_triangle` gives for each block.
struct Source {
  Index n_rows, n_neurons;  // only rows with weight count
  std::function<Evidence(Index capacity)> evidence;
  std::function<Summary()> triangle;
};

// The examples, which must outlive the result. The last arguments are those of `gather`.
Source source_of(Team& team, const Examples& examples, std::vector<Index>* origins = nullptr,
                 std::optional<double> least_penalty = {});

// Leave-one-out errors are compared on all distinct rows, or on a sample of this many.
inline constexpr Index kJudgedRows = 5000;

// The first pass. Comparing leave-one-out errors takes a larger sample than calibrating does.
Evidence first_pass(const Source& source, bool compares_errors, Trace* trace);

// As in readout.hpp. If the second pass is needed, its triangle stays in `evidence`.
std::vector<Readout> solve_readouts(Team& team, const Source& source, Evidence& evidence,
                                    Index width, std::span<const Penalty> penalties,
                                    const Task& task, Trace* trace = nullptr);

struct Fit {
  Readout readout;
  Evidence evidence;  // from which batches.hpp can go on
  Trace trace = {};
};

Fit fit(Team& team, const Source& source, const Penalty& penalty, const Task& task);
Fit fit(Team& team, const Examples& examples, const Penalty& penalty, const Task& task);

struct FitShape {
  Index n_rows, n_features, n_neurons, n_outputs;
  bool allows_dual = true;  // whether a fit with no more rows than neurons needs no L x L matrix

  // The same, for a fit under these penalties and this rate of sampled dropout.
  FitShape under(std::span<const Penalty> penalties, double mask_rate) const;
  // The same, for rows that come in batches or blocks, whose summaries are L x L from the start.
  FitShape in_parts() const;
};

// About the most memory that `fit` holds at once, beyond X and the targets.
double fit_bytes(const FitShape& shape);

}  // namespace fastelm::elm
