// The members that are ridges, and the engine's solve beneath them, against the normal equations.
#include "allocations.hpp"
#include "fastelm/models/guided/joint_fit.hpp"
#include "fastelm/models/guided/members/hinges.hpp"
#include "fastelm/models/guided/members/linear.hpp"
#include "fastelm/models/guided/members/radials.hpp"
#include "fastelm/models/guided/members/ridges.hpp"
#include "guided_oracles.hpp"

namespace fastelm::test::of_guided {
namespace {

FloatRows rows_of(ConstFloats h, ConstFloats t, std::span<const float> weights) {
  const auto copy_rows = [h](Index first, Floats out) {
    for (Index i = 0; i < out.cols; ++i) std::copy_n(h.column(first + i), h.rows, out.column(i));
  };
  return {h.rows, copy_rows, t, weights};
}

// Rows [h; t] of six neurons and two targets, off centre and unequally weighted.
struct RandomRows {
  static constexpr Index kNeurons = 6;

  explicit RandomRows(Index n) : columns(normal_matrix(kNeurons + 2, n, random)) {
    add_scaled(0.5, ones(columns.rows, n), columns);
    add_scaled(2, columns.row_range(0, 2), columns.row_range(kNeurons, 2));
    for (Index i = 0; i < n; ++i) weights.push_back(float(0.2 + random.uniform()));
  }

  ConstView h() const { return columns.row_range(0, kNeurons); }
  ConstView t() const { return columns.row_range(kNeurons, 2); }
  // Its moments have a row for each neuron, or with `n_rows` = 8 for the targets as well.
  Summary summary(Team& team, Index n_rows = kNeurons) const {
    const std::vector<double> exact(weights.begin(), weights.end());
    return summarise(team, columns, exact, n_rows, Form::kScatter);
  }

