#include "fastelm/models/guided/inputs/crosses.hpp"

#include <unordered_map>

#include "fastelm/models/guided/tuning/means.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::means;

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

}  // namespace

CrossSearch::CrossSearch(const Data& data, Index s, std::span<const Field> fields, Random random)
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

std::vector<Index> CrossSearch::pair_sizes() const {
  std::vector<Index> sizes;
  for (const Pair& pair : pairs_) sizes.push_back(pair.n_groups);
  std::ranges::sort(sizes, std::greater());
  sizes.resize(std::min(std::ssize(sizes), kMostPairs));
  return sizes;
}

void CrossSearch::finish() {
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

KeyedEffect CrossSearch::means_of(const Cross& cross) const {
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

Effect CrossSearch::whole_split() const {
  return model_.effect_of(std::vector<std::int32_t>(split_.n_rows(), 1), 2);
}

KeyedEffect CrossSearch::effect_of(const Cross& cross) const {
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

void CrossSearch::add_smooth_effects(const Columns& columns, ConstFloats points) {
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

double CrossSearch::clear_gain(double share) const {
  return std::max(kLeastGainAmongMany, share * double(split_.n_guides * n_outputs()));
}

bool CrossSearch::try_to_add(const Cross& cross, KeyedEffect effect, double least_gain) {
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

double CrossSearch::gain_of_neighbours(Index f) const {
  const std::int32_t n_values = std::int32_t(fields_[f].book.size());
  std::vector<std::int32_t> groups;
  for (std::int32_t code : codes_[f])
    groups.push_back(code < n_values ? 1 + code / kNeighbours : 0);
  return std::max(
      model_.best_step(model_.effect_of(std::move(groups), 2 + n_values / kNeighbours)).gain, 0.0);
}

std::vector<Index> CrossSearch::add_fields() {
  std::vector<double> merits(fields_.size());
  std::vector<Index> paired;
  for (const Field::Kind kind : {Field::kFewCategories, Field::kManyCategories, Field::kNumber}) {
    if (kind == Field::kNumber) solve_again(kLeastGainOfPass);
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

void CrossSearch::try_pairs(Indices paired) {
  if (paired.size() < 2) return;
  solve_again(kLeastGainOfPass);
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

void CrossSearch::solve_again(double least_gain) {
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const double before = model_.squared_error();
    for (Effect& effect : smooth_) model_.take(model_.best_step(effect), effect);
    for (auto& [cross, effect] : effects_) model_.take(model_.best_step(effect), effect);
    if (model_.squared_error() > (1 - least_gain) * before) return;
  }
}

}  // namespace fastelm::guided
