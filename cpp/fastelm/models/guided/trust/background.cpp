#include "fastelm/models/guided/trust/background.hpp"

#include <optional>
#include <unordered_map>

#include "fastelm/models/guided/trust/moments.hpp"
#include "fastelm/models/guided/trust/origins.hpp"
#include "fastelm/models/guided/trust/sampling.hpp"
#include "fastelm/models/guided/tuning/explanations.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::background;
using tuning::rows::kNearlyHalf;

double observations(const Row& row) { return std::max(row.recurrences, 1.0); }

// The training rows that describe the columns.
struct Sample {
  std::vector<Index> sources;
  std::vector<double> weights, observations;  // the weights sum to 1

  Index size() const { return std::ssize(sources); }
};

Sample sample_of(std::span<const Row> rows, Index n_origins, double offset) {
  std::vector<double> weights;
  for (const Row& row : rows) weights.push_back(row.weight);
  const double total = sum(weights);
  const Index most = std::clamp(kSampledCells / n_origins, kLeastSampled, kMostSampled);
  Sample sample;
  for (const auto [i, factor] : thinned(weights, most, offset)) {
    sample.sources.push_back(rows[i].source);
    sample.weights.push_back(weights[i] * factor / total);
    sample.observations.push_back(observations(rows[i]));
  }
  return sample;
}

// Categories have no order of their own. In that of their mean targets, an even draw of them has
// the mean effect of them all.
class Categories {
 public:
  Categories(const Table& table, std::span<const Row> rows, ConstFloats targets, Index column) {
    for (Index i = 0; i < std::ssize(rows); ++i) {
      Sums& own = sums_[table.x.at(rows[i].source, column)];
      own.observations += observations(rows[i]);
      own.weight += rows[i].weight;
      own.target += rows[i].weight * targets(0, i);
    }
  }

  double shown(double code) const { return sums_.at(code).observations > 1 ? code : -1; }
  double mean(double code) const {
    return shown(code) < 0 ? 0 : coarse(sums_.at(code).target / sums_.at(code).weight);
  }

 private:
  struct Sums {
    double observations = 0, weight = 0, target = 0;
  };
  std::unordered_map<double, Sums> sums_;
};

// One origin's cells in the sample, in ascending order. One entry stands for all the usual ones.
class Distribution {
 public:
  Distribution(const Table& table, const Sample& sample, const Variety& variety, Index first,
               Index end, const Categories* categories)
      : x_(table.x), sample_(sample), first_(first), end_(end), categories_(categories) {
    double n_unusual = 0;
    for (Index place : variety.others(sample.size())) {
      entries_.push_back(entry(place, sample.weights[place], sample.observations[place]));
      n_unusual += sample.observations[place];
    }
    if (variety.has_usual) {
      if (n_unusual < 2) entries_.clear();
      Index place = 0;
      while (!variety.is_usual(place)) ++place;
      double rest = 1;
      for (const Entry& each : entries_) rest -= each.weight;
      entries_.push_back(entry(place, std::max(rest, 0.0), kLeastSharing));
      entries_.back().is_usual = true;
    }
    std::ranges::stable_sort(entries_, {}, &Entry::key);
    rank_entries();
  }

  // The entries for so many rows, in ascending order. `offset` rounds the number of unusual ones.
  std::vector<Index> quantiles(Index count, double offset) const {
    std::vector<double> weights;
    for (const Entry& each : entries_) weights.push_back(each.is_usual ? 0 : each.weight);
    const Index n_unusual =
        usual() ? std::min(Index(sum(weights) * double(count) + offset), count) : count;
    std::vector<Index> chosen = even_draws(weights, n_unusual, kNearlyHalf);
    if (usual()) chosen.resize(count, usual() - entries_.data());
    std::ranges::sort(chosen);
    return chosen;
  }

  // An entry's rank, with mean 0 and variance 1 over the sample.
  double score(Index k) const { return entries_[k].score; }
  double usual_score() const { return usual() ? usual()->score : 0; }

  // Calls visit(place in the sample, score less the usual one's) for all but the usual rows.
  template <class Visit>
  void for_scores(const Visit& visit) const {
    for (const Entry& each : entries_) {
      if (!each.is_usual) visit(each.place, each.score - usual_score());
    }
  }

