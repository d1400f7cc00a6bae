#include <cmath>

#include "check.hpp"
#include "fastelm/rows/copies.hpp"
#include "fastelm/rows/quantiles.hpp"
#include "fastelm/rows/wild.hpp"

namespace fastelm::test {
namespace {

UserMatrix as_user_matrix(ConstView a) { return {a.rows, a.cols, a.data, nullptr, 1, a.stride}; }

TEST(a_wild_cell_is_left_out_of_its_columns_range) {
  Matrix x = random_matrix(200, 3);
  x(17, 1) = -9999;
  const auto seen = column_statistics(team, as_user_matrix(x), std::vector<double>(200, 1));
  const auto wild =
      wild_columns(team, as_user_matrix(x), {}, seen.minimum, seen.maximum, {0.01, 0.1});
  CHECK(wild.size() == 1 && wild[0].column == 1);
  CHECK(wild[0].n_below == 1 && wild[0].n_above == 0 && wild[0].low >= -1);
}

TEST(a_count_in_a_quantile_is_a_repeated_value) {
  const Matrix values = random_matrix(37, 1);
  std::vector<Counted> counted;
  std::vector<double> repeated;
  for (Index i = 0; i < values.rows; ++i) {
    counted.push_back({values(i, 0), double(1 + i % 3)});
    repeated.insert(repeated.end(), 1 + i % 3, values(i, 0));
  }
  std::ranges::sort(repeated);
  for (int percent = 0; percent < 100; ++percent) {
    const double place = percent / 100.0 * double(repeated.size() - 1);
    const Index below = Index(place);
    const double expected = std::lerp(repeated[below], repeated[below + 1], place - double(below));
    CHECK(std::abs(quantile(counted, percent / 100.0) - expected) < 100 * kEpsilon);
  }
  CHECK(quantile(counted, 1) == repeated.back());
}

TEST(statistics_of_blocks_merge_and_come_apart_again) {
  const Matrix x = random_matrix(90, 1);
  const auto of = [&](Index first, Index count) {
    return column_statistics(team, as_user_matrix(x.row_range(first, count)),
                             std::vector<double>(count, 2));
  };
  const auto agree = [](const ColumnStatistics& a, const ColumnStatistics& b) {
    return a.weight == b.weight && std::abs(a.mean[0] - b.mean[0]) < 100 * kEpsilon &&
           std::abs(a.deviation[0] - b.deviation[0]) < 100 * kEpsilon;
  };
  const ColumnStatistics whole = of(0, 90), both = merged(of(0, 20), of(20, 70));
  CHECK(agree(both, whole) && both.minimum == whole.minimum && both.maximum == whole.maximum);
  CHECK(agree(without(whole, of(0, 20)), of(20, 70)));
}

TEST(equal_and_nearly_equal_rows_share_a_leader) {
  constexpr Index kOriginals = 100, kColumns = 6;
  const Matrix originals = random_matrix(kOriginals, kColumns);
  Matrix x(3 * kOriginals, kColumns);
  for (Index k = 0; k < 3; ++k) copy(originals, x.row_range(k * kOriginals, kOriginals));
  add_scaled(1e-4, random_matrix(kOriginals, kColumns), x.row_range(0, kOriginals));

  const std::vector<double> ones(x.rows, 1);
  const Related related = find_related(team, as_user_matrix(x), {}, {ones});
  for (Index i = 0; i < x.rows; ++i) {
    CHECK(related.leaders[i] % kOriginals == i % kOriginals);
    CHECK(related.leaders[i] == related.leaders[i % kOriginals] && !related.by_chance[i]);
  }
}

}  // namespace
}  // namespace fastelm::test
