// What a file may keep of a model's evidence: sums that give no training row back.
//
// The sample and its hashes are left out. The exact sums are kept if the distinct rows outnumber
// the neurons, and no output or neuron singles out a very few rows. Otherwise coarse sums
// (coarse.hpp) take their place.
#pragma once

#include <variant>

#include "fastelm/evidence/coarse.hpp"

namespace fastelm {

// What the evidence itself does not tell of its rows.
struct Provenance {
  bool classifies;
  // Of the rows that came before an earlier save, none of which is in the sample: how many differ
  // in their features, and whether their sums were kept exactly.
  Index n_earlier = 0;
  bool earlier_exact = false;
  // The factor on a row's weight for each later row. Below 1, the sums remember this many rows for
  // each that is still heavy enough to be sampled.
  double forgetting = 1;
  double remembered_per_sampled = 1;
  double expected_dropout = 0;  // the model's rate
};

struct CoarseSums {
  double weight;
  Matrix mean;
  Coarse moments;
};

struct SafeSums {
  Index n_distinct;  // about how many of all the rows differ in their features
  std::variant<Evidence, CoarseSums> sums;
};

// `weights` (L x M) are the solution of the evidence, whose sample must not be empty. Returns
// nothing if one or two rows make up nearly all the weight, since even the mean then shows them.
std::optional<SafeSums> safe_sums(Team& team, const Evidence& evidence, ConstView weights,
                                  const Provenance& provenance);

}  // namespace fastelm
