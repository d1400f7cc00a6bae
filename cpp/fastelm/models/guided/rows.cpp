#include "fastelm/models/guided/rows.hpp"

#include <bit>
#include <unordered_map>

#include "fastelm/linalg/svd.hpp"
#include "fastelm/rows/ranks.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::rows;

constexpr Index kNoGroup = -1;

struct KeyedRow {
  std::uint64_t key;               // of its features and targets
  std::uint64_t features, target;  // the hash of each
  Index group;
  Row row;
};

std::vector<KeyedRow> keyed_rows(Team& team, const Table& table, std::uint64_t salt) {
  std::vector<Index> present;
  for (Index i = 0; i < table.x.n_rows; ++i) {
    if (table.is_present(i)) present.push_back(i);
  }
  const UserMatrix values{.n_rows = table.x.n_rows,
                          .n_columns = table.targets.n_outputs,
                          .doubles = table.targets.values,
                          .row_stride = table.targets.n_outputs,
                          .column_stride = 1};
  const std::vector<std::uint64_t> of_features = rank_keys(team, table.x, present);
  std::vector<std::uint64_t> of_values;
  if (table.targets.values) of_values = rank_keys(team, values, present);

  std::vector<KeyedRow> keyed;
  for (std::size_t k = 0; k < present.size(); ++k) {
    const Index i = present[k],
                target = table.targets.labels ? table.targets.labels[i] : Index(of_values[k]);
    // Rows of different times are no copies.
    const Index time = table.times.empty() ? 0 : std::bit_cast<Index>(table.times[i]);
    keyed.push_back({simd::mix(simd::mix(of_features[k] ^ salt, time), target),
                     of_features[k],
                     std::uint64_t(target),
                     table.recurrences_of(i) > 0 ? kNoGroup : table.group(i),
                     {i, table.weight(i), table.recurrences_of(i)}});
  }
  return keyed;
}

std::vector<KeyedRow> with_copies_merged(std::vector<KeyedRow> keyed) {
  const auto identity = [](const KeyedRow& each) { return std::pair(each.key, each.group); };
  std::ranges::stable_sort(keyed, {}, identity);
  std::vector<KeyedRow> merged;
  for (const KeyedRow& each : keyed) {
    if (merged.empty() || identity(merged.back()) != identity(each)) {
      merged.push_back(each);
    } else {
      merged.back().row.weight += each.row.weight;
      merged.back().row.recurrences += each.row.recurrences;
    }
  }
  return merged;
}

// Chance may explain equal features, but where numeric targets are noisy it does not explain equal
// targets as well. A row then counts as no more observations than would have its target by chance:
// those with its features, times the share of the rows that have its target. The rest are copies.
void discount_equal_targets(std::span<KeyedRow> keyed) {
  std::unordered_map<std::uint64_t, double> with_features, with_target;
  double n_recurring = 0;
  for (const KeyedRow& each : keyed) {
    if (each.row.recurrences == 0) continue;
    ++n_recurring;
    ++with_target[each.target];
    with_features[each.features] += each.row.recurrences;
  }
  if (n_recurring - double(with_features.size()) < kLeastNoisyShare * n_recurring) return;
  for (KeyedRow& each : keyed) {
    if (each.row.recurrences == 0) continue;
    const double by_chance = with_features[each.features] * with_target[each.target] / n_recurring;
    each.row.recurrences = std::min(each.row.recurrences, by_chance);
  }
}

}  // namespace

DistinctRows distinct_rows(Team& team, const Table& table, Random random) {
  std::vector<KeyedRow> keyed = with_copies_merged(keyed_rows(team, table, random.bits()));
  if (table.targets.values) discount_equal_targets(keyed);
  // Equal rows in different groups are told apart by what else their groups hold.
  std::unordered_map<Index, std::uint64_t> of_group;
  std::unordered_map<Index, double> by_weight;  // which orders groups that hold the same rows
  for (const KeyedRow& each : keyed) {
    of_group[each.group] += each.key;
    by_weight[each.group] += each.row.weight * double(each.key);
  }
  for (KeyedRow& each : keyed) each.key = simd::mix(each.key, Index(of_group[each.group]));
  std::ranges::stable_sort(keyed, [&](const KeyedRow& a, const KeyedRow& b) {
    return a.key != b.key ? a.key < b.key : by_weight[a.group] < by_weight[b.group];
  });

  DistinctRows result;
  for (const KeyedRow& each : keyed) {
    result.rows.push_back(each.row);
    result.fingerprint += each.key;
  }
  return result;
}

StandardTargets standard_targets(const Table& table, std::span<const Row> rows) {
  const Index n = std::ssize(rows), n_outputs = table.n_fitted_outputs();
  StandardTargets targets{FloatMatrix::zeros(n_outputs, n), std::vector<float>(n),
                          std::vector<double>(n_outputs, 0), std::vector<double>(n_outputs, 1)};
  const auto weight = [&](Index i) { return rows[i].weight * table.class_weight(rows[i].source); };
  double mean_weight = 0;
  for (Index i = 0; i < n; ++i) mean_weight += weight(i) / double(n);
  for (Index i = 0; i < n; ++i)
    targets.weights[i] = float(std::max(weight(i) / mean_weight, kLeastWeight));

  for (Index i = 0; i < n && table.classifies(); ++i) {
    const Index output =
        table.targets.labels[rows[i].source] - (table.targets.n_outputs - n_outputs);
    if (output >= 0) targets.values(output, i) = 1;
  }
  for (Index k = 0; k < n_outputs && table.targets.values; ++k) {
    const auto value = [&](Index i) {
      return table.targets.values[rows[i].source * n_outputs + k];
    };
    double largest = 0;
    for (Index i = 0; i < n; ++i) largest = std::max(largest, std::abs(value(i)));
    const double unit = largest > 0 ? unit_scale(largest) : 1;  // keeps the squares in range
    const auto shifted = [&](Index i) { return value(i) * unit - value(0) * unit; };
    const auto share = [&](Index i) { return weight(i) / mean_weight / double(n); };
    double mean = 0, variance = 0;
    for (Index i = 0; i < n; ++i) mean += share(i) * shifted(i);
    for (Index i = 0; i < n; ++i) variance += share(i) * (shifted(i) - mean) * (shifted(i) - mean);
    const double spread = std::sqrt(variance);
    for (Index i = 0; i < n && spread > 0; ++i) {
      targets.values(k, i) = float(coarse((shifted(i) - mean) / spread));
    }
    targets.offset[k] = value(0) + mean / unit;
    targets.spread[k] = spread / unit;
  }
  return targets;
}

}  // namespace fastelm::guided
