// Items in groups, and the two ways in which groups come about: equal keys, and links.
#pragma once

#include <bit>
#include <numeric>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm {

// For each item, the first with the same key. The keys must be hashes, whose bits look random.
inline std::vector<Index> first_equal(std::span<const std::uint64_t> keys) {
  const std::size_t mask = std::bit_ceil(2 * keys.size() + 1) - 1;
  std::vector<Index> slots(mask + 1, -1), firsts(keys.size());
  for (Index i = 0; i < std::ssize(keys); ++i) {
    std::size_t at = keys[i] & mask;
    while (slots[at] >= 0 && keys[slots[at]] != keys[i]) at = (at + 1) & mask;
    if (slots[at] < 0) slots[at] = i;
    firsts[i] = slots[at];
  }
  return firsts;
}

// For each item, the sum of `amounts` over its group. `leaders` names each item's group by an item.
inline std::vector<double> group_totals(Indices leaders, std::span<const double> amounts) {
  std::vector<double> sums(leaders.size()), totals(leaders.size());
  for (std::size_t i = 0; i < leaders.size(); ++i) sums[leaders[i]] += amounts[i];
  for (std::size_t i = 0; i < leaders.size(); ++i) totals[i] = sums[leaders[i]];
  return totals;
}

inline Index count_groups(Indices leaders) {
  Index count = 0;
  for (Index i = 0; i < std::ssize(leaders); ++i) count += leaders[i] == i;
  return count;
}

// Connected components, by union and find. Each is led by its first item.
class Partition {
 public:
  explicit Partition(Index n_items) : parents_(n_items) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void link(Index a, Index b) {
    a = leader(a), b = leader(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

  Indices leaders() {
    for (Index& parent : parents_) parent = parents_[parent];  // a parent precedes its child
    return parents_;
  }

 private:
  Index leader(Index item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }

  std::vector<Index> parents_;
};

}  // namespace fastelm
