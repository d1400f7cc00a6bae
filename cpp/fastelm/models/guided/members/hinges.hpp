// Rounds of softplus neurons, each drawn along the directions that mattered in the round before.
//
// The mean outer product G of a fitted model's gradients with respect to its input says which
// features, and which combinations of them, it depends on. This is the idea of recursive feature
// machines. No weight follows a gradient: G only shapes the distribution that they are drawn from.
#pragma once

#include "fastelm/models/guided/members/hinge_layers.hpp"
#include "fastelm/models/guided/tuning/members.hpp"

namespace fastelm::guided {

class Hinges {
 public:
  Hinges(const Data& data, Random random);

  // The early rounds, which find the directions. The last of them shows what hinges are worth.
  Member scout();
  // The later rounds, and their mean. Many rows can fill a wider last layer, if it `widens`.
  Member complete(bool widens);

  // The mean G, with trace 1, of the rounds in the last member.
  ConstView metric(Index s) const { return metrics_[s]; }
  // The share by which the last round lowered the held-out squared error of the one before.
  double last_gain() const { return gain_; }

  static Footprint scout_footprint(const Shape& shape);
  static Footprint complete_footprint(const Shape& shape, bool widens);

 private:
  // Runs a round for each of the widths, and gives the mean of the last `n_kept`.
  Member fit_rounds(Indices widths, Index n_kept, Index most_guides);

  const Data& data_;
  Random random_;
  std::vector<Lesson> lessons_;  // of each split, as are the next two
  std::vector<FloatMatrix> projectors_;
  std::vector<Matrix> metrics_;
  Index n_rounds_ = 0;
  int step_ = tuning::ridges::kFirstStep;  // the last penalty, where the next search starts
  double error_ = 0, gain_ = 0;
};

}  // namespace fastelm::guided