  // Writes the cells of entry k to their columns of `row`.
  void write(Index k, Random& random, double* row) const {
    for (Index j = first_; j < end_; ++j) row[j] = cell(entries_[k].place, j);
    if (categories_) row[first_] = categories_->shown(row[first_]);
    if (categories_ || n_values_ <= 2 || entries_[k].sharing >= kLeastSharing) return;
    // The least and the greatest may be wild, and would show through any mixture.
    const Index n = std::ssize(entries_), margin = n >= 5;
    const Index lowest = std::clamp(k - 1, margin, n - 3 - margin);
    double total = 0;
    for (const Entry& each : std::span(entries_).subspan(lowest, 3)) {
      const double share = kLeastShare + random.uniform();
      total += share;
      row[first_] = std::lerp(row[first_], cell(each.place, first_), share / total);
    }
    const double range = entries_[lowest + 2].key.second - entries_[lowest].key.second;
    const double rounded = float(row[first_]);
    if (std::abs(rounded - row[first_]) < kMostRounding * range) row[first_] = rounded;
    const Index neighbour = entries_[k == lowest ? k + 1 : lowest].place;
    for (Index j = first_ + 1; j < end_; ++j) {
      const bool is_indicator = row[j] == 0 || row[j] == 1;
      if (!is_indicator) row[j] += kMostShift * random.uniform() * (cell(neighbour, j) - row[j]);
    }
  }

 private:
  struct Entry {
    std::pair<double, double> key;  // a category's mean target, and the first cell
    Index place;
    double weight, sharing;  // the observations that have its key
    double score = 0;
    bool is_usual = false;
  };

  double cell(Index place, Index column) const { return x_.at(sample_.sources[place], column); }
  const Entry* usual() const { return usual_ < 0 ? nullptr : &entries_[usual_]; }

  Entry entry(Index place, double weight, double n_observations) const {
    const double value = cell(place, first_);
    return {{categories_ ? categories_->mean(value) : 0, value}, place, weight, n_observations};
  }

  void rank_entries() {
    double below = 0, variance = 0;
    for (auto first = entries_.begin(), end = first; first != entries_.end(); first = end) {
      double weight = 0, sharing = 0;
      for (; end != entries_.end() && end->key == first->key; ++end) {
        weight += end->weight;
        sharing += end->sharing;
        if (end->is_usual) usual_ = end - entries_.begin();
      }
      const double score = below + weight / 2 - 0.5;
      for (Entry& each : std::span(first, end)) each.score = score, each.sharing = sharing;
      below += weight;
      variance += weight * score * score;
      ++n_values_;
    }
    for (Entry& each : entries_) each.score /= std::sqrt(variance + tuning::kTiny);
  }

  const UserMatrix& x_;
  const Sample& sample_;
  Index first_, end_;
  const Categories* categories_;
  std::vector<Entry> entries_;
  Index usual_ = -1, n_values_ = 0;
};

// The rows x the sample. Each row sums to zero, so that an offset in the scores changes no draw.
FloatMatrix random_signs(const Sample& sample, Index n_rows, Random& random) {
  FloatMatrix signs(n_rows, sample.size());
  std::vector<float> totals(n_rows);
  for (Index i = 0; i < sample.size(); ++i) {
    const float size = std::sqrt(float(sample.weights[i]));
    std::uint64_t coins = 0;
    for (Index r = 0; r < n_rows; ++r, coins >>= 1) {
      if (r % 64 == 0) coins = random.bits();
      totals[r] += signs(r, i) = size * float(2 * int(coins & 1) - 1);
    }
  }
  for (Index i = 0; i < sample.size(); ++i) {
    for (Index r = 0; r < n_rows; ++r) signs(r, i) -= totals[r] * float(sample.weights[i]);
  }
  return signs;
}

// The rows in the order of their draws from the copula, or without `signs` in any order.
std::vector<Index> dealing_order(const Distribution& cells, ConstFloats signs, Random& random) {
  std::vector<Index> order = first_indices(signs.rows);
  random.shuffle(order);
  if (signs.empty()) return order;
  std::vector<float> draws(signs.rows);
  cells.for_scores([&](Index place, double score) {
    for (Index r = 0; r < signs.rows; ++r) draws[r] += signs(r, place) * float(score);
  });
  std::ranges::stable_sort(order, {}, [&](Index r) { return coarse(draws[r]); });
  return order;
}

// The origins whose moments are matched, and how much each counts.
struct Foremost {
  std::vector<Index> origins;
  std::vector<double> emphasis;
};

