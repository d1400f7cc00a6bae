#include "fastelm/models/guided/means.hpp"

#include <map>
#include <numeric>
#include <unordered_map>

#include "fastelm/models/guided/effects.hpp"
#include "fastelm/models/guided/fields.hpp"
#include "fastelm/models/guided/tuning/means.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::means;

// One field or a few, by their numbers, whose values together make a group.
using Cross = std::vector<Index>;

// A cross's effect, and the key of each group as a `Lookup` has it.
struct KeyedEffect : Effect {
  std::vector<Index> keys;
};

// The part of each row. Folds take whole clusters, and where the model is to predict later rows,
// each is a stretch of time: what holds only for a day must not look like an effect.
std::vector<std::uint8_t> parts_of(const Table& table, const Split& split) {
  std::vector<Index> order = first_indices(split.n_guides);
  const auto time = [&](Index i) { return table.times[split.rows[i].source]; };
  if (!table.times.empty()) std::ranges::stable_sort(order, {}, time);
  std::vector<std::uint8_t> parts(split.n_rows(), kFolds);
  std::unordered_map<Index, std::uint8_t> of_cluster;
  for (Index k = 0; k < split.n_guides; ++k) {
    const Index fold =
        table.times.empty() ? std::ssize(of_cluster) % kFolds : k * kFolds / split.n_guides;
    parts[order[k]] = of_cluster.try_emplace(split.clusters[order[k]], fold).first->second;
  }
  return parts;
}

// The split's targets or, if they are many, a few random mixtures of them.
FloatMatrix few_targets(Team& team, const Split& split, Random random) {
  const ConstFloats targets = split.targets.values;
  if (targets.rows <= kMostOutputs) return converted<float>(targets);
  FloatMatrix mixing(kMostOutputs, targets.rows);
  std::generate_n(mixing.column(0), kMostOutputs * targets.rows, [&] { return random.normal(); });
  return product(team, mixing, Op::N, targets);
}

// Moves each row that is alone in its group to group 0. It could have no level, and in a pair of
// large fields such groups would take most of the memory.
void drop_lone_groups(std::vector<std::int32_t>& groups, std::vector<Index>& keys) {
  std::vector<std::int32_t> sizes(keys.size()), places(keys.size());
  for (std::int32_t g : groups) ++sizes[g];
  std::vector<Index> kept{keys[0]};
  for (std::size_t g = 1; g < keys.size(); ++g) {
    if (sizes[g] < 2) continue;
    places[g] = std::int32_t(kept.size());
    kept.push_back(keys[g]);
  }
  for (std::int32_t& g : groups) g = places[g];
  keys = std::move(kept);
}

// What one split's guiding rows make of the fields.
class Study {
 public:
  Study(const Data& data, Index s, std::span<const Field> fields, Random random)
      : team_(data.team),
        split_(data.splits[s]),
        fields_(fields),
        parts_(parts_of(data.table, split_)),
        targets_(few_targets(data.team, split_, random)),
        constant_(data.team, split_, targets_, parts_,
                  data.table.classifies() && data.n_outputs() <= kMostOutputs),
        model_(constant_) {
    for (const Field& field : fields) {
      std::vector<std::int32_t>& codes = codes_.emplace_back();
      for (const Row& row : split_.rows) {
        codes.push_back(
            std::int32_t(field.book.code(data.table.x.at(row.source, field.book.column))));
      }
    }
    smooth_.push_back(whole_split());  // the constant
    add_smooth_effects(data.columns[s], data.points[s]);
    try_pairs(add_fields());
  }

  // The numbers of groups of the largest pairs that `finish` may add.
  std::vector<Index> pair_sizes() const {
    std::vector<Index> sizes;
    for (const Pair& pair : pairs_) sizes.push_back(pair.n_groups);
    std::ranges::sort(sizes, std::greater());
    sizes.resize(std::min(std::ssize(sizes), kMostPairs));
    return sizes;
  }

  void finish() {
    // Pairs overlap, and each sees the same effect with other noise. So any further gain will do.
    for (Index n_added = 0; const Pair& pair : pairs_) {
      if (n_added < kMostPairs) n_added += try_to_add(pair.cross, effect_of(pair.cross), 0);
    }
    // Cross-fitted inputs are noisy, and unless they tell much they cost the members more than
    // that.
    if (telling_gain_ < std::min(clear_gain(kLeastShareOfNoise), kLeastShareOfGain * gain_)) {
      telling.clear();
      effects_.clear();
    }
    if (!telling.empty()) solve_again(kLeastGainOfLastPass);
  }

