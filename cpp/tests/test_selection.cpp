#include <cmath>
#include <numeric>

#include "check.hpp"
#include "fastelm/features/hidden.hpp"
#include "fastelm/selection/formulas.hpp"
#include "fastelm/selection/sharing.hpp"
#include "fastelm/solver/path.hpp"

namespace fastelm::test {
namespace {

using namespace selection;

double score(Team& team, const char* name, const Truth& truth, ConstView outputs) {
  const Formula formula = Formula::named(name, truth.labels.empty() ? 0 : outputs.rows).value();
  return finish(formula, truth, tally(team, {&formula, 1}, truth, outputs)[0])(0, 0);
}

TEST(scores_of_classes_are_those_counted_by_hand) {
  // The second class leads by 3, 1, 1, -1 and -2, so the first three rows are predicted as it.
  const double values[] = {0, 3, 0, 1, 0, 1, 1, 0, 2, 0};
  const Index labels[] = {1, 1, 0, 1, 0}, sizes[] = {5};
  const auto is = [&](const char* name, double expected) {
    return std::abs(score(team, name, {sizes, labels}, {values, 2, 5, 2}) - expected) < 1e-15;
  };
  CHECK(is("accuracy", 3.0 / 5) && is("f1", 2.0 / 3) && is("jaccard_micro", 3.0 / 7));
  CHECK(is("balanced_accuracy", 7.0 / 12) && is("matthews_corrcoef", 1.0 / 6));
  CHECK(is("roc_auc", 4.5 / 6));
  CHECK(!Formula::named("f1", 3) && !Formula::named("r2", 2) && !Formula::named("f1_macro", 0));
}

TEST(settling_gives_a_tie_to_the_first_class_and_refuses_an_overflow) {
  double values[] = {0.5, 0.5 + 1e-12};
  const Index labels[] = {0}, sizes[] = {1};
  const Formula accuracy[] = {{Formula::Kind::kAccuracy}};
  const View outputs{values, 2, 1, 2};
  CHECK(tally(team, accuracy, {sizes, labels}, outputs)[0](0, 0) == 0);
  CHECK(settle_and_tally(team, accuracy, {sizes, labels}, outputs)[0](0, 0) == 1);
  values[0] = NAN;
  bool refused = false;
  try {
    settle_and_tally(team, accuracy, {sizes, labels}, outputs);
  } catch (const HiddenOverflow&) {
    refused = true;
  }
  CHECK(refused);
}

TEST(a_streamed_sweep_is_scored_as_its_outputs_arrive) {
  constexpr Index kRows = 3000, kFolds = 3, kFoldSize = kRows / kFolds;
  const Matrix h = random_matrix(20, kRows), t = random_matrix(kRows, 2), numbers = transposed(t);
  const std::vector<Index> widths = {5, 20}, rows = first_indices(kRows), sizes(kFolds, kFoldSize);
  std::vector<Index> fold_ids;
  for (Index row : rows) fold_ids.push_back(row / kFoldSize);
  const double alphas[] = {0}, units[] = {1, 1};
  const Formula r2[] = {{Formula::Kind::kR2}};
  const GivenRows source(h, t);

  Matrix total = Matrix::zeros(2, kFolds * std::ssize(widths));
  const auto receive = [&](solver::HeldOut piece) {
    const Matrix own = transposed(take_rows(t, piece.places));
    const Index size[] = {own.cols}, fold = fold_ids[piece.places[0]];
    const Tallies sums = settle_and_tally(team, r2, {size, {}, own, units}, piece.outputs);
    for (Index model = 0; model < sums[0].cols; ++model) {
      add_scaled(1, sums[0].columns(model, 1), total.columns(model * kFolds + fold, 1));
    }
  };
  const solver::Request request{widths, alphas, false, false, solver::Routes::kStreamed};
  solver::cross_validate(team, source, rows, fold_ids, request, receive);
  const Matrix scores = finish(r2[0], {sizes, {}, numbers, units}, total);

  const Matrix all = solver::cv_path(team, source, rows, {t, widths, fold_ids, alphas}).outputs;
  for (Index cell = 0; cell < total.cols; ++cell) {
    double expected = 0;
    for (Index m = 0; m < 2; ++m) {
      const double* truth = t.column(m) + cell % kFolds * kFoldSize;
      const double mean = std::accumulate(truth, truth + kFoldSize, 0.0) / kFoldSize;
      double residual = 0, variation = 0;
      for (Index i = 0; i < kFoldSize; ++i) {
        residual += std::pow(all(m, cell * kFoldSize + i) - truth[i], 2);
        variation += std::pow(truth[i] - mean, 2);
      }
      expected += (1 - residual / variation) / 2;
    }
    CHECK(std::abs(scores(cell % kFolds, cell / kFolds) - expected) < 1e-10);
  }
}

TEST(tallies_do_not_depend_on_the_threads) {
  const Matrix numbers = random_matrix(1, 2000), outputs = random_matrix(1, 2000 * 100);
  const Index sizes[] = {1500, 500};
  const double units[] = {1};
  const Formula errors[] = {{Formula::Kind::kAbsoluteError}};
  const Truth truth{sizes, {}, numbers, units};
  Team alone(1);
  const Tallies expected = tally(alone, errors, truth, outputs);
  CHECK(relative_error(tally(team, errors, truth, outputs)[0], expected[0]) == 0);
}

// Of 200 rows, the columns of `x`, that are dealt out to four folds in turn.
std::vector<bool> apart(Team& team, ConstView x, Scale scale) {
  const UserMatrix rows = columns_as_rows(x);
  const std::vector<double> ones(x.cols, 1);
  std::vector<Index> fold_ids = first_indices(x.cols);
  for (Index& id : fold_ids) id %= 4;
  const auto by_part = [&](Indices parts, const Columns::Listener& tell) {
    for (Index part = 0; part < 4; ++part) {
      std::vector<double> weights;
      for (Index each : parts) weights.push_back(each == part);
      tell(column_statistics(team, rows, weights));
    }
  };
  return folds_apart({column_statistics(team, rows, ones), by_part, {}}, fold_ids, ones, scale,
                     false);
}

TEST(only_a_fold_that_would_change_the_scaling_is_kept_apart) {
  Matrix x = random_matrix(2, 200);
  CHECK(apart(team, x, Scale::kStandard) == std::vector<bool>(4));
  x(0, 1) = 4;  // over half of the range, but little of the variance
  CHECK(apart(team, x, Scale::kStandard) == std::vector<bool>(4));
  CHECK(apart(team, x, Scale::kMinMax) == std::vector<bool>{false, true, false, false});
  x(0, 1) = 1e6;
  fill(x.row_range(1, 1), 0);
  x(1, 3) = 1;  // the column varies in the last fold alone
  CHECK(apart(team, x, Scale::kNone) == std::vector<bool>{false, true, false, true});
}

}  // namespace
}  // namespace fastelm::test
