#include "fastelm/guided/rows.hpp"

#include "fastelm/linalg/svd.hpp"

namespace fastelm::guided {
namespace {

std::uint64_t key_of(const Problem& problem, Index row) {
  std::uint64_t key = 0;
  problem.x.for_entries(row, [&](Index j, double value) { key += simd::hash_entry(j, value); });
  if (!problem.groups_are_copies) key = simd::mix(key, problem.groups[row]);
  if (problem.labels) return simd::mix(key, problem.labels[row]);
  return key;
}

}  // namespace

std::vector<Row> distinct_rows(Team& team, const Problem& problem, Random random) {
  std::vector<std::pair<std::uint64_t, Index>> keyed;
  for (Index i = 0; i < problem.x.n_rows; ++i) {
    if (problem.weights[i] > 0 && problem.class_weight(i) > 0) keyed.emplace_back(0, i);
  }
  const std::uint64_t salt = random.bits();
  team.for_blocks(std::ssize(keyed), 1024, [&](Index first, Index count) {
    for (auto& [key, row] : std::span(keyed).subspan(first, count)) {
      key = simd::mix(key_of(problem, row) ^ salt, 0);
    }
  });
  // Numeric targets only break ties, so that a change of their unit leaves the order as it is.
  const auto targets = [&](Index row) {
    const Index count = problem.values ? problem.n_outputs : 0;
    return std::span(problem.values + row * count, count);
  };
  std::ranges::sort(keyed, [&](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    return std::ranges::lexicographical_compare(targets(a.second), targets(b.second));
  });

  std::vector<Row> rows;
  std::uint64_t last_key = 0;
  for (const auto& [key, row] : keyed) {
    const bool is_copy = !rows.empty() && key == last_key &&
                         std::ranges::equal(targets(row), targets(rows.back().source));
    if (!is_copy) rows.push_back({row, 0});
    rows.back().weight += problem.weights[row];
    last_key = key;
  }
  // Rows with equal features lie side by side, and any run of rows must be a random sample.
  for (Index i = std::ssize(rows) - 1; i > 0; --i) std::swap(rows[i], rows[random.below(i + 1)]);
  return rows;
}

Targets targets_of(const Problem& problem, std::span<const Row> rows) {
  const Index n = std::ssize(rows), n_outputs = problem.n_fitted_outputs();
  Targets targets{FloatMatrix::zeros(n_outputs, n), std::vector<float>(n),
                  std::vector<double>(n_outputs, 0), std::vector<double>(n_outputs, 1)};
  const auto weight = [&](Index i) {
    return rows[i].weight * problem.class_weight(rows[i].source);
  };
  double mean_weight = 0;
  for (Index i = 0; i < n; ++i) mean_weight += weight(i) / double(n);
  // The floor keeps every product of weights within the range of float32.
  for (Index i = 0; i < n; ++i)
    targets.weights[i] = float(std::max(weight(i) / mean_weight, 1e-12));

  for (Index i = 0; i < n && problem.labels; ++i) {
    const Index output = problem.labels[rows[i].source] - (problem.n_outputs - n_outputs);
    if (output >= 0) targets.values(output, i) = 1;
  }
  for (Index k = 0; k < n_outputs && problem.values; ++k) {
    const auto value = [&](Index i) { return problem.values[rows[i].source * n_outputs + k]; };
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
      targets.values(k, i) = float((shifted(i) - mean) / spread);
    }
    targets.offset[k] = value(0) + mean / unit;
    targets.spread[k] = spread / unit;
  }
  return targets;
}

}  // namespace fastelm::guided
