#include "fastelm/models/guided/splits.hpp"

#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "fastelm/models/guided/tuning/splits.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::splits;

// Rows with the same `cluster`, a number from zero up, share a fold.
struct Observation {
  Row row;
  Index cluster;
};

double n_pieces(double recurrences) { return std::min(std::ceil(recurrences), kMostPieces); }

// A group stays together, since a model that has seen one of its rows would be flattered by the
// next. But where a few discrete features make all the rows, new rows will equal old ones too, and
// holding out whole combinations would hide what there is to learn. Those are dealt out one by one.
std::vector<Observation> clustered(const Table& table, std::span<const Row> rows, Random random) {
  std::unordered_map<Index, Index> first_of;
  std::vector<Observation> observations;
  for (const Row& row : rows) {
    if (row.recurrences == 0) {
      const auto first = first_of.try_emplace(table.group(row.source), std::ssize(observations));
      observations.push_back({row, first.first->second});
    }
    const double pieces = n_pieces(row.recurrences);
    for (Index k = 0; k < Index(pieces); ++k) {
      observations.push_back({{row.source, row.weight / pieces}, std::ssize(observations)});
    }
  }
  random.shuffle(observations);
  return observations;
}

// Numeric targets count as one class.
Index class_of(const Table& table, Index row) {
  return table.classifies() ? table.targets.labels[row] : 0;
}

double usual_splits(double n_rows) {
  for (const auto [most_rows, count] : kUsualSplits) {
    if (n_rows <= most_rows) return count;
  }
  return 1;
}

struct Folding {
  Index n_folds, n_splits;
};

// `counts` are the observations of each class.
Folding choose_folding(const Table& table, std::span<const Index> counts, double effort) {
  double n = double(std::reduce(counts.begin(), counts.end()));
  if (table.classifies()) {
    n = std::min(n, kRowsPerMinorityRow * (n - double(std::ranges::max(counts))));
  }
  // Beyond an effort of 1, the splits and the work in each both grow with its root.
  const double factor = std::min(effort, std::sqrt(effort));
  const Index wanted = std::lround(
      std::max(factor * usual_splits(n), kLeastFolds * std::min(1.0, kLeastHeldOut / n)));
  const Index fewest = std::max(kLeastFolds, Index(n / kMostHeldOut));
  const Index n_folds = std::max(fewest, std::min(wanted, kMostSplits));
  // In time, smaller folds would look less far ahead.
  return {table.times.empty() ? n_folds : fewest, std::clamp<Index>(wanted, 1, n_folds)};
}

// The fold of each observation. Clusters are dealt in turn, one class after another.
std::vector<Index> deal(const Table& table, std::span<const Observation> observations,
                        std::span<const Index> counts, Index n_folds) {
  std::unordered_map<Index, Index> label_of;  // the rarest class in each cluster
  std::vector<Index> clusters;
  const auto label = [&](const Observation& each) { return class_of(table, each.row.source); };
  for (const Observation& observation : observations) {
    const auto [entry, is_new] = label_of.try_emplace(observation.cluster, label(observation));
    if (is_new) clusters.push_back(observation.cluster);
    if (counts[label(observation)] < counts[entry->second]) entry->second = label(observation);
  }
  std::vector<Index> fold_of(std::ranges::max(clusters) + 1);
  for (Index cluster : clusters) fold_of[cluster] = label_of[cluster];
  std::ranges::stable_sort(clusters, {}, [&](Index cluster) { return fold_of[cluster]; });
  for (Index k = 0; k < std::ssize(clusters); ++k) fold_of[clusters[k]] = k % n_folds;
  std::vector<Index> folds;
  for (const Observation& observation : observations) folds.push_back(fold_of[observation.cluster]);
  return folds;
}

// For each split, which observations it holds out. There are none if all fall in one fold.
using HeldOut = std::vector<std::vector<bool>>;

HeldOut whole_folds(std::span<const Index> folds, Index n_splits) {
  const Index n_filled = std::ranges::max(folds) + 1;
  HeldOut held(n_filled < 2 ? 0 : std::min(n_splits, n_filled));
  for (Index s = 0; s < std::ssize(held); ++s) {
    for (Index fold : folds) held[s].push_back(fold == s);
  }
  return held;
}

// A way to cut the observations in time.
struct Cut {
  double time;  // the earliest that is held out
  Index n_later;
  bool parts_a_cluster;
};

