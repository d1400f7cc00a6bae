// A small ELM for one numeric target, cheap enough to be fitted on each scale that is in question.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

// Of each row of `points` with the `values`, of which each column has one.
std::vector<double> squared_correlations(ConstFloats points, std::span<const double> values);

// Its neurons are the columns that follow the target best, and random hinges of one or two of them.
class Pilot {
 public:
  Pilot(const Data& data, Random random);

  // For each split the outputs of all its rows, by a ridge on its targets as they are now.
  std::vector<FloatMatrix> fit();

 private:
  // max(x[first] + factor x[second] - knee, least)
  struct Neuron {
    Index first, second;
    float factor, knee, least;
  };

  const Data& data_;
  std::vector<std::vector<Neuron>> neurons_;  // of each split
  int step_;                                  // of the last penalty, where the next search starts
};

}  // namespace fastelm::guided
