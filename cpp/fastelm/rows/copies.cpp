#include "fastelm/rows/copies.hpp"

#include <cmath>
#include <map>

#include "fastelm/rows/cells.hpp"
#include "fastelm/rows/partition.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Weights such as 2, 3 and 4 are counts too. But a finer unit would make counts of any weights that
// were rounded, and each row would seem to have been seen hundreds of times.
constexpr int kMostLightestCount = 4;
constexpr double kCountRounding = 1e-6;
// Near copies that make up less of the rows than this would hardly move a score.
constexpr double kLeastShare = 0.02;
// A sample of this many times sqrt(N) rows keeps about 800 pairs if every row has one copy.
constexpr double kSampleFactor = 40;
// Rows that are related in all their columns are so in this many of them too.
constexpr Index kSampledColumns = 512;

// A code for each of `rows` that is equal for equal targets. Empty if the targets are unknown.
std::vector<Index> target_codes(const Observations& observations, Indices rows) {
  const ConstView numbers = observations.numbers;
  std::vector<Index> codes;
  if (observations.labels.empty() && numbers.empty()) return codes;
  for (Index row : rows) {
    codes.push_back(numbers.empty() ? observations.labels[row]
                                    : Index(simd::hash_row(numbers.column(row), numbers.rows) / 2));
  }
  return codes;
}

// Of some `rows`, scaled by the statistics of those that have `weights`.
Fingerprints fingerprints_under(Team& team, const UserMatrix& x, Indices rows,
                                std::span<const double> weights, Indices sources,
                                Indices codes = {}) {
  return fingerprints(team, x, rows, column_statistics(team, x, weights),
                      latest_overlaps(x, weights), sources, codes);
}

// Evenly spaced columns, if X is dense and has far more than a sample needs.
UserMatrix some_columns(UserMatrix x) {
  const Index step = x.sparse() ? 1 : std::max<Index>(x.n_columns / kSampledColumns, 1);
  x.n_columns = ceil_div(x.n_columns, step);
  x.column_stride *= step;
  return x;
}

bool has_copies(const Related& related) {
  return count_groups(related.leaders) < std::ssize(related.leaders);
}

bool has_chance_repeats(const Related& related) {
  return std::ranges::count(related.by_chance, true) > 0;
}

}  // namespace

std::vector<double> row_counts(std::span<const double> weights) {
  double lightest = kInfinity;
  for (double weight : weights) lightest = weight > 0 ? std::min(lightest, weight) : lightest;
  std::vector<double> counts(weights.size());
  const auto are_whole = [&](int lightest_count) {
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double multiple = lightest_count * (weights[i] / lightest);
      counts[i] = std::rint(multiple);
      if (!(std::abs(multiple - counts[i]) <= kCountRounding)) return false;
    }
    return true;
  };
  for (int count = 1; count <= kMostLightestCount; ++count) {
    if (are_whole(count)) return counts;
  }
  std::ranges::transform(weights, counts.begin(), [](double weight) { return weight > 0; });
  return counts;
}

Related find_related(Team& team, BasicView<const float> points, BasicView<const std::uint32_t> keys,
                     const Observations& observations) {
  const std::vector<double> counts = row_counts(observations.weights);
  const std::vector<Index> codes = target_codes(observations, first_indices(keys.rows));
  const bool classifies = !observations.labels.empty();
  return related_rows(team, {points, keys, counts, codes, classifies, observations.groups},
                      kLeastShare);
}

Related find_related(Team& team, const UserMatrix& x, Indices sources,
                     const Observations& observations, Indices codes) {
  const Fingerprints prints =
      fingerprints_under(team, x, first_indices(x.n_rows), observations.weights, sources, codes);
  return find_related(team, prints.points, prints.keys, observations);
}

bool seem_unrelated(Team& team, const UserMatrix& x, Indices sources,
                    const Observations& observations) {
  std::vector<Index> rows = present_rows(observations.weights);
  const double share = kSampleFactor / std::sqrt(double(rows.size()));
  const UserMatrix part = sources.empty() ? some_columns(x) : x;
  if (share < 0.5) {
    std::erase_if(rows, [&](Index row) { return double(simd::mix(0, row)) * 0x1p-64 >= share; });
  } else if (4 * part.n_columns > x.n_columns) {
    return false;  // the whole search costs hardly more
  }
  if (rows.empty()) return false;

  std::vector<double> sampled(x.n_rows), weights;
  for (Index row : rows) weights.push_back(sampled[row] = observations.weights[row]);
  const Fingerprints prints = fingerprints_under(team, part, rows, sampled, sources);
  const std::vector<double> counts = row_counts(weights);
  const std::vector<Index> codes = target_codes(observations, rows);
  const Related found = related_rows(
      team, {prints.points, prints.keys, counts, codes, !observations.labels.empty()}, 0);
  return !has_copies(found) && !has_chance_repeats(found);
}

HeldTogether held_together(const Related& related, const Observations& observations) {
  HeldTogether held;
  if (has_copies(related)) {
    held.representatives = related.leaders;
    const Indices labels = observations.labels;
    std::map<std::pair<Index, Index>, Index> firsts;  // by group and class
    for (Index row = 0; row < std::ssize(labels); ++row) {
      const Index leader = related.leaders[row];
      if (labels[row] == labels[leader]) continue;
      held.representatives[row] = firsts.try_emplace({leader, labels[row]}, row).first->second;
    }
  }
  if (has_chance_repeats(related)) {
    const std::vector<double> counts = row_counts(observations.weights);
    for (std::size_t row = 0; row < counts.size(); ++row) {
      const double of_one = observations.weights[row] / std::max(counts[row], 1.0);
      held.held_weights.push_back(related.by_chance[row] ? of_one : kInfinity);
    }
  }
  return held;
}

}  // namespace fastelm
