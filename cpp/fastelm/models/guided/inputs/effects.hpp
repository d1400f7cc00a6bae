// A sum of effects, each of which gives every group of rows a level, shrunk towards zero:
//
//   output_i = constant + sum_e level_e[group_e(i)]
//
// This is ridge or logistic regression on the groups' indicators, solved one effect at a time by
// Newton steps, in time that does not grow with the number of groups.
//
// A level that has seen a row's target must never be that row's input. So eight such models are
// fitted at once, side by side in lanes. A split's rows fall in seven parts: six folds of its
// guiding rows, and its held-out rows. Lane k leaves out part k and the held-out rows, and so may
// be asked about part k. The last lane has all the rows, and serves new ones.
#pragma once

#include <array>

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

inline constexpr int kFolds = 6, kGuidesLane = kFolds, kAllRowsLane = kFolds + 1,
                     kLanes = kFolds + 2;
using Lanes = std::array<float, kLanes>;

struct Effect {
  // Of each row. Group 0 is that of unknown values, whose level stays zero.
  std::vector<std::int32_t> groups;
  Index n_groups = 0;
  std::vector<float> factors = {};  // if any, a row's level is multiplied by its own
  // In each lane, the weight of a group's rows. It is zero unless they are of several records,
  // since the level of one record would give its target away.
  std::vector<Lanes> sizes = {};
  std::vector<Lanes> levels = {};  // n_outputs for each group
};

class AdditiveModel {
 public:
  // `targets` is n_outputs x rows. If `is_logistic`, they are indicators of the classes.
  AdditiveModel(Team& team, const Split& split, ConstFloats targets,
                std::span<const std::uint8_t> parts, bool is_logistic);

  // With levels of zero. A group needs two records in a lane or, if it `may_be_rare`, in all the
  // rows. Without that, categories of two rows each could never show their worth. Pairs of
  // categories go without, since most are rare, and held-out rows would then know far more than new
  // ones will.
  Effect effect_of(std::vector<std::int32_t> groups, Index n_groups,
                   bool may_be_rare = false) const;

  struct Step {
    std::vector<Lanes> levels;
    // How much less the folds' loss is than without the effect: in units of the noise's variance.
    double gain;
  };

  // The best levels for an effect, given the others, under the shrinkage that the folds prefer.
  Step best_step(const Effect& effect) const;
  void take(Step step, Effect& effect);

  double squared_error() const { return loss_; }  // of the folds

 private:
  void differentiate();

  Team& team_;  // only to be stopped by
  const Split& split_;
  ConstFloats targets_;
  std::span<const std::uint8_t> parts_;
  bool is_logistic_;
  std::vector<Lanes> outputs_, means_;  // rows x n_outputs. Only logits have means of their own.
  double loss_ = 0, curvature_ = 0;     // summed over the guiding rows, each in its own lane
};

}  // namespace fastelm::guided
