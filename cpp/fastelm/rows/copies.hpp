// From X to the rows that a fit holds out together. related.hpp has the rules; this takes the steps
// around them.
#pragma once

#include "fastelm/rows/related.hpp"

namespace fastelm {

// What is known of N rows besides their features. All but the weights may be empty.
struct Observations {
  std::span<const double> weights;
  Indices labels = {};     // a class for each row,
  ConstView numbers = {};  // or else its numeric targets, M x N
  Indices groups = {};     // the caller's own, as codes
};

// The number of observations behind each row, for rules that count rows.
//
// Weights are counts if all are whole multiples of the lightest, or of a half, third or quarter of
// it. So a weight of 2 beside weights of 1 is a repeated row. Under any others each row is one
// observation, or none at weight zero. A factor on all the weights changes nothing.
std::vector<double> row_counts(std::span<const double> weights);

// From the fingerprints of all the rows, or from X itself, with the `sources` and `codes` that
// `fingerprints` takes. Cost: about N (d + log N).
Related find_related(Team& team, BasicView<const float> points, BasicView<const std::uint32_t> keys,
                     const Observations& observations);
Related find_related(Team& team, const UserMatrix& x, Indices sources,
                     const Observations& observations, Indices codes = {});

// Whether a sample of many rows, or of many columns, shows that hardly any rows repeat, at a small
// share of that cost. The few copies that it may miss cannot sway a fit.
bool seem_unrelated(Team& team, const UserMatrix& x, Indices sources,
                    const Observations& observations);

// The arguments of `Examples::set_related`. Either is empty where no row needs it.
struct HeldTogether {
  std::vector<Index> representatives;
  std::vector<double> held_weights;
};

// A group is held out as its mean row, so each class in it becomes a group of its own.
HeldTogether held_together(const Related& related, const Observations& observations);

}  // namespace fastelm
