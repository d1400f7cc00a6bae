#include "fastelm/rows/related.hpp"

#include <cmath>
#include <optional>

#include "fastelm/rows/near.hpp"
#include "fastelm/rows/partition.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// Fewer near copies than this could be an accident. Partners come about more easily, where columns
// are rounded and correlated, so it takes this many times as many of them.
constexpr double kLeastCopies = 5, kPartnersFactor = 2;
// However few the rows, this many may be copies of one.
constexpr double kSmallGroup = 8;
// Equals are separate observations if chance gives at least one, or this share of those found.
constexpr double kExplainedShare = 0.25;
// The values of a field with no more than these would recur in new rows, even one that only a
// single row and its equals have. So would those of a table's only field, at this many rows each.
constexpr Index kFewValues = 20;
constexpr double kRecurringRows = 4;
// Partners in a field may disagree in their targets this often, against two rows taken at random.
// So may copies.
constexpr double kMostDisagreement = 0.25;
// A field follows from a category if it splits off no more than this share of the category's rows.
constexpr double kMostExceptions = 0.1;

// The rows that are present, in an order that their contents fix. Their place in it is an "item".
class Table {
 public:
  explicit Table(const Records& records) : records_(records) {
    // The first of equal rows stands for them, so their targets must decide which that is.
    std::vector<std::tuple<float, Index, Index>> order;
    for (Index row = 0; row < std::ssize(records.counts); ++row) {
      const Index target = records.targets.empty() ? 0 : records.targets[row];
      if (records.counts[row] > 0) order.emplace_back(records.points(0, row), target, row);
    }
    std::ranges::sort(order);
    for (const auto& [coordinate, target, row] : order) {
      rows.push_back(row);
      counts.push_back(records.counts[row]);
      total += records.counts[row];
    }
    whole_keys_.resize(rows.size());
    for (Index f = 0; f < n_fields(); ++f) {
      for (Index i = 0; i < size(); ++i) whole_keys_[i] += key(i, f);
    }
    if (records.classifies) class_totals_ = group_totals(equal_codes(records.targets), counts);
  }

  Index size() const { return std::ssize(rows); }
  Index n_fields() const { return records_.keys.cols; }
  bool is_category(Index field) const { return records_.keys(0, field) & kCategoryBit; }

  // For each item, the first that equals it: in all fields, in all but one, in one, or in two.
  std::vector<Index> equals() const { return first_equal(whole_keys_); }
  std::vector<Index> equals_but_in(Index field) const {
    return equal_by([&](Index i) { return whole_keys_[i] - key(i, field); });
  }
  std::vector<Index> equals_in(Index field) const {
    return equal_by([&](Index i) { return key(i, field); });
  }
  std::vector<Index> equals_in(Index field, Index other) const {
    return equal_by([&](Index i) { return key(i, field) + key(i, other); });
  }

  // For each item, the first with the same code. `codes` are by row.
  std::vector<Index> equal_codes(Indices codes) const {
    return equal_by([&](Index i) { return simd::mix(0, codes[rows[i]]); });
  }

  // The chance that two rows taken at random differ in `targets`, the items' first equals in them.
  double disagreement_at_random(Indices targets) const {
    const std::vector<double> sharing = group_totals(targets, counts);
    double chance = 0;
    for (Index i = 0; i < size(); ++i) chance += counts[i] / total * (1 - sharing[i] / total);
    return chance;
  }

  // Whether rows and their `equals` differ in their `targets` more often than copies would.
  bool disagree(Indices equals, Indices targets) const {
    if (targets.empty()) return false;
    const std::vector<double> sizes = group_totals(equals, counts);
    const std::vector<double> agreeing = group_totals(
        equal_by([&](Index i) { return simd::mix(simd::mix(0, equals[i]), targets[i]); }), counts);
    double n_repeated = 0, n_disagreeing = 0;
    for (Index i = 0; i < size(); ++i) {
      if (sizes[i] <= 1) continue;
      n_repeated += counts[i];
      n_disagreeing += counts[i] * (sizes[i] - agreeing[i]) / (sizes[i] - 1);
    }
    return n_disagreeing > kMostDisagreement * disagreement_at_random(targets) * n_repeated;
  }

  // The most rows that may be copies of one.
  double largest_group() const { return std::max(kLargestGroup * total, kSmallGroup); }
  // Whether an item's group of this size is too large to be copies.
  bool is_cluster(Index item, double size) const {
    return size > largest_group() ||
           (records_.classifies && size > 1 && 2 * size > class_totals_[item]);
  }

  std::vector<Index> rows;
  std::vector<double> counts;
  double total = 0;