Foremost foremost(std::span<const double> importances, Indices starts) {
  Foremost result;
  const double most = std::ranges::max(importances);
  if (most == 0) return result;
  const auto emphasis = [&](Index o) {
    return std::ceil(kEmphasisSteps * std::sqrt(importances[starts[o]] / most)) / kEmphasisSteps;
  };
  std::vector<Index> order = first_indices(std::ssize(starts) - 1);
  std::ranges::stable_sort(order, std::greater(), emphasis);
  for (Index o : order) {
    if (emphasis(o) == 0 || std::ssize(result.origins) == kMostColumnsToMatch) break;
    result.origins.push_back(o);
    result.emphasis.push_back(emphasis(o));
  }
  return result;
}

// Explaining and storing both cost by the cells that are not usual.
Index rows_for(std::span<const Variety> varieties, const Sample& sample, Index n_columns) {
  Index n_cells = 1;
  for (const Variety& each : varieties) {
    n_cells += each.has_usual ? 2 * std::ssize(each.unusual) : sample.size();
  }
  const Index n_rows = std::min({kCells * sample.size() / n_cells, kMostCellsWithZeros / n_columns,
                                 Index(sum(sample.observations) / kObservationsPerRow)});
  return std::clamp(n_rows, kLeastRows, kMostRows);
}

}  // namespace

Matrix background_rows(Team& team, const Table& table, std::span<const Row> rows, Random random,
                       std::span<const double> importances) {
  const std::vector<Index> starts = origin_starts(table.origins, table.x.n_columns);
  const Index n_origins = std::ssize(starts) - 1;
  const Sample sample = sample_of(rows, n_origins, random.uniform());
  const std::vector<Variety> variety = varieties(table.x, starts, sample.sources);
  const Index n_rows = rows_for(variety, sample, table.x.n_columns);
  const double n_observations = sum(sample.observations);
  const FloatMatrix signs = n_observations < kLeastForDependence
                                ? FloatMatrix(n_rows, 0)
                                : random_signs(sample, n_rows, random);
  const bool is_hidden = n_observations >= kObservationsPerRow * double(n_rows);
  const Foremost matched = is_hidden ? foremost(importances, starts) : Foremost();
  const FloatMatrix targets =
      table.codes.empty() ? FloatMatrix() : standard_targets(table, rows).values;

  Matrix background(table.x.n_columns, n_rows), scores(std::ssize(matched.origins), n_rows);
  Matrix sample_scores(sample.size(), scores.rows);
  team.parallel_for(n_origins, [&](Index o) {
    Random own = random.stream(o);
    std::optional<Categories> categories;
    if (table.is_code(starts[o])) categories.emplace(table, rows, targets, starts[o]);
    const Distribution cells(table, sample, variety[o], starts[o], starts[o + 1],
                             categories ? &*categories : nullptr);
    const Index m = std::ranges::find(matched.origins, o) - matched.origins.begin();
    // Rounding at random keeps the sum of many rare cells right, and to the nearest each of a few.
    const double rounding = m < scores.rows ? kNearlyHalf : own.uniform();
    const std::vector<Index> quantiles = cells.quantiles(n_rows, rounding);
    const std::vector<Index> order = dealing_order(cells, signs, own);
    for (Index k = 0; k < n_rows; ++k) cells.write(quantiles[k], own, background.column(order[k]));
    if (m == scores.rows) return;
    for (Index k = 0; k < n_rows; ++k) scores(m, order[k]) = cells.score(quantiles[k]);
    fill(sample_scores.columns(m, 1), cells.usual_score());
    cells.for_scores([&](Index place, double score) { sample_scores(place, m) += score; });
  });
  const auto exchange = [&](Index m, Index a, Index b) {
    const Index o = matched.origins[m];
    for (Index j = starts[o]; j < starts[o + 1]; ++j) std::swap(background(j, a), background(j, b));
  };
  match_moments(scores, sample_scores, sample.weights, matched.emphasis, random, exchange);
  return background;
}

Footprint background_footprint(const Shape& shape) {
  const double n_sampled = std::min(shape.n_rows, double(kMostSampled));
  const double for_each_sampled =
      sizeof(float) * kMostRows + 3 * sizeof(double) * kMostColumnsToMatch;
  const double n_rows =
      std::clamp(kMostCellsWithZeros / shape.n_inputs, double(kLeastRows), double(kMostRows));
  return {.kept = sizeof(double) * n_rows * shape.n_inputs,
          .passing = n_sampled * (for_each_sampled + sizeof(std::int32_t) * shape.n_columns) +
                     (sizeof(double) + sizeof(float) * (shape.n_outputs + 1)) * shape.n_rows};
}

}  // namespace fastelm::guided