std::vector<Cut> possible_cuts(const Table& table, std::span<const Observation> unsorted) {
  const auto time = [&](const Observation& each) { return table.times[each.row.source]; };
  std::vector<Observation> sorted(unsorted.begin(), unsorted.end());
  std::ranges::sort(sorted, {}, time);
  const Index n = std::ssize(sorted);
  std::vector<Index> last_of(n);
  for (Index i = 0; i < n; ++i) last_of[sorted[i].cluster] = i;
  std::vector<Cut> cuts;
  for (Index i = 1, furthest = 0; i < n; ++i) {
    furthest = std::max(furthest, last_of[sorted[i - 1].cluster]);
    if (time(sorted[i - 1]) < time(sorted[i]))
      cuts.push_back({time(sorted[i]), n - i, furthest >= i});
  }
  return cuts;
}

// The splits hold out from half to one and a half times a fold's share, and the first about one.
HeldOut latest(const Table& table, std::span<const Observation> observations, Folding folding) {
  const std::vector<Cut> cuts = possible_cuts(table, observations);
  const auto [n_folds, n_splits] = folding;
  HeldOut held(cuts.empty() ? 0 : n_splits);
  for (Index s = 0; s < std::ssize(held); ++s) {
    const double stretch = 0.5 + (double((s + n_splits / 2) % n_splits) + 0.5) / double(n_splits);
    const double wanted = stretch * double(observations.size()) / double(n_folds);
    const Cut best = std::ranges::min(cuts, {}, [&](const Cut& cut) {
      const double ratio = double(cut.n_later) / wanted;
      return std::max(ratio, 1 / ratio) * (cut.parts_a_cluster ? kFactorForWholeGroups : 1);
    });
    for (const Observation& each : observations) {
      held[s].push_back(table.times[each.row.source] >= best.time);
    }
  }
  return held;
}

}  // namespace

std::vector<Split> make_splits(Team& team, const Table& table, std::span<const Row> rows,
                               double effort, Random random) {
  const std::vector<Observation> observations = clustered(table, rows, random);
  std::vector<Index> counts(table.targets.n_outputs);
  for (const Observation& each : observations) ++counts[class_of(table, each.row.source)];
  const Folding folding = choose_folding(table, counts, effort);
  const HeldOut held =
      table.times.empty()
          ? whole_folds(deal(table, observations, counts, folding.n_folds), folding.n_splits)
          : latest(table, observations, folding);
  if (held.empty()) return {};

  std::vector<Split> splits(held.size());
  std::vector<Row> every_row;
  for (const Observation& observation : observations) every_row.push_back(observation.row);
  const StandardTargets targets = standard_targets(table, every_row);
  team.parallel_for(std::ssize(splits), [&](Index fold) {
    std::vector<Index> order(observations.size());
    std::iota(order.begin(), order.end(), 0);
    random.stream(1 + fold).shuffle(order);
    const auto first_held =
        std::stable_partition(order.begin(), order.end(), [&](Index i) { return !held[fold][i]; });
    Split& split = splits[fold];
    split.n_guides = first_held - order.begin();
    split.targets = {
        FloatMatrix(targets.values.rows, targets.values.cols), {}, targets.offset, targets.spread};
    split.rows.reserve(order.size());
    split.clusters.reserve(order.size());
    split.targets.weights.reserve(order.size());
    for (Index i : order) {
      std::copy_n(targets.values.column(i), targets.values.rows,
                  split.targets.values.column(split.n_rows()));
      split.targets.weights.push_back(targets.weights[i]);
      split.rows.push_back(every_row[i]);
      split.clusters.push_back(observations[i].cluster);
    }
    const std::unordered_set guiding(split.clusters.begin(),
                                     split.clusters.begin() + split.n_guides);
    split.n_records = table.groups_are_copies ? std::ssize(guiding) : split.n_guides;
  });
  return splits;
}

SplitSizes expected_splits(const Table& table, double effort) {
  std::vector<Index> counts(table.targets.n_outputs);
  for (Index i = 0; i < table.x.n_rows; ++i) {
    if (!table.is_present(i)) continue;
    counts[class_of(table, i)] += std::max<Index>(Index(n_pieces(table.recurrences_of(i))), 1);
  }
  const Index n = std::reduce(counts.begin(), counts.end());
  const auto [n_folds, n_splits] = choose_folding(table, counts, effort);
  return {n, n - n / n_folds, std::min(n_splits, n)};
}

Footprint splits_footprint(const Shape& shape) {
  // The keys, orders and hash tables that sort and deal the rows, in vectors that grow by doubling.
  constexpr double kSortingBytesPerRow = 256;
  const double per_row = sizeof(Row) + sizeof(Index) + sizeof(float) * (shape.n_outputs + 1);
  return {.kept = shape.n_rows * (2 * sizeof(Row) + shape.n_splits * per_row),
          .passing = shape.n_rows * (kSortingBytesPerRow + sizeof(float) * shape.n_outputs)};
}

}  // namespace fastelm::guided