 private:
  std::uint64_t key(Index item, Index field) const {
    return simd::mix(records_.keys(rows[item], field), field);
  }

  template <class Key>
  std::vector<Index> equal_by(const Key& key_of) const {
    std::vector<std::uint64_t> keys(rows.size());
    for (Index i = 0; i < size(); ++i) keys[i] = key_of(i);
    return first_equal(keys);
  }

  const Records& records_;
  std::vector<std::uint64_t> whole_keys_;
  std::vector<double> class_totals_;
};

// How common each item's values are.
class Frequencies {
 public:
  Frequencies(Team& team, const Table& table)
      : table_(table), sharing_(table.size(), table.n_fields()), n_values_(table.n_fields()) {
    team.parallel_for(table.n_fields(), [&](Index f) {
      const std::vector<Index> equals = table.equals_in(f);
      n_values_[f] = count_groups(equals);
      const std::vector<double> totals = group_totals(equals, table.counts);
      std::ranges::transform(totals, sharing_.column(f), [](double sum) { return float(sum); });
    });
  }

  Index n_varying(Index left_out) const {
    const auto varies = [](Index n_values) { return n_values > 1; };
    return std::ranges::count_if(n_values_, varies) - (left_out >= 0 && n_values_[left_out] > 1);
  }

  // For each item, whether chance explains the group of its `equals` in all fields but `left_out`.
  std::vector<char> by_chance(Indices equals, Index left_out = -1) const {
    const std::vector<double> sizes = group_totals(equals, table_.counts);
    std::vector<double> expected(sizes.size(), table_.total);
    for (Index f = 0; f < table_.n_fields(); ++f) {
      if (f == left_out) continue;
      const bool recurs =
          n_values_[f] <= kFewValues ||
          (n_varying(left_out) == 1 && kRecurringRows * double(n_values_[f]) <= table_.total);
      for (Index i = 0; i < table_.size(); ++i) {
        // A quantity's group is left out of the count, or copies would make their values common.
        const double own = recurs ? 0 : table_.is_category(f) ? 1 : sizes[i];
        expected[i] *= std::max(sharing_(i, f) - own, 0.0) / table_.total;
      }
    }
    std::vector<char> chance(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const double enough = std::clamp(kExplainedShare * (sizes[i] - 1), kExplainedShare, 1.0);
      chance[i] = expected[i] >= enough || table_.is_cluster(Index(i), sizes[i]);
    }
    return chance;
  }

  // Whether equal rows share no more than categories: each field is one, has few values, or follows
  // from the finest category.
  bool has_only_categories() const {
    Index finest = -1, most = 1;
    for (Index f = 0; f < table_.n_fields(); ++f) {
      if (table_.is_category(f) && n_values_[f] > most) most = n_values_[finest = f];
    }
    if (finest < 0) return false;
    for (Index f = 0; f < table_.n_fields(); ++f) {
      if (table_.is_category(f) || n_values_[f] <= kFewValues) continue;
      const double n_exceptions = double(count_groups(table_.equals_in(finest, f)) - most);
      if (n_exceptions > kMostExceptions * (table_.total - double(most))) return false;
    }
    return true;
  }

 private:
  const Table& table_;
  BasicMatrix<float> sharing_;  // items x fields: the count of the rows with the item's value
  std::vector<Index> n_values_;
};

// The groups so far. Links that would chain too many rows into one group are not made.
class Groups {
 public:
  Groups(const Table& table, Indices given) : table_(table), partition_(table.size()) {
    for (Index i = 0; i < std::ssize(given); ++i) partition_.link(i, given[i]);
    most_ = std::max(table.largest_group(), largest(partition_));
  }

  // Links the items that share a leader and are not `exempt`: all of them, or none.
  void join(Indices leaders, std::span<const char> exempt) {
    Partition joined = partition_;
    std::vector<Index> firsts(leaders.size(), -1);
    for (Index i = 0; i < table_.size(); ++i) {
      if (exempt[i]) continue;
      Index& first = firsts[leaders[i]];
      if (first < 0) first = i;
      joined.link(i, first);
    }
    if (largest(joined) <= most_) partition_ = std::move(joined);
  }

  Indices leaders() { return partition_.leaders(); }

 private:
  double largest(Partition& partition) const {
    return std::ranges::max(group_totals(partition.leaders(), table_.counts));
  }

  const Table& table_;
  Partition partition_;
  double most_ = 0;
};

