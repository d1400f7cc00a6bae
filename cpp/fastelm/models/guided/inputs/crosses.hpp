// Choosing the fields, and pairs of them, that have effects of their own in one split.
#pragma once

#include <map>

#include "fastelm/models/guided/inputs/effects.hpp"
#include "fastelm/models/guided/inputs/fields.hpp"

namespace fastelm::guided {

// One field or a few, by their numbers, whose values together make a group.
using Cross = std::vector<Index>;

// A cross's effect, and the key of each group as a `Lookup` has it.
struct KeyedEffect : Effect {
  std::vector<Index> keys;
};

// It tries the fields and pairs, and `finish` then adds the pairs. Memory is reserved in between.
class CrossSearch {
 public:
  CrossSearch(const Data& data, Index s, std::span<const Field> fields, Random random);

  // The numbers of groups of the largest pairs that `finish` may add.
  std::vector<Index> pair_sizes() const;

  void finish();

  // The crosses that tell the members more than their indicators and thresholds can, best first.
  std::vector<Cross> telling;

  Index n_outputs() const { return targets_.rows; }
  int lane_of(Index i) const { return parts_[i]; }
  const std::map<Cross, KeyedEffect>& effects() const { return effects_; }

  // With the levels that it has if it is the only effect. But a new row's number may lie between or
  // beyond the known values, and then has a level of zero. So a number's levels are those of the
  // whole model, which leave the smooth part of its effect to the members.
  KeyedEffect means_of(const Cross& cross) const;

 private:
  struct Pair {
    double gain;
    Cross cross;
    Index n_groups;

    auto operator<=>(const Pair&) const = default;
  };

  Effect whole_split() const;

  KeyedEffect effect_of(const Cross& cross) const;

  // A slope, and then steps with slopes of their own, for each number. A field is thus credited
  // only with what a smooth curve leaves.
  void add_smooth_effects(const Columns& columns, ConstFloats points);

  // The least gain that tells one candidate of many from chance, and is this share of the loss.
  double clear_gain(double share) const;

  bool try_to_add(const Cross& cross, KeyedEffect effect, double least_gain);

  double gain_of_neighbours(Index f) const;

  // Returns the fields that are worth pairing.
  std::vector<Index> add_fields();

  void try_pairs(Indices paired);

  // Solves for each effect in turn, until a pass lowers the error by less than the share given.
  void solve_again(double least_gain);

  Team& team_;
  const Split& split_;
  std::span<const Field> fields_;
  std::vector<std::uint8_t> parts_;
  FloatMatrix targets_;
  AdditiveModel constant_, model_;
  std::vector<std::vector<std::int32_t>> codes_;  // of each field, for each row
  std::vector<Effect> smooth_;
  std::map<Cross, KeyedEffect> effects_;
  std::vector<Pair> pairs_;             // those with a clear gain, best first
  double gain_ = 0, telling_gain_ = 0;  // of all the effects, and of the telling ones
};

}  // namespace fastelm::guided