  // The crosses that tell the members more than their indicators and thresholds can, best first.
  std::vector<Cross> telling;

  Index n_outputs() const { return targets_.rows; }
  int lane_of(Index i) const { return parts_[i]; }
  const std::map<Cross, KeyedEffect>& effects() const { return effects_; }

  // With the levels that it has if it is the only effect. But a new row's number may lie between or
  // beyond the known values, and then has a level of zero. So a number's levels are those of the
  // whole model, which leave the smooth part of its effect to the members.
  KeyedEffect means_of(const Cross& cross) const {
    team_.checkpoint();
    KeyedEffect effect = effect_of(cross);
    const auto is_number = [&](Index f) { return fields_[f].kind == Field::kNumber; };
    if (std::ranges::none_of(cross, is_number)) {
      effect.levels = constant_.best_step(effect).levels;
    } else if (const auto joint = effects_.find(cross); joint != effects_.end()) {
      effect.levels = joint->second.levels;
    } else {
      effect.levels = model_.best_step(effect).levels;
    }
    return effect;
  }

 private:
  struct Pair {
    double gain;
    Cross cross;
    Index n_groups;

    auto operator<=>(const Pair&) const = default;
  };

  Effect whole_split() const {
    return model_.effect_of(std::vector<std::int32_t>(split_.n_rows(), 1), 2);
  }

  KeyedEffect effect_of(const Cross& cross) const {
    std::unordered_map<Index, std::int32_t> group_of;
    std::vector<std::int32_t> groups(split_.n_rows());
    std::vector<Index> keys{-1};
    for (Index i = 0; i < split_.n_rows(); ++i) {
      Index key = 0;
      bool is_known = true;
      for (Index f : cross) {
        key = key * (fields_[f].book.size() + 1) + codes_[f][i];
        is_known &= codes_[f][i] < fields_[f].book.size();
      }
      if (!is_known) continue;
      const auto [entry, is_new] = group_of.try_emplace(key, std::ssize(keys));
      if (is_new) keys.push_back(key);
      groups[i] = entry->second;
    }
    drop_lone_groups(groups, keys);
    return {model_.effect_of(std::move(groups), std::ssize(keys), cross.size() == 1), keys};
  }

  // A slope, and then steps with slopes of their own, for each number. A field is thus credited
  // only with what a smooth curve leaves.
  void add_smooth_effects(const Columns& columns, ConstFloats points) {
    const auto try_to_add = [&](Effect effect) {
      AdditiveModel::Step step = model_.best_step(effect);
      if (step.gain < kLeastGainAmongMany) return;
      gain_ += step.gain;
      model_.take(std::move(step), effect);
      smooth_.push_back(std::move(effect));
    };
    for (std::size_t k = 1; k < columns.starts.size(); ++k) {
      const Index j = columns.starts[k - 1];
      if (columns.is_indicator(j) && columns.starts[k] > j + 1) continue;  // a category's
      Effect slope = whole_split();
      for (Index i = 0; i < points.cols; ++i) slope.factors.push_back(points(j, i));
      try_to_add(std::move(slope));
      if (columns.is_indicator(j)) continue;
      std::vector<std::int32_t> groups;
      std::vector<float> within;
      for (Index i = 0; i < points.cols; ++i) {
        const float place = points(j, i) / kStep,
                    step = std::clamp(std::round(place), -kMostSteps, kMostSteps);
        groups.push_back(std::int32_t(1 + kMostSteps + step));
        within.push_back(place - step);
      }
      Effect steps = model_.effect_of(std::move(groups), Index(2 * kMostSteps) + 2);
      try_to_add(steps);
      steps.factors = std::move(within);
      try_to_add(std::move(steps));
    }
  }

  // The least gain that tells one candidate of many from chance, and is this share of the loss.
  double clear_gain(double share) const {
    return std::max(kLeastGainAmongMany, share * double(split_.n_guides * n_outputs()));
  }

  bool try_to_add(const Cross& cross, KeyedEffect effect, double least_gain) {
    AdditiveModel::Step step = model_.best_step(effect);
    if (step.gain < least_gain) return false;
    gain_ += step.gain;
    if (cross.size() > 1 || fields_[cross[0]].kind != Field::kFewCategories) {
      telling.push_back(cross);
      telling_gain_ += step.gain;
    }
    model_.take(std::move(step), effect);
    effects_.emplace(cross, std::move(effect));
    return true;
  }

