#include "fastelm/guided/splits.hpp"

#include <numeric>
#include <unordered_map>

namespace fastelm::guided {
namespace {

constexpr Index kFolds = 5;
// However low the effort, this many rows judge if there are so many.
constexpr double kLeastHeldOut = 150;
constexpr double kMostHeldOut = 20000;
// A set of copies with this weight may be a combination of discrete values that keeps recurring.
constexpr double kLeastRecurrences = 8;
constexpr double kMostPieces = 64;

// Rows with the same `cluster`, a number from zero up, share a fold.
struct Member {
  Row row;
  Index cluster;
};

std::vector<Member> by_group(const Problem& problem, std::span<const Row> rows) {
  std::unordered_map<Index, Index> first_of;
  std::vector<Member> members;
  for (const Row& row : rows) {
    const auto entry = first_of.try_emplace(problem.groups[row.source], std::ssize(members)).first;
    members.push_back({row, entry->second});
  }
  return members;
}

// The log of how many of the `originals` would equal each by chance, were the features independent.
std::vector<double> log_coincidences(Team& team, ConstFloats points, Indices originals) {
  const double n = double(originals.size());
  std::vector<double> result(points.cols, std::log(n));
  for (Index j = 0; j < points.rows; ++j) {
    team.checkpoint();
    std::unordered_map<float, double> counts;
    for (Index i : originals) ++counts[points(j, i)];
    for (Index i : originals) result[i] += std::log(counts[points(j, i)] / n);
  }
  return result;
}

// Copies stay together, since a model that has seen one would be flattered by the next. But where
// a few discrete features make all the rows, new rows will equal old ones too, and holding out
// whole combinations would hide what there is to learn. Such rows are dealt out one by one.
std::vector<Member> with_recurring_rows_apart(Team& team, std::span<const Member> rows,
                                              ConstFloats points, Random random) {
  const Index n = std::ssize(rows);
  std::vector<double> weight(n);
  std::vector<Index> originals;
  for (Index i = 0; i < n; ++i) {
    weight[rows[i].cluster] += rows[i].row.weight;
    if (rows[i].cluster == i) originals.push_back(i);
  }
  std::vector<double> coincidences;
  if (std::ranges::max(weight) >= kLeastRecurrences) {
    coincidences = log_coincidences(team, points, originals);
  }
  const auto recurs = [&](Index first) {
    return weight[first] >= kLeastRecurrences && coincidences[first] > std::log(0.02);
  };

  std::vector<Member> members;
  Index n_clusters = n;
  for (Index i = 0; i < n; ++i) {
    if (!recurs(rows[i].cluster)) {
      members.push_back(rows[i]);
      continue;
    }
    const double pieces = std::clamp(std::round(rows[i].row.weight), 1.0, kMostPieces);
    for (Index k = 0; k < Index(pieces); ++k) {
      members.push_back({{rows[i].row.source, rows[i].row.weight / pieces}, n_clusters++});
    }
  }
  for (Index i = std::ssize(members) - 1; i > 0 && n_clusters > n; --i) {
    std::swap(members[i], members[random.below(i + 1)]);
  }
  return members;
}

// Rare classes make many rows tell as little as few.
double informative_rows(const Problem& problem, std::span<const Member> members) {
  const double n = double(members.size());
  if (!problem.labels) return n;
  std::vector<double> counts(problem.n_outputs);
  for (const Member& member : members) ++counts[problem.labels[member.row.source]];
  return std::min(n, 10 * (n - std::ranges::max(counts)));
}

// The fold of each member. Clusters are dealt in turn, one class after another.
std::vector<Index> deal(const Problem& problem, std::span<const Member> members, Index n_folds) {
  std::unordered_map<Index, Index> label_of;  // the rarest class in each cluster
  std::vector<Index> clusters, counts(problem.n_outputs);
  const auto label = [&](const Member& m) {
    return problem.labels ? problem.labels[m.row.source] : 0;
  };
  for (const Member& member : members) ++counts[label(member)];
  for (const Member& member : members) {
    const auto [entry, is_new] = label_of.try_emplace(member.cluster, label(member));
    if (is_new) clusters.push_back(member.cluster);
    if (counts[label(member)] < counts[entry->second]) entry->second = label(member);
  }
  std::vector<Index> fold_of(std::ranges::max(clusters) + 1);
  for (Index cluster : clusters) fold_of[cluster] = label_of[cluster];
  std::ranges::stable_sort(clusters, {}, [&](Index cluster) { return fold_of[cluster]; });
  for (Index k = 0; k < std::ssize(clusters); ++k) fold_of[clusters[k]] = k % n_folds;
  std::vector<Index> folds;
  for (const Member& member : members) folds.push_back(fold_of[member.cluster]);
  return folds;
}

}  // namespace

std::vector<Split> make_splits(Team& team, const Problem& problem, std::span<const Row> rows,
                               ConstFloats points, double effort, Random random) {
  std::vector<Member> members = by_group(problem, rows);
  if (problem.groups_are_copies) members = with_recurring_rows_apart(team, members, points, random);
  const double n = informative_rows(problem, members);
  const double usual = n <= 1000 ? 5 : n <= 2500 ? 4 : n <= 12000 ? 2 : 1;
  const double wanted = std::max(effort * usual, kFolds * std::min(1.0, kLeastHeldOut / n));
  const Index n_folds =
      std::max({kFolds, Index(n / kMostHeldOut), std::min<Index>(std::lround(wanted), 20)});
  const std::vector<Index> folds = deal(problem, members, n_folds);
  const Index n_filled = std::ranges::max(folds) + 1;
  if (n_filled < 2) return {};

  std::vector<Split> splits(std::clamp<Index>(std::lround(wanted), 1, n_filled));
  std::vector<Row> every_row;
  for (const Member& member : members) every_row.push_back(member.row);
  const Targets targets = targets_of(problem, every_row);
  team.parallel_for(std::ssize(splits), [&](Index fold) {
    std::vector<Index> order(members.size());
    std::iota(order.begin(), order.end(), 0);
    Random shuffler = random.stream(1 + fold);
    for (Index i = std::ssize(order) - 1; i > 0; --i)
      std::swap(order[i], order[shuffler.below(i + 1)]);
    const auto first_held = std::stable_partition(order.begin(), order.end(),
                                                  [&](Index i) { return folds[i] != fold; });
    Split& split = splits[fold];
    split.n_guides = first_held - order.begin();
    split.targets = {
        FloatMatrix(targets.values.rows, targets.values.cols), {}, targets.offset, targets.spread};
    for (Index i : order) {
      std::copy_n(targets.values.column(i), targets.values.rows,
                  split.targets.values.column(split.n_rows()));
      split.targets.weights.push_back(targets.weights[i]);
      split.rows.push_back(every_row[i]);
    }
  });
  return splits;
}

}  // namespace fastelm::guided
