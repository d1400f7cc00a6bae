// Inputs that say what the targets are like in a row's category, or in its pair of categories.
//
// An additive model (effects.hpp) of all the columns chooses the fields (fields.hpp) and pairs of
// them that tell more than the rest does. Each of those gives its shrunk mean target as an input,
// and a single field also the logarithm of its count. One more input is the sum of the model's
// effects, in which, unlike in the means, the fields do not repeat each other.
#pragma once

#include <optional>

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct SplitMeans {
  // n_inputs x the split's rows. No row's are made from its own target, or from a held-out one.
  FloatMatrix inputs;
  Lookups lookups;  // from the guiding rows, and so what the held-out ones have
};

struct Means {
  std::vector<SplitMeans> of_splits;
  Lookups lookups;  // from all the rows
};

// `data` is without any means. `columns` are those that no target has chosen.
// Only the values show what memory this takes, so it tells `reserve` itself.
Means learn_means(const Data& data, const Columns& columns,
                  const std::function<void(double bytes)>& reserve, Random random);

// For classes, the sum of the effects is itself a logistic regression on the categories, which the
// other members would only blur. This gives it as a member, if there is one.
std::optional<Member> additive_member(const Data& data);

}  // namespace fastelm::guided
