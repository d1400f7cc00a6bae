// A bounded sample of the training rows, on which held-out outputs are computed.
//
// It holds the distinct rows with the smallest keys. Keys hash a row's contents, so the sample is
// the same for any order and any batches, and the copies of a row enter as one with their weights
// summed. A weight of 2 therefore equals a repeated row, and a row held out leaves no copy behind.
//
// With a grid (grid.hpp), it is also the same in any units.
//
// A uniform sample would miss a rare class. So each class first gets a quota of places for its own
// smallest keys, which changes nothing for a class that would fill them anyway.
#pragma once

#include "fastelm/evidence/examples.hpp"

namespace fastelm {

struct Sample {
  std::vector<Key> keys;  // ascending
  std::vector<double> weights;
  Matrix columns;        // [h; t] without masks, (L + M) x size
  bool complete = true;  // whether it holds every row

  Index size() const { return std::ssize(keys); }
};

// A class is rare if it has less than this share of the rows: 2.5%, or a quarter of an even share.
inline double rare_share(Index n_classes) { return 1 / std::max(40.0, 4 * double(n_classes)); }

// That share of a sample's places. Zero where the classes are too many for a quota to be of use.
Index class_quota(Index capacity, Index n_classes);

// The class of each member, if its last `n_outputs` entries are one-hot. Otherwise empty.
std::vector<Index> member_classes(const Sample& sample, Index n_outputs);

// If `origins` is given, it receives a row of X for each member. Where the examples have near
// copies and do not all fit, this is `draw_groups`.
Sample draw_sample(Team& team, const Examples& examples, Index capacity,
                   std::vector<Index>* origins = nullptr);

// A sample in which each member is the weighted mean of a group of near copies, under the key of
// the group's representative.
Sample draw_groups(Team& team, const Examples& examples, Index capacity,
                   std::vector<Index>* origins = nullptr);

// Which of these keys a sample takes, for a caller whose rows lie elsewhere. Numeric targets have
// no classes and no labels.
std::vector<Key> sampled_keys(std::span<const Key> keys, Indices labels, Index n_classes,
                              Index capacity);

// The sample of both sets of rows together. Each must be complete or have `capacity` members.
Sample merge(const Sample& a, const Sample& b, Index n_outputs, Index capacity);

}  // namespace fastelm
