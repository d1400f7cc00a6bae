// The splits of rows that have times.
#include <set>

#include "check.hpp"
#include "fastelm/models/guided/splits.hpp"

namespace fastelm::test::of_guided_splits {
namespace {

using namespace guided;

constexpr Index kCount = 600;

// Every three rows share a time, and every `group_size` a group.
struct Series {
  std::vector<double> values, times;
  std::vector<Index> groups;
  std::vector<Split> splits;

  explicit Series(Index group_size) {
    std::vector<Row> rows;
    for (Index i = 0; i < kCount; ++i) {
      const Index place = i * 7 % kCount;
      values.push_back(double(i));
      times.push_back(double(place / 3));
      groups.push_back(place / group_size);
      rows.push_back({i, 1});
    }
    Team one(1);
    const Table table{.x = {.n_rows = kCount},
                      .targets = {.n_outputs = 1, .values = values.data()},
                      .groups = groups,
                      .times = times};
    splits = make_splits(one, table, rows, 1, Random(0));
  }
};

// Those of a split's guiding rows, and those of its held-out rows.
template <class T>
std::array<std::set<T>, 2> sides_of(const Split& split, const std::vector<T>& values) {
  std::array<std::set<T>, 2> sides;
  for (Index i = 0; i < split.n_rows(); ++i) {
    sides[i >= split.n_guides].insert(values[split.rows[i].source]);
  }
  return sides;
}

TEST(splits_in_time_have_every_row_and_hold_out_the_latest) {
  for (Index group_size : {Index(1), Index(50), kCount - 1}) {
    const Series series(group_size);
    std::set<Index> sizes;
    for (const Split& split : series.splits) {
      const auto [early, late] = sides_of(split, series.times);
      CHECK(split.n_rows() == kCount && *early.rbegin() < *late.begin());
      CHECK(split.n_held_out() >= kCount / 20 && split.n_held_out() <= kCount / 3);
      sizes.insert(split.n_held_out());
    }
    CHECK(sizes.size() > 1);
  }
}

TEST(a_cut_in_time_moves_to_keep_groups_whole) {
  const Series series(60);
  CHECK(!series.splits.empty());
  for (const Split& split : series.splits) {
    const auto [early, late] = sides_of(split, series.groups);
    CHECK(*early.rbegin() < *late.begin());
  }
}

}  // namespace
}  // namespace fastelm::test::of_guided_splits