  double gain_of_neighbours(Index f) const {
    const std::int32_t n_values = std::int32_t(fields_[f].book.size());
    std::vector<std::int32_t> groups;
    for (std::int32_t code : codes_[f])
      groups.push_back(code < n_values ? 1 + code / kNeighbours : 0);
    return std::max(
        model_.best_step(model_.effect_of(std::move(groups), 2 + n_values / kNeighbours)).gain,
        0.0);
  }

  // Returns the fields that are worth pairing.
  std::vector<Index> add_fields() {
    std::vector<double> merits(fields_.size());
    std::vector<Index> paired;
    for (const Field::Kind kind : {Field::kFewCategories, Field::kManyCategories, Field::kNumber}) {
      if (kind == Field::kNumber) solve_again();
      for (Index f = 0; f < std::ssize(fields_); ++f) {
        if (fields_[f].kind != kind) continue;
        KeyedEffect effect = effect_of({f});
        merits[f] = constant_.best_step(effect).gain;
        if (kind != Field::kNumber) {
          try_to_add({f}, std::move(effect), kLeastGain);
          paired.push_back(f);  // even so, since two categories may matter only together
        } else if (try_to_add({f}, std::move(effect),
                              clear_gain(kLeastShareOfNumber) + gain_of_neighbours(f))) {
          paired.push_back(f);
        }
      }
    }
    std::ranges::stable_sort(telling, std::greater(),
                             [&](const Cross& one) { return merits[one[0]]; });
    std::ranges::stable_sort(paired, std::greater(), [&](Index f) { return merits[f]; });
    paired.resize(std::min(std::ssize(paired), kMostPaired));
    std::ranges::sort(paired);
    return paired;
  }

  void try_pairs(Indices paired) {
    if (paired.size() < 2) return;
    solve_again();
    for (Index b = 0; b < std::ssize(paired); ++b) {
      for (Index a = 0; a < b; ++a) pairs_.push_back({0, {paired[a], paired[b]}, 0});
    }
    team_.parallel_for(std::ssize(pairs_), [&](Index k) {
      const KeyedEffect effect = effect_of(pairs_[k].cross);
      pairs_[k].gain = model_.best_step(effect).gain;
      pairs_[k].n_groups = effect.n_groups;
    });
    std::erase_if(pairs_,
                  [&](const Pair& pair) { return pair.gain < clear_gain(kLeastShareOfPair); });
    std::ranges::sort(pairs_, std::greater());
  }

  // Solves for each effect in turn, until a pass lowers the error by less than the share given.
  void solve_again(double least_gain = kLeastGainOfPass) {
    for (int pass = 0; pass < kMostPasses; ++pass) {
      const double before = model_.squared_error();
      for (Effect& effect : smooth_) model_.take(model_.best_step(effect), effect);
      for (auto& [cross, effect] : effects_) model_.take(model_.best_step(effect), effect);
      if (model_.squared_error() > (1 - least_gain) * before) return;
    }
  }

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

// The inputs are the sum of the effects, and then each cross's means and, for one field, its count.
struct Layout {
  Layout(std::span<const std::unique_ptr<Study>> studies) : n_inputs(studies[0]->n_outputs()) {
    const Index n_outputs = n_inputs;
    for (const auto& study : studies) {
      for (const Cross& cross : study->telling) {
        if (n_inputs + n_outputs >= kMostInputs || !first_input.try_emplace(cross, n_inputs).second)
          continue;
        n_inputs += n_outputs + (cross.size() == 1);
      }
    }
  }

