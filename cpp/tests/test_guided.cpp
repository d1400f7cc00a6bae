// AutoELM as a C++ program uses it.
#include <numeric>

#include "allocations.hpp"
#include "fastelm/models/guided/fit.hpp"
#include "guided_oracles.hpp"

namespace fastelm::test::of_guided {
namespace {

constexpr Index kTrained = 400, kTested = 200;

Table first_rows(const Example& example) {
  return {as_rows(example.x.columns(0, kTrained)), example.table.targets};
}

// The root mean square error of output k on the rows after the first.
double test_error(ConstView outputs, ConstView y, Index k) {
  Matrix gaps = copy_of(outputs.block(k, kTrained, 1, kTested));
  add_scaled(-1, y.block(k, kTrained, 1, kTested), gaps);
  return std::sqrt(sum_squares(gaps) / kTested);
}

TEST(autoelm_predicts_each_target_in_its_own_units_on_any_number_of_threads) {
  const Example example(Kind::kTwoTargets, kTrained + kTested, 0.1);
  const Fitted fitted = fit(team, first_rows(example), {.effort = 0.1});
  const Matrix outputs = predict(team, fitted.model, example.table.x);
  CHECK(test_error(outputs, example.y, 0) < 0.25 && test_error(outputs, example.y, 1) < 0.12);
  CHECK(fitted.constants.empty() && fitted.errors.scores.empty());

  Team alone(1);
  const Model again = fit(alone, first_rows(example), {.effort = 0.1}).model;
  CHECK(relative_error(predict(alone, again, example.table.x), outputs) == 0);
}

TEST(autoelm_gives_a_logit_for_each_class) {
  for (const Kind kind : {Kind::kTwoClasses, Kind::kThreeClasses}) {
    const Example example(kind, kTrained + kTested, 0.1);
    const Fitted fitted = fit(team, first_rows(example), {.effort = 0.1});
    const Matrix logits = predict(team, fitted.model, example.table.x);
    CHECK(logits.rows == example.table.targets.n_outputs);
    double loss = 0;
    for (Index i = kTrained; i < logits.cols; ++i) {
      loss += textbook_loss(column_span(logits, i), identity(3).column(example.labels[i]), true);
    }
    CHECK(loss / kTested < 0.35 * std::log(logits.rows));
    CHECK(fitted.importance[0] > 5 * fitted.importance[3]);
  }
}

TEST(autoelm_predicts_from_the_difference_of_two_close_columns) {
  Example example(Kind::kOneTarget, kTrained + kTested);
  copy(example.x.row_range(3, 1), example.y);
  scale(example.x.row_range(1, 1), 1e6);
  add_scaled(1, example.x.row_range(1, 1), example.x.row_range(3, 1));
  const Fitted fitted = fit(team, first_rows(example), {.effort = 0.05});
  CHECK(test_error(predict(team, fitted.model, example.table.x), example.y, 0) < 0.1);
  CHECK(!fitted.errors.scores.empty() &&
        fitted.errors.scores.size() == fitted.errors.weights.size());
}

TEST(many_targets_share_fits_by_their_noise_and_keep_their_places) {
  Random random(1);
  const Matrix x = normal_matrix(3, kTrained + kTested, random);
  Matrix y = times(normal_matrix(10, 3, random), Op::N, x);
  const Matrix clean = copy_of(y);
  for (Index k : {1, 4, 8}) add_scaled(0.5, normal_matrix(1, y.cols, random), y.row_range(k, 1));
  fill(y.row_range(6, 1), 7);
  const Table table{as_rows(x.columns(0, kTrained)), {.n_outputs = 10, .values = y.data}};
  const Matrix outputs = predict(team, fit(team, table, {.effort = 0.02}).model, as_rows(x));
  for (Index k : {0, 2, 3, 5, 6, 7, 9}) CHECK(test_error(outputs, y, k) < 0.02);
  for (Index k : {1, 4, 8}) CHECK(test_error(outputs, clean, k) < 0.2);
}

TEST(a_constant_autoelm_gives_the_weighted_mean_and_its_reason) {
  const Matrix x = ones(2, 4);
  const double y[] = {1, 2, 3, 6}, weights[] = {3, 1, 1, 1};
  const Fitted fitted = fit(team, {as_rows(x), {.n_outputs = 1, .values = y}, weights}, {});
  CHECK(fitted.constants.size() == 1 && fitted.constants[0].reason == "X never varies");
  CHECK(is_near(predict(team, fitted.model, as_rows(x))(0, 0), 14.0 / 6, 1e-9));
}

TEST(autoelm_refuses_a_table_that_it_cannot_fit) {
  const auto refuses = [&](const std::function<void(Example&, Options&)>& spoil) {
    Example example(Kind::kThreeClasses, 20);
    Options options;
    spoil(example, options);
    try {
      fit(team, example.table, options);
    } catch (const std::invalid_argument&) {
      return true;
    }
    return false;
  };
  CHECK(refuses([](Example&, Options& options) { options.effort = 0; }));
  CHECK(refuses([](Example& e, Options&) { e.x(2, 5) = std::nan(""); }));
  CHECK(refuses([](Example& e, Options&) { e.labels[5] = 3; }));
  CHECK(refuses([](Example& e, Options&) { e.weights[5] = -1; }));
  CHECK(refuses([](Example& e, Options&) { std::ranges::fill(e.weights, 0); }));
  CHECK(refuses([](Example& e, Options&) { e.table.groups = Indices(e.labels).first(3); }));
  CHECK(refuses([](Example& e, Options&) { e.table.targets.labels = nullptr; }));
}

TEST(autoelm_reserves_what_it_allocates_and_less_than_twice_that) {
  struct Case {
    Index n_rows, n_columns, n_classes;
    double effort;
  };
  for (const auto [n_rows, n_columns, n_classes, effort] :
       {Case{20000, 12, 2, 0.01}, {300, 600, 2, 0.01}, {1500, 5, 40, 0.02}, {400, 4, 3, 0.3}}) {
    Random random(2);
    const Matrix x = normal_matrix(n_columns, n_rows, random);
    std::vector<Index> labels;
    for (Index i = 0; i < n_rows; ++i) {
      labels.push_back(Index(double(n_classes) * std::erfc(x(0, i) + x(1, i) * x(2, i) / 4) / 2) %
                       n_classes);
    }
    const Table table{as_rows(x), {n_classes, labels.data()}};
    std::vector<double> reserved;
    Team alone(1);
    const Options options{.effort = effort,
                          .reserve = [&](double bytes) { reserved.push_back(bytes); }};
    const double peak = peak_allocated_bytes([&] { fit(alone, table, options); });
    const double total = std::reduce(reserved.begin(), reserved.end());
    CHECK(reserved[0] == fit_bytes(table, effort, 1));
    CHECK(peak <= total && reserved[0] < 2 * peak);
  }
}

}  // namespace
}  // namespace fastelm::test::of_guided