  Random random{3};
  Matrix columns;
  std::vector<float> weights;
};

Matrix stacked(const AffineMap& map) {
  Matrix solution = with_ones(map.weights);
  transpose(map.intercept, solution.row_range(map.weights.rows, 1));
  return solution;
}

Matrix diagonal_matrix(ConstView diagonal) {
  Matrix full = identity(diagonal.rows);
  for (Index j = 0; j < full.rows; ++j) full(j, j) = diagonal(j, 0);
  return full;
}

TEST(two_float_scatters_merge_into_the_summary_of_all_their_rows) {
  const RandomRows rows(3500);  // the first share takes more than one product
  const FloatMatrix h = in_float32(rows.h()), t = in_float32(rows.t());
  Summary merged = float_scatter(team, rows_of(h, t, rows.weights), 0, 3300);
  absorb(team, merged, float_scatter(team, rows_of(h, t, rows.weights), 3300, 200));
  Summary expected = rows.summary(team, 8);
  for (Summary* each : {&merged, &expected}) clear_lower(each->moments);
  CHECK(is_near(merged.weight, expected.weight, 1e-5));
  CHECK(relative_error(merged.mean, expected.mean) < 1e-5);
  CHECK(relative_error(merged.moments, expected.moments) < 1e-5);
}

TEST(a_penalised_solve_meets_the_normal_equations) {
  RandomRows rows(40);
  const Matrix root = normal_matrix(6, 6, rows.random), full = times(root, Op::T, root);
  Matrix upper = copy_of(full), diagonal(6, 1);
  clear_lower(upper);
  for (Index j = 0; j < 6; ++j) diagonal(j, 0) = double(j * j);
  const auto check = [&](ConstView given, ConstView meant) {
    const Matrix solution = stacked(solve_penalised(team, rows.summary(team), {given, 3}));
    CHECK(relative_error(solution, textbook_ridge(rows.h(), rows.t(), rows.weights, meant, 3)) <
          1e-12);
  };
  check(upper, full);
  check(diagonal, diagonal_matrix(diagonal));
}

TEST(a_summary_gives_the_error_of_any_readout) {
  RandomRows rows(40);
  const AffineMap any{normal_matrix(6, 2, rows.random), normal_matrix(2, 1, rows.random)};
  const double expected = squared_error(outputs_of(stacked(any), rows.h()), rows.t(), rows.weights);
  CHECK(is_near(fastelm::squared_error(team, rows.summary(team, 8), any), expected, 1e-12));
}

TEST(a_scatter_that_rounding_made_indefinite_still_gives_least_squares) {
  RandomRows rows(40);
  copy(rows.columns.row_range(0, 1), rows.columns.row_range(5, 1));
  Summary summary = rows.summary(team);
  summary.moments(5, 5) *= 1 - 1e-7;
  const Matrix none = Matrix::zeros(6, 1);
  const Matrix solution = stacked(solve_penalised(team, summary, {none}));
  const Matrix expected = textbook_ridge(rows.h(), rows.t(), rows.weights, identity(6), 1e-7);
  CHECK(relative_error(outputs_of(solution, rows.h()), outputs_of(expected, rows.h())) < 1e-5);

  summary.moments(0, 5) *= 10;  // which no rounding explains
  CHECK(max_abs(solve_penalised(team, summary, {none}).weights) == 0);
}

TEST(ridges_take_the_penalty_of_least_held_out_error_and_then_all_the_rows) {
  const SplitExample example(team, Kind::kTwoTargets, 3);
  Random random(4);
  const Index count = 30;
  const Matrix mixing = normal_matrix(count, 4, random);
  Matrix penalty(count, 1);
  for (Index j = 0; j < count; ++j) penalty(j, 0) = double(1 + j);
  std::vector<FloatMatrix> layers;
  std::vector<TextbookRidges> textbook;
  for (Index s = 0; s < 3; ++s) {
    Matrix h = times(mixing, Op::N, example.x_of(s));
    for (double& z : std::span(h.column(0), count * h.cols)) z = 5 + std::tanh(z);
    layers.push_back(in_float32(h));
    textbook.emplace_back(example.splits[s], std::move(h), diagonal_matrix(penalty));
  }
  const auto error_at = [&](int step) {
    double sum = 0;
    for (const TextbookRidges& each : textbook) sum += each.held_out_error(step);
    return sum;
  };

  for (const int first_step : {-4, 4}) {  // so that the search goes up, and down
    std::vector<Design> designs;
    for (const FloatMatrix& h : layers) {
      designs.push_back({count, rows_of(h, {}, {}).fill, copy_of(penalty)});
    }
    const auto shared =
        std::make_shared<Ridges>(example.data, std::move(designs), 1000, first_step);
    const Ridges& ridges = *shared;
    const int step = ridges.step();
    CHECK(step > -4 && step < 4 && is_near(ridges.held_out_error(), error_at(step), 1e-5));
    CHECK(error_at(step) < error_at(step + 1));
    CHECK((1 - tuning::ridges::kLeastGain) * error_at(step) <= error_at(step - 1));
    const std::vector<Term> terms = member_of(shared, [](Index, Term&) {}).finish();
    for (Index s = 0; s < 3; ++s) {
      const Matrix guided = textbook[s].solution(step, example.splits[s].n_guides);
      CHECK(relative_error(ridges.weights(s), guided.row_range(0, count)) < 1e-4);
      const Matrix held_out = example.held_out(ridges.held_out(), s);
      CHECK(relative_error(held_out, textbook[s].held_out(step)) < 1e-4);
      const Matrix finished = outputs_of(terms[s], in_float64(layers[s]));
      CHECK(relative_error(finished, textbook[s].fitted(step)) < 1e-4);
    }
  }
}

TEST(ridges_know_what_they_allocate_to_within_a_tenth) {
  Team alone(1);
  const SplitExample example(alone, Kind::kOneTarget);
  constexpr Index kCount = 400;
  Random random(5);
  const FloatMatrix h = in_float32(normal_matrix(kCount, example.x.cols, random));
  const double peak = peak_allocated_bytes([&] {
    std::vector<Design> designs;
    for (Index s = 0; s < 3; ++s)
      designs.push_back({kCount, rows_of(h, {}, {}).fill, identity(kCount)});
    const Ridges ridges(example.data, std::move(designs), 1000, 0);
  });
  const Shape shape = expected_shape(example.table, example.data.effort, 1);
  CHECK(is_near(Ridges::footprint(shape, kCount, true).total(), peak, 0.1));
}

// The inputs x W + b of a term's layer.
Matrix layer_inputs(const Term& term, ConstView x) {
  const auto& layer = std::get<LayerArrays>(term.neurons);
  Matrix z = times(layer.weights_transposed, Op::N, x);
  for (Index i = 0; i < z.cols; ++i) add_scaled(1, layer.biases, z.columns(i, 1));
  return z;
}

TEST(the_linear_member_is_a_ridge_on_the_straight_warp) {
  const SplitExample example(team, Kind::kTwoTargets, 3);
  const Member member = fit_linear(example.data);
  const std::vector<Term> terms = member.finish();
  for (Index s = 0; s < 3; ++s) {
    const Matrix h = textbook_warp(terms[s].warp, example.x_of(s));
    CHECK(relative_error(terms[s].warp.levels, example.columns[s].straight) == 0);
    TextbookRidges(example.splits[s], copy_of(h), identity(4))
        .check_member(example.held_out(member.held_out, s),
                      outputs_of(terms[s], layer_inputs(terms[s], h)));
  }
}

TEST(conjugate_gradients_reach_least_squares_in_a_step_for_each_column) {
  SplitExample example(team, Kind::kTwoTargets, 0.01);
  // Columns that are alike, off centre and in other units, so that every step is needed.
  for (Index j = 1; j < 4; ++j)
    add_scaled(2, example.x.row_range(j - 1, 1), example.x.row_range(j, 1));
  add_scaled(30, ones(4, example.x.cols), example.x);
  const Member member = fit_wide_linear(example.data);
  const Split& split = example.splits[0];
  const Matrix x = example.x_of(0), t = in_float64(split.targets.values);
  const auto least_squares = [&](Index n) {
    return outputs_of(
        textbook_ridge(x, t, std::span(split.targets.weights).first(n), identity(4), 0), x);
  };
  const Term term = std::move(member.finish()[0]);
  CHECK(relative_error(outputs_of(term, layer_inputs(term, x)), least_squares(x.cols)) < 1e-6);
  CHECK(relative_error(example.held_out(member.held_out, 0),
                       least_squares(split.n_guides).columns(split.n_guides, split.n_held_out())) <
        1e-6);
}

TEST(the_hinges_are_a_ridge_that_penalises_each_neuron_by_its_sharpness) {
  const SplitExample example(team, Kind::kOneTarget, 1);
  Hinges hinges(example.data, Random(5));
  hinges.scout();
  const Member member = hinges.complete(true);
  const std::vector<Term> terms = member.finish();
  CHECK(terms.size() == 3);  // at this effort only the last round is kept
  for (Index s = 0; s < 3; ++s) {
    const Matrix points = textbook_warp(terms[s].warp, example.x_of(s));
    const Matrix along = times(std::get<LayerArrays>(terms[s].neurons).weights_transposed, Op::N,
                               points.columns(0, tuning::hinges::kRowsForSpread));
    Matrix h = layer_inputs(terms[s], points), penalty = identity(h.rows);
    for (double& z : std::span(h.column(0), h.rows * h.cols)) z = std::log1p(std::exp(z));
    for (Index k = 0; k < h.rows; ++k) {
      penalty(k, k) = sum_squares(along.row_range(k, 1)) / double(along.cols);
      const auto has = [&](double sharpness) {
        return is_near(penalty(k, k), sharpness * sharpness, 1e-4);
      };
      CHECK(std::ranges::any_of(tuning::hinges::kSharpness, has));
    }
    TextbookRidges(example.splits[s], copy_of(h), std::move(penalty))
        .check_member(example.held_out(member.held_out, s), outputs_of(terms[s], h));
  }
}

// exp(-|a - b|) for each column a of `from` and b of `to`.
Matrix textbook_kernel(ConstView from, ConstView to, Norm norm) {
  const double power = norm == Norm::kManhattan ? 1 : 2;
  Matrix kernel(from.cols, to.cols);
  for (Index a = 0; a < from.cols; ++a) {
    for (Index b = 0; b < to.cols; ++b) {
      double sum = 0;
      for (Index j = 0; j < from.rows; ++j) sum += std::pow(std::abs(from(j, a) - to(j, b)), power);
      kernel(a, b) = std::exp(-std::pow(sum, 1 / power));
    }
  }
  return kernel;
}

// A metric of trace 1 that is far from diagonal.
Matrix skew_metric() {
  Random random(6);
  const Matrix root = normal_matrix(4, 4, random);
  Matrix metric = times(root, Op::T, root);
  scale(metric, 1 / sum_squares(root));
  return metric;
}

TEST(radial_members_are_kernel_ridges_on_their_centres) {
  const SplitExample example(team, Kind::kThreeClasses, 2);
  const Wall walls[] = {{2, {0, 5}, 9}, {1, {0.5f, -1}, 4}};
  for (const Norm norm : {Norm::kManhattan, Norm::kEuclidean}) {
    std::vector<Space> spaces;
    for (Index s = 0; s < 3; ++s) {
      spaces.push_back(norm == Norm::kManhattan
                           ? wall_space(example.data, s, skew_metric(), walls)
                           : metric_space(example.data, s, skew_metric(), 0.1, Random(1)));
    }
    const Member member = Radials(example.data, std::move(spaces), Random(2)).fit(25);
    const std::vector<Term> terms = member.finish();
    for (Index s = 0; s < 3; ++s) {
      const auto& arrays = std::get<RadialArrays>(terms[s].neurons);
      Matrix points = textbook_warp(terms[s].warp, example.x_of(s));
      if (norm == Norm::kEuclidean) points = times(arrays.projection, Op::N, points);
      const Matrix centres = transposed(arrays.centres), h = textbook_kernel(centres, points, norm);
      Matrix penalty = textbook_kernel(centres, centres, norm);
      add_to_diagonal(penalty, tuning::radials::kJitter);
      CHECK(arrays.norm == norm);
      TextbookRidges(example.splits[s], copy_of(h), std::move(penalty))
          .check_member(example.held_out(member.held_out, s), outputs_of(terms[s], h));
    }
  }
}

TEST(a_metric_space_measures_in_its_metric_and_in_median_distances) {
  const SplitExample example(team, Kind::kOneTarget);
  const Space space = metric_space(example.data, 0, skew_metric(), 0.2, Random(1));
  Matrix expected = skew_metric(), actual = times(space.projection, Op::T, space.projection);
  scale(expected, 0.8);
  add_to_diagonal(expected, 0.2 / 4);
  scale(actual, 1 / sum_squares(space.projection));
  CHECK(relative_error(actual, expected) < 1e-5);

  const Matrix sample = in_float64(space.points.columns(0, tuning::radials::kRowsForWidth));
  const Matrix kernel = textbook_kernel(sample, sample, Norm::kEuclidean);
  std::vector<double> distances;
  for (Index b = 0; b < kernel.cols; ++b) {
    for (Index a = 0; a < b; ++a) distances.push_back(-std::log(kernel(a, b)));
  }
  std::ranges::sort(distances);
  CHECK(
      is_near(distances[distances.size() / 2], 1 / tuning::radials::kWidthInMedianDistances, 1e-5));
}

}  // namespace
}  // namespace fastelm::test::of_guided
