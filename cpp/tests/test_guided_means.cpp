// What AutoELM learns about categories, and which rows it may learn that from.
#include "fastelm/models/guided/inputs/effects.hpp"
#include "fastelm/models/guided/inputs/means.hpp"
#include "guided_oracles.hpp"

namespace fastelm::test::of_guided {
namespace {

constexpr Index kCodedRows = 900, kCodes = 30;

// Two columns of codes, with an effect each and one together.
struct CodedExample {
  explicit CodedExample(Team& team) : x(2, kCodedRows), y(1, kCodedRows) {
    Random random(3);
    std::vector<Row> rows;
    for (Index i = 0; i < kCodedRows; ++i) {
      const double a = x(0, i) = double(random.below(kCodes)),
                   b = x(1, i) = double(random.below(4));
      y(0, i) = std::sin(7 * a) + b / 2 + std::cos(5 * a * b) + 0.3 * random.normal();
      rows.push_back({i, 1});
    }
    table = {{.x = as_rows(x), .targets = {1, nullptr, y.data}, .codes = codes}};
    splits = make_splits(team, table, rows, 0.05, Random(1));
    CHECK(splits.size() == 1);
    columns.push_back(learn_columns(team, table, rows, {}, Random(2)));
    points.push_back(
        warped_rows(team, table, splits[0].rows, columns[0].warp(columns[0].squashed)));
  }

  Means means(Team& team) const {
    return learn_means(
        {team, table, splits, columns, points, 1}, columns[0], [](double) {}, Random(4));
  }

  Matrix x, y;
  std::vector<Index> codes{0, 1};
  WidenedTable table;
  std::vector<Split> splits;
  std::vector<Columns> columns;
  std::vector<FloatMatrix> points;
};

TEST(held_out_targets_reach_only_the_means_of_the_finished_model) {
  CodedExample example(team);
  const Means before = example.means(team);
  Split& split = example.splits[0];
  for (Index i = split.n_guides; i < split.n_rows(); ++i) split.targets.values(0, i) += 3;
  const Means after = example.means(team);
  CHECK(relative_error(in_float64(after.of_splits[0].inputs),
                       in_float64(before.of_splits[0].inputs)) == 0);
  CHECK(after.lookups.tables[0].levels != before.lookups.tables[0].levels);
}

TEST(a_splits_lookups_give_its_held_out_rows_their_inputs) {
  const CodedExample example(team);
  const Means means = example.means(team);
  const auto& [inputs, lookups] = means.of_splits[0];
  const Split& split = example.splits[0];
  lookups.check(2);
  CHECK(lookups.tables.size() == 3);
  Matrix x(2, split.n_held_out()), found(lookups.n_outputs, x.cols);
  for (Index i = 0; i < x.cols; ++i) {
    copy(example.x.columns(split.rows[split.n_guides + i].source, 1), x.columns(i, 1));
  }
  lookups.fill(x, found);
  CHECK(relative_error(found, in_float64(inputs.columns(split.n_guides, x.cols))) < 1e-6);
}

TEST(each_lane_has_the_shrunk_means_of_its_own_rows) {
  const CodedExample example(team);
  const Split& split = example.splits[0];
  std::vector<std::uint8_t> parts;
  std::vector<std::int32_t> groups;
  for (Index i = 0; i < kCodedRows; ++i) {
    parts.push_back(std::uint8_t(i < split.n_guides ? i % kFolds : kFolds));
    groups.push_back(1 + std::int32_t(example.x(0, split.rows[i].source)));
  }
  const AdditiveModel model(team, split, split.targets.values, parts, false);
  const std::vector<Lanes> levels = model.best_step(model.effect_of(groups, kCodes + 1)).levels;
  const auto error_with = [&](double prior_rows) {
    Matrix actual(kCodes, kLanes), expected(kCodes, kLanes);
    for (int lane = 0; lane < kLanes; ++lane) {
      std::vector<double> sums(kCodes), counts(kCodes);
      double sum = 0, count = 0;
      for (Index i = 0; i < kCodedRows; ++i) {
        if (lane != kAllRowsLane && (parts[i] == lane || parts[i] == kFolds)) continue;
        for (double* each : {&sum, &sums[groups[i] - 1]}) *each += split.targets.values(0, i);
        for (double* each : {&count, &counts[groups[i] - 1]}) ++*each;
      }
      for (Index g = 0; g < kCodes; ++g) {
        expected(g, lane) = (sums[g] - counts[g] * sum / count) / (counts[g] + prior_rows);
        actual(g, lane) = levels[g + 1][lane];
      }
    }
    return relative_error(actual, expected);
  };
  // The variance of the noise is near that between the groups, and so the best prior is near one
  // row.
  CHECK(std::min({error_with(0.25), error_with(0.5), error_with(1), error_with(2), error_with(4)}) <
        1e-5);
}

}  // namespace
}  // namespace fastelm::test::of_guided