  Index n_inputs;
  std::map<Cross, Index> first_input;
};

// All that one cross adds to the inputs, as one effect with a level for each of `inputs`.
struct Contribution {
  Cross cross;
  KeyedEffect effect;
  std::vector<Index> inputs;
};

// A split is shown only the means that its own guiding rows chose, unless it is to give them `all`.
std::vector<Contribution> contributions(const Study& study, const Layout& layout, bool all,
                                        Random random) {
  const Index n_outputs = study.n_outputs();
  std::vector<Cross> crosses;
  const auto shows = [&](const Cross& cross) {
    return layout.first_input.contains(cross) && (all || std::ranges::count(study.telling, cross));
  };
  for (const auto& [cross, first] : layout.first_input) {
    if (shows(cross)) crosses.push_back(cross);
  }
  for (const auto& [cross, effect] : study.effects()) {
    if (!shows(cross)) crosses.push_back(cross);
  }
  std::vector<Contribution> result;
  for (const Cross& cross : crosses) {
    Contribution own{cross, study.means_of(cross), {}};
    const auto joint = study.effects().find(cross);
    const bool is_joint = joint != study.effects().end(), is_shown = shows(cross);
    const bool counts = is_shown && cross.size() == 1;
    for (Index k = 0; is_joint && k < n_outputs; ++k) own.inputs.push_back(k);
    for (Index k = 0; is_shown && k < n_outputs + counts; ++k)
      own.inputs.push_back(layout.first_input.at(cross) + k);
    Lanes total{};
    for (const Lanes& size : own.effect.sizes) {
      for (int l = 0; l < kLanes; ++l) total[l] += size[l];
    }
    std::vector<Lanes> levels;
    levels.reserve(own.effect.n_groups * own.inputs.size());
    for (Index g = 0; g < own.effect.n_groups; ++g) {
      for (Index k = 0; is_joint && k < n_outputs; ++k)
        levels.push_back(joint->second.levels[g * n_outputs + k]);
      for (Index k = 0; is_shown && k < n_outputs; ++k)
        levels.push_back(own.effect.levels[g * n_outputs + k]);
      if (!counts) continue;
      // As among as many rows as the split has, so that the lanes agree and no weight's unit
      // matters.
      Lanes& count = levels.emplace_back();
      for (int l = 0; l < kLanes; ++l) {
        if (own.effect.sizes[g][l] == 0) continue;
        const float rows = own.effect.sizes[g][l] / total[l] * float(own.effect.groups.size());
        const double blur = l == kAllRowsLane ? kBlurOfCount * (2 * random.uniform() - 1) : 0;
        count[l] = std::log1p(std::abs(rows + float(blur)));
      }
    }
    own.effect.levels = std::move(levels);
    result.push_back(std::move(own));
  }
  return result;
}

Lookups lookups_of(std::span<const Contribution> all, std::span<const Field> fields, Index n_inputs,
                   int lane) {
  Lookups lookups{n_inputs, {}, {}};
  std::map<Index, Index> book_of;
  for (const auto& [cross, effect, inputs] : all) {
    std::vector<Index> stored;
    for (Index g = 0; g < effect.n_groups; ++g) {
      if (effect.sizes[g][lane] > 0) stored.push_back(g);
    }
    if (stored.empty()) continue;
    std::ranges::sort(stored, {}, [&keys = effect.keys](Index g) { return keys[g]; });
    Lookup& table = lookups.tables.emplace_back();
    table.outputs = inputs;
    for (Index f : cross) {
      const auto [entry, is_new] = book_of.try_emplace(f, std::ssize(book_of));
      if (is_new) lookups.codebooks.push_back(fields[f].book);
      table.codebooks.push_back(entry->second);
    }
    for (Index g : stored) {
      table.keys.push_back(effect.keys[g]);
      for (Index k = 0; k < std::ssize(inputs); ++k)
        table.levels.push_back(effect.levels[g * std::ssize(inputs) + k][lane]);
    }
  }
  return lookups;
}

FloatMatrix inputs_of(std::span<const Contribution> all, const Study& study, Index n_inputs,
                      Index n_rows) {
  FloatMatrix result = FloatMatrix::zeros(n_inputs, n_rows);
  for (const auto& [cross, effect, inputs] : all) {
    const Index width = std::ssize(inputs);
    for (Index i = 0; i < n_rows; ++i) {
      for (Index k = 0; k < width; ++k) {
        result(inputs[k], i) += effect.levels[effect.groups[i] * width + k][study.lane_of(i)];
      }
    }
  }
  return result;
}

double n_study_outputs(const Data& data) {
  return double(std::min(data.n_outputs(), kMostOutputs));
}

// Of effects with so many groups: in every study and its results, and in the `contributions` that
// are being made.
double effects_bytes(const Data& data, Indices sizes) {
  const double n_rows = double(data.splits[0].n_rows()), n_outputs = n_study_outputs(data);
  const double n_groups = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  const double n_effects = double(sizes.size()), n_levels = 2 * n_outputs + 1;
  const double n_inputs = std::min(n_outputs + n_effects * (n_outputs + 1), double(kMostInputs));
  const auto effects = [&](double width) {
    return sizeof(std::int32_t) * n_effects * n_rows +
           (sizeof(Index) + sizeof(Lanes) * (1 + width)) * n_groups;
  };
  const double results = sizeof(float) * n_inputs * n_rows + sizeof(double) * n_levels * n_groups;
  return double(data.n_splits()) * (effects(n_outputs) + results) +
         double(std::min<Index>(data.n_splits(), data.team.threads())) * effects(n_levels);
}

// Of all but the pairs that are kept.
double study_bytes(const Data& data, std::span<const Field> fields) {
  constexpr double kKeyInMap = 56, kSmoothEffects = 5 * sizeof(float);  // for each row
  const double n_rows = double(data.splits[0].n_rows()), n_outputs = n_study_outputs(data);
  std::vector<Index> sizes;
  for (const Field& field : fields) sizes.push_back(field.book.size());
  std::ranges::sort(sizes, std::greater());
  double n_numbers = 0;
  for (Index j = 0; j < data.n_columns(); ++j) n_numbers += !data.columns[0].is_indicator(j);
  // The two models have outputs, and for classes probabilities too.
  const double of_output = sizeof(float) + sizeof(Lanes) * (data.table.classifies() ? 4 : 2);
  const double of_row = of_output * n_outputs + kSmoothEffects * n_numbers +
                        sizeof(std::int32_t) * double(fields.size() + 1);
  const double n_keys =
      std::min(double(sizes[0]) * double(sizes.size() > 1 ? sizes[1] : 1), n_rows);
  // A group that is tried has its sizes, and for each output four sums and two levels.
  const double of_trial = std::max(
      kKeyInMap * n_keys, sizeof(Lanes) * (6 * n_outputs + 2) * std::min(n_keys, n_rows / 2));
  return double(data.n_splits()) * n_rows * of_row + effects_bytes(data, sizes) +
         data.team.threads() * of_trial;
}

}  // namespace

