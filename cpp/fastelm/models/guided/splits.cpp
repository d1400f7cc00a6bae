#include "fastelm/models/guided/splits.hpp"

#include <numeric>
#include <unordered_map>
#include <unordered_set>

namespace fastelm::guided {
namespace {

using namespace tuning::splits;

// Rows with the same `cluster`, a number from zero up, share a fold.
struct Member {
  Row row;
  Index cluster;
};

// A group stays together, since a model that has seen one of its rows would be flattered by the
// next. But where a few discrete features make all the rows, new rows will equal old ones too, and
// holding out whole combinations would hide what there is to learn. Those are dealt out one by one.
std::vector<Member> clustered(const Problem& problem, std::span<const Row> rows, Random random) {
  std::unordered_map<Index, Index> first_of;
  std::vector<Member> members;
  for (const Row& row : rows) {
    if (row.recurrences == 0) {
      const auto first = first_of.try_emplace(problem.groups[row.source], std::ssize(members));
      members.push_back({row, first.first->second});
    }
    const double pieces = std::min(std::ceil(row.recurrences), kMostPieces);
    for (Index k = 0; k < Index(pieces); ++k) {
      members.push_back({{row.source, row.weight / pieces}, std::ssize(members)});
    }
  }
  random.shuffle(members);
  return members;
}

// The number of rows, or less where all the classes but one are rare.
double informative_rows(const Problem& problem, std::span<const Member> members) {
  const double n = double(members.size());
  if (!problem.labels) return n;
  std::vector<double> counts(problem.n_outputs);
  for (const Member& member : members) ++counts[problem.labels[member.row.source]];
  return std::min(n, kRowsPerMinorityRow * (n - std::ranges::max(counts)));
}

double usual_splits(double n_rows) {
  for (const auto [most_rows, count] : kUsualSplits) {
    if (n_rows <= most_rows) return count;
  }
  return 1;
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
                               double effort, Random random) {
  const std::vector<Member> members = clustered(problem, rows, random);
  const double n = informative_rows(problem, members);
  const double wanted =
      std::max(effort * usual_splits(n), kLeastFolds * std::min(1.0, kLeastHeldOut / n));
  const Index n_folds = std::max(
      {kLeastFolds, Index(n / kMostHeldOut), std::min<Index>(std::lround(wanted), kMostSplits)});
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
    random.stream(1 + fold).shuffle(order);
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
      split.clusters.push_back(members[i].cluster);
    }
    const std::unordered_set guiding(split.clusters.begin(),
                                     split.clusters.begin() + split.n_guides);
    split.n_records = problem.groups_are_copies ? std::ssize(guiding) : split.n_guides;
  });
  return splits;
}

}  // namespace fastelm::guided
