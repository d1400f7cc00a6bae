#include "fastelm/models/guided/inputs/means.hpp"

#include <map>
#include <numeric>

#include "fastelm/models/guided/inputs/crosses.hpp"
#include "fastelm/models/guided/tuning/means.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::means;

// The inputs are the sum of the effects, and then each cross's means and, for one field, its count.
struct Layout {
  explicit Layout(std::span<const std::unique_ptr<CrossSearch>> searches)
      : n_inputs(searches[0]->n_outputs()) {
    const Index n_outputs = n_inputs;
    for (const auto& search : searches) {
      for (const Cross& cross : search->telling) {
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
std::vector<Contribution> contributions(const CrossSearch& search, const Layout& layout, bool all,
                                        Random random) {
  const Index n_outputs = search.n_outputs();
  std::vector<Cross> crosses;
  const auto shows = [&](const Cross& cross) {
    return layout.first_input.contains(cross) && (all || std::ranges::count(search.telling, cross));
  };
  for (const auto& [cross, first] : layout.first_input) {
    if (shows(cross)) crosses.push_back(cross);
  }
  for (const auto& [cross, effect] : search.effects()) {
    if (!shows(cross)) crosses.push_back(cross);
  }
  std::vector<Contribution> result;
  for (const Cross& cross : crosses) {
    Contribution own{cross, search.means_of(cross), {}};
    const auto joint = search.effects().find(cross);
    const bool is_joint = joint != search.effects().end(), is_shown = shows(cross);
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

FloatMatrix inputs_of(std::span<const Contribution> all, const CrossSearch& search, Index n_inputs,
                      Index n_rows) {
  FloatMatrix result = FloatMatrix::zeros(n_inputs, n_rows);
  for (const auto& [cross, effect, inputs] : all) {
    const Index width = std::ssize(inputs);
    for (Index i = 0; i < n_rows; ++i) {
      for (Index k = 0; k < width; ++k) {
        result(inputs[k], i) += effect.levels[effect.groups[i] * width + k][search.lane_of(i)];
      }
    }
  }
  return result;
}

double n_search_outputs(const Data& data) {
  return double(std::min(data.n_outputs(), kMostOutputs));
}

// Of effects with so many groups: in every search and its results, and in the `contributions` that
// are being made.
double effects_bytes(const Data& data, Indices sizes) {
  const double n_rows = double(data.splits[0].n_rows()), n_outputs = n_search_outputs(data);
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
double search_bytes(const Data& data, std::span<const Field> fields) {
  constexpr double kKeyInMap = 56, kSmoothEffects = 5 * sizeof(float);  // for each row
  const double n_rows = double(data.splits[0].n_rows()), n_outputs = n_search_outputs(data);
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
  reserve(search_bytes(data, fields));
  std::vector<std::unique_ptr<CrossSearch>> searches(data.n_splits());
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    searches[s] = std::make_unique<CrossSearch>(data, s, fields, random);
  });
  double pairs_bytes = 0;
  for (const auto& search : searches)
    pairs_bytes = std::max(pairs_bytes, effects_bytes(data, search->pair_sizes()));
  reserve(pairs_bytes);
  data.team.parallel_for(data.n_splits(), [&](Index s) { searches[s]->finish(); });
  const Layout layout(searches);
  if (layout.first_input.empty()) return {};

  Means means{std::vector<SplitMeans>(searches.size()), {}};
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    const std::vector<Contribution> own = contributions(*searches[s], layout, false, random);
    means.of_splits[s] = {inputs_of(own, *searches[s], layout.n_inputs, data.splits[s].n_rows()),
                          lookups_of(own, fields, layout.n_inputs, kGuidesLane)};
  });
  const CrossSearch& fullest = **std::ranges::max_element(
      searches, {}, [](const auto& search) { return search->effects().size(); });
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