// For each item, the first of its near copies. `equals` are its exact ones.
std::vector<Index> near_copies(Team& team, const Records& records, const Table& table,
                               Indices equals, double least) {
  double squares = 0;
  std::vector<Index> distinct, place(table.size());
  for (Index i = 0; i < table.size(); ++i) {
    if (equals[i] == i) distinct.push_back(i);
    place[i] = equals[i] == i ? std::ssize(distinct) - 1 : place[equals[i]];
    for (Index k = 0; k < kPointDimensions; ++k) {
      squares += table.counts[i] / table.total * std::pow(records.points(k, table.rows[i]), 2);
    }
  }
  if (!(squares > 0 && std::isfinite(squares))) return {equals.begin(), equals.end()};
  BasicMatrix<float> points(kPointDimensions, std::ssize(distinct));
  for (Index p = 0; p < points.cols; ++p) {
    for (Index k = 0; k < kPointDimensions; ++k) {
      points(k, p) = float(records.points(k, table.rows[distinct[p]]) / std::sqrt(squares));
    }
  }
  const std::vector<Index> leaders = near_leaders(team, points, least);
  for (Index& each : place) each = distinct[leaders[each]];
  const std::vector<double> sizes = group_totals(place, table.counts);
  for (Index i = 0; i < table.size(); ++i) {
    if (table.is_cluster(i, sizes[i])) place[i] = i;
  }
  return place;
}

// Whether the `partners` in one field are the same records: enough of them are more than exact
// copies, and they agree in their targets.
bool are_same_records(const Table& table, Indices partners, Indices equals,
                      std::span<const char> by_chance, Indices targets, double least) {
  double n_partners = 0, n_disagreeing = 0;
  for (Index i = 0; i < table.size(); ++i) {
    if (by_chance[i] || equals[i] != i || partners[i] == i) continue;
    ++n_partners;
    n_disagreeing += !targets.empty() && targets[i] != targets[partners[i]];
  }
  if (n_partners < least || targets.empty()) return n_partners >= least;
  return n_disagreeing <= kMostDisagreement * table.disagreement_at_random(targets) * n_partners;
}

}  // namespace

Related related_rows(Team& team, const Records& records, double least_share) {
  const Index n_rows = std::ssize(records.counts);
  Related result{std::vector<Index>(n_rows), std::vector<char>(n_rows)};
  std::iota(result.leaders.begin(), result.leaders.end(), 0);
  const Table table(records);
  if (table.size() == 0) return result;

  const std::vector<Index> equals = table.equals();
  const Index n_distinct = count_groups(equals);
  const double least = std::max(kLeastCopies, least_share * double(n_distinct));
  const double least_partners = kPartnersFactor * least;
  std::vector<char> has_partners(table.n_fields());
  team.parallel_for(table.n_fields(), [&](Index f) {
    has_partners[f] = double(n_distinct - count_groups(table.equals_but_in(f))) >= least_partners;
  });
  // Most tables have no equal rows and no partners, and so are spared the counting of values.
  std::optional<Frequencies> frequencies;
  if (double(n_distinct) < table.total || std::ranges::count(has_partners, true) > 0) {
    frequencies.emplace(team, table);
  }

  const auto by_item = [&](Indices codes) {
    return codes.empty() ? std::vector<Index>() : table.equal_codes(codes);
  };
  const std::vector<Index> targets = by_item(records.targets);
  std::vector<char> by_chance(table.size());
  if (frequencies) by_chance = frequencies->by_chance(equals);
  if (frequencies && frequencies->has_only_categories() && table.disagree(equals, targets)) {
    const std::vector<double> sizes = group_totals(equals, table.counts);
    for (Index i = 0; i < table.size(); ++i) by_chance[i] |= sizes[i] > 1;
  }

  Groups groups(table, by_item(records.groups));
  groups.join(equals, by_chance);
  groups.join(near_copies(team, records, table, equals, least), by_chance);
  for (Index f = 0; f < table.n_fields(); ++f) {
    // One field alone does not identify a record.
    if (!has_partners[f] || frequencies->n_varying(f) < 2) continue;
    team.checkpoint();
    const std::vector<Index> partners = table.equals_but_in(f);
    const std::vector<char> exempt = frequencies->by_chance(partners, f);
    if (are_same_records(table, partners, equals, exempt, targets, least_partners)) {
      groups.join(partners, exempt);
    }
  }

  const Indices leaders = groups.leaders();
  const std::vector<double> sizes = group_totals(leaders, std::vector<double>(leaders.size(), 1));
  for (Index i = 0; i < table.size(); ++i) {
    result.leaders[table.rows[i]] = table.rows[leaders[i]];
    result.by_chance[table.rows[i]] = by_chance[i] && sizes[i] == 1 && records.groups.empty();
  }
  return result;
}

}  // namespace fastelm
