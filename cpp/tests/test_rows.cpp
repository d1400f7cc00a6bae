#include "check.hpp"
#include "fastelm/rows/related.hpp"
#include "fastelm/rows/statistics.hpp"
#include "fastelm/rows/wild.hpp"

namespace fastelm::test {
namespace {

UserMatrix as_user_matrix(ConstView a) { return {a.rows, a.cols, a.data, nullptr, 1, a.stride}; }

std::span<const double> column_of(ConstView a, Index j) { return {a.column(j), size_t(a.rows)}; }

TEST(a_wild_cell_is_left_out_of_its_columns_range) {
  Matrix x = random_matrix(200, 3);
  x(17, 1) = -9999;
  const Matrix statistics = column_statistics(team, as_user_matrix(x), std::vector<double>(200, 1));
  const auto wild = wild_columns(team, as_user_matrix(x), {}, column_of(statistics, 2),
                                 column_of(statistics, 3), {0.01, 0.1});
  CHECK(wild.size() == 1 && wild[0].column == 1);
  CHECK(wild[0].n_below == 1 && wild[0].n_above == 0 && wild[0].low >= -1);
}

TEST(equal_and_nearly_equal_rows_share_a_leader) {
  constexpr Index kOriginals = 100, kColumns = 6;
  const Matrix originals = random_matrix(kOriginals, kColumns);
  Matrix x(3 * kOriginals, kColumns);
  for (Index k = 0; k < 3; ++k) copy(originals, x.row_range(k * kOriginals, kOriginals));
  add_scaled(1e-4, random_matrix(kOriginals, kColumns), x.row_range(0, kOriginals));

  const std::vector<double> ones(x.rows, 1), zeros(kColumns, 0);
  std::vector<Index> rows(x.rows);
  for (Index i = 0; i < x.rows; ++i) rows[i] = i;
  const UserMatrix matrix = as_user_matrix(x);
  const auto fields = fields_of(latest_overlaps(matrix, ones), Indices(rows).first(kColumns));
  const Fingerprints prints = fingerprints(team, matrix, rows, zeros, ones, fields);
  const Related related = related_rows(team, {prints.points, prints.keys, ones}, 0.02);
  for (Index i = 0; i < x.rows; ++i) {
    CHECK(related.leaders[i] % kOriginals == i % kOriginals);
    CHECK(related.leaders[i] == related.leaders[i % kOriginals] && !related.by_chance[i]);
  }
}

}  // namespace
}  // namespace fastelm::test