Means learn_means(const Data& data, const Columns& columns,
                  const std::function<void(double bytes)>& reserve, Random random) {
  const std::vector<Field> fields = find_fields(data.team, data.table, data.splits[0], columns);
  const auto is_seen = [](const Field& field) { return field.kind == Field::kFewCategories; };
  if (fields.size() < 2 && std::ranges::all_of(fields, is_seen)) return {};
  reserve(study_bytes(data, fields));
  std::vector<std::unique_ptr<Study>> studies(data.n_splits());
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    studies[s] = std::make_unique<Study>(data, s, fields, random);
  });
  double pairs_bytes = 0;
  for (const auto& study : studies)
    pairs_bytes = std::max(pairs_bytes, effects_bytes(data, study->pair_sizes()));
  reserve(pairs_bytes);
  data.team.parallel_for(data.n_splits(), [&](Index s) { studies[s]->finish(); });
  const Layout layout(studies);
  if (layout.first_input.empty()) return {};

  Means means{std::vector<SplitMeans>(studies.size()), {}};
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    const std::vector<Contribution> own = contributions(*studies[s], layout, false, random);
    means.of_splits[s] = {inputs_of(own, *studies[s], layout.n_inputs, data.splits[s].n_rows()),
                          lookups_of(own, fields, layout.n_inputs, kGuidesLane)};
  });
  const Study& fullest = **std::ranges::max_element(
      studies, {}, [](const auto& study) { return study->effects().size(); });
  means.lookups = lookups_of(contributions(fullest, layout, true, random.stream(0)), fields,
                             layout.n_inputs, kAllRowsLane);
  return means;
}

std::optional<Member> additive_member(const Data& data) {
  const Index n = data.n_outputs();
  if (!data.means || !data.table.classifies() || n > kMostOutputs) return {};
  FloatMatrix held_out(n, data.n_held_out());
  for (Index s = 0; s < data.n_splits(); ++s) {
    const Split& split = data.splits[s];
    for (Index i = 0; i < split.n_held_out(); ++i) {
      std::copy_n(data.means[s].inputs.column(split.n_guides + i), n,
                  held_out.column(data.first_held_out(s) + i));
    }
  }
  const auto as_terms = [n, first = data.table.n_inputs()] {
    WarpArrays warp{{}, Matrix(tuning::kKnots, n), {}};
    fill(warp.knots, kLargestSum);
    fill(warp.knots.row_range(0, 1), -kLargestSum);
    warp.levels = copy_of(warp.knots);
    for (Index k = 0; k < n; ++k) warp.columns.push_back(first + k);
    std::vector<Term> terms;
    terms.push_back({{std::move(warp), LayerArrays{"identity", identity(n), Matrix::zeros(n, 1)}},
                     identity(n),
                     Matrix::zeros(n, 1)});
    return terms;
  };
  return Member{std::move(held_out), [=](Index) { return as_terms(); }, as_terms};
}

}  // namespace fastelm::guided
