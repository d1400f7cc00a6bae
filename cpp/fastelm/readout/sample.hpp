// A bounded sample of the training rows, on which held-out outputs are computed.
//
// It holds the distinct rows with the smallest keys. Keys hash a row's contents, so the sample is
// the same for any order and any batches, and the copies of a row enter as one with their weights
// summed. A weight of 2 therefore equals a repeated row, and a row held out leaves no copy behind.
#pragma once

#include "fastelm/readout/examples.hpp"

namespace fastelm::readout {

struct Sample {
  std::vector<Key> keys;  // ascending
  std::vector<double> weights;
  Matrix columns;        // [h; t] without masks, (L + M) x size
  bool complete = true;  // whether it holds every row

  Index size() const { return std::ssize(keys); }
};

// If `origins` is given, it receives a row of X for each member.
Sample draw_sample(Team& team, const Examples& examples, Index capacity,
                   std::vector<Index>* origins = nullptr);

// The sample of both sets of rows together. Each must be complete or have `capacity` members.
Sample merge(const Sample& a, const Sample& b, Index capacity);

}  // namespace fastelm::readout
