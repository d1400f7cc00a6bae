// What guides AutoELM's neurons and weighs its members, against finite differences and brute force.
#include <numeric>

#include "fastelm/models/calibration.hpp"
#include "fastelm/models/guided/inputs/differences.hpp"
#include "fastelm/models/guided/members/blend.hpp"
#include "fastelm/models/guided/members/box_rounds.hpp"
#include "fastelm/models/guided/members/hinge_layers.hpp"
#include "fastelm/models/guided/members/likelihood.hpp"
#include "guided_oracles.hpp"

namespace fastelm::test::of_guided {
namespace {

// ---- Hinges

HingeLayer random_hinges(Index count, Index d, Random& random) {
  HingeLayer layer(count, d);
  layer.weights_transposed = in_float32(normal_matrix(count, d, random));
  for (float& bias : layer.biases) bias = random.normal();
  for (float& sharpness : layer.sharpness) sharpness = float(1 + 9 * random.uniform());
  return layer;
}

double softplus_at(const HingeLayer& layer, Index k, std::span<const double> x) {
  double z = layer.biases[k];
  for (Index j = 0; j < std::ssize(x); ++j) z += layer.weights_transposed(k, j) * x[j];
  return std::log1p(std::exp(z));
}

TEST(the_metric_is_the_mean_outer_product_of_the_outputs_gradients) {
  Random random(1);
  const HingeLayer layer = random_hinges(8, 3, random);
  const Matrix points = normal_matrix(3, 50, random), projector = normal_matrix(3, 3, random);
  // Several outputs are summed with random signs, whose effect averages out over copies of the
  // rows.
  constexpr Index kCopies = 400;
  Matrix copies(3, kCopies * points.cols);
  for (Index k = 0; k < kCopies; ++k) copy(points, copies.columns(k * points.cols, points.cols));
  for (const Index n_outputs : {1, 3}) {
    const Matrix readout = normal_matrix(8, n_outputs, random);
    Matrix gradients(3, points.cols * n_outputs);
    for (Index c = 0; c < gradients.cols; ++c) {
      const auto output = [&](std::span<const double> x) {
        double sum = 0;
        for (Index k = 0; k < 8; ++k) sum += readout(k, c % n_outputs) * softplus_at(layer, k, x);
        return sum;
      };
      for (Index j = 0; j < 3; ++j)
        gradients(j, c) = derivative(output, column_span(points, c / n_outputs), j);
    }
    const Matrix projected = times(projector, Op::N, gradients);
    Matrix expected = times(projected, Op::N, projected, Op::T);
    scale(expected, 1 / sum_squares(projected));
    Matrix metric =
        gradient_metric(team, layer, readout, in_float32(copies), in_float32(projector), random);
    mirror_upper(metric);
    CHECK(relative_error(metric, expected) < (n_outputs == 1 ? 1e-5 : 3 / std::sqrt(copies.cols)));
  }
}

TEST(the_projector_removes_just_the_directions_without_variance) {
  Random random(2);
  Matrix points = normal_matrix(3, 200, random);
  copy(points.row_range(0, 1), points.row_range(2, 1));
  Matrix covariance = times(points, Op::N, points, Op::T);
  scale(covariance, 1 / 200.0);
  Matrix shifted = copy_of(covariance);
  add_to_diagonal(shifted, tuning::hinges::kNegligibleVariance);
  const Matrix projector = in_float64(span_projector(team, in_float32(points)));
  CHECK(relative_error(projector, eliminate(std::move(shifted), std::move(covariance))) < 1e-6);
}

TEST(a_metric_that_rounding_made_indefinite_has_a_factor) {
  Matrix metric = ones(4, 4);
  scale(metric, 0.25);
  metric(0, 3) = metric(3, 0) = 0.25001;
  const Matrix factor = metric_factor(team, metric);
  CHECK(relative_error(times(factor, Op::T, factor), metric) < 1e-3);
}

TEST(a_candidates_merit_is_the_error_that_it_removes_beside_the_strongest_neurons) {
  Random random(3);
  constexpr Index kRows = 24, kKnown = kRows / tuning::hinges::kRowsPerKnown;
  const HingeLayer last = random_hinges(6, 4, random), candidates = random_hinges(10, 4, random);
  const Matrix points = normal_matrix(4, kRows, random), t = normal_matrix(2, kRows, random);
  std::vector<float> weights;
  for (Index i = 0; i < kRows; ++i) weights.push_back(float(0.5 + random.uniform()));
  Matrix readout = ones(6, 2);
  scale(readout.row_range(2, kKnown), -100);

  Matrix h(kKnown + 1, kRows);  // the strongest neurons, and a candidate
  const auto set_row = [&](Index row, const HingeLayer& layer, Index k) {
    for (Index i = 0; i < kRows; ++i) h(row, i) = softplus_at(layer, k, column_span(points, i));
  };
  const auto fitted = [&](ConstView neurons, ConstView to) {
    return outputs_of(textbook_ridge(neurons, to, weights, identity(neurons.rows), 0), neurons);
  };
  for (Index k = 0; k < kKnown; ++k) set_row(k, last, 2 + k);
  const ConstView known = h.row_range(0, kKnown), own = h.row_range(kKnown, 1);
  Matrix residuals = copy_of(t);
  add_scaled(-1, fitted(known, t), residuals);
  for (Index i = 0; i < kRows; ++i) scale(residuals.columns(i, 1), std::sqrt(weights[i]));

  const FloatMatrix x = in_float32(points);
  const Lesson lesson{
      {}, 0, in_float32(residuals), strongest_span(team, last, readout, x, weights.data())};
  const std::vector<float> merit = merits(team, candidates, 3, lesson, x, weights.data());
  for (Index k = 3; k < candidates.count(); ++k) {
    set_row(kKnown, candidates, k);
    const double removed = sum_squares(residuals) - squared_error(fitted(h, t), t, weights);
    const double novel = squared_error(fitted(known, own), own, weights);
    const double whole = squared_error(fitted(h.row_range(0, 0), own), own, weights);
    CHECK(
        is_near(merit[k], removed * novel / (novel + tuning::hinges::kLeastNovelty * whole), 2e-3));
  }
}

// ---- Boxes

// The nested boxes of the walls, with a column for each of the points.
Matrix textbook_boxes(std::span<const Wall> walls, ConstView points) {
  Matrix h(std::ssize(walls), points.cols);
  for (Index j = 0; j < h.rows; ++j) {
    const auto [threshold, slope] = walls[j].ramp;
    for (Index i = 0; i < h.cols; ++i) {
      const double ramp = std::clamp((points(walls[j].input, i) - threshold) * slope, 0.0, 1.0);
      h(j, i) = ramp * (j % kDepth == 0 ? 1 : h(j - 1, i));
    }
  }
  return h;
}

// The Newton step of the coefficients of the rows of `a`, for the loss sum_i (c_i o_i^2 / 2 - r_i
// o_i).
Matrix textbook_newton(ConstView a, ConstView r, ConstView c, std::span<const double> ridges) {
  Matrix curved = copy_of(a);
  for (Index i = 0; i < a.cols; ++i) scale(curved.columns(i, 1), c(i, 0));
  Matrix hessian = times(curved, Op::N, a, Op::T);
  for (Index j = 0; j < a.rows; ++j) hessian(j, j) += ridges[j];
  return eliminate(std::move(hessian), times(a, Op::N, r));
}

TEST(a_sample_of_telling_rows_has_the_sums_of_all_the_rows) {
  Random random(4);
  constexpr Index kRows = 2000, kSamples = 400;
  std::vector<float> r(kRows), c(kRows);
  for (Index i = 0; i < kRows; ++i) {
    r[i] = i == 7 ? 500 : std::pow(random.normal(), 2.0f);
    c[i] = float(0.2 + random.uniform());
  }
  const Derivatives all{r.data(), c.data(), kRows};
  double residuals = 0, curvatures = 0;
  for (Index k = 0; k < kSamples; ++k) {
    const RowSample sample = sample_rows(all, chances_for(all, 200), random);
    CHECK(sample.count() > 130 && sample.count() < 230 && std::ranges::count(sample.rows, 7) == 1);
    residuals += std::reduce(sample.residuals.begin(), sample.residuals.end()) / kSamples;
    curvatures += std::reduce(sample.curvatures.begin(), sample.curvatures.end()) / kSamples;
  }
  CHECK(is_near(residuals, std::reduce(r.begin(), r.end()), 0.01));
  CHECK(is_near(curvatures, std::reduce(c.begin(), c.end()), 0.01));
}

TEST(a_walls_gain_is_twice_the_fall_in_the_loss_beside_the_box_so_far) {
  Random random(4);
  constexpr Index kRows = 600;
  const Matrix points = normal_matrix(3, kRows, random);
  Matrix r = normal_matrix(kRows, 1, random), c(kRows, 1);
  for (Index i = 0; i < kRows; ++i) {
    r(i, 0) += 0.5 + 3 * (points(1, i) > 0.3);
    c(i, 0) = 0.2 + random.uniform();
  }
  const NestInputs inputs(in_float32(transposed(points)), kRows);
  const FloatMatrix r32 = in_float32(r), c32 = in_float32(c);
  const RowSample all = sample_rows({r32.data, c32.data, kRows}, {0, 5}, random);
  CHECK(all.count() == kRows);
  const double chances[] = {1, 2, 3}, ridges[] = {0, 2};
  const auto twice_the_fall = [&](ConstView a) {
    return times(textbook_newton(a, r, c, ridges), Op::T, times(a, Op::N, r))(0, 0);
  };
  int n_at_step = 0;
  for (Index nest = 0; nest < 32; ++nest) {
    Wall walls[kDepth];
    draw_nest({inputs, 0, all, chances, float(ridges[1])}, Random(nest), walls);
    const auto [threshold, slope] = walls[0].ramp;
    n_at_step += walls[0].input == 1 && std::abs(threshold + 0.5 / slope - 0.3) < 0.1;
    Matrix h = ones(kDepth + 1, kRows);
    copy(textbook_boxes(walls, points), h.row_range(1, kDepth));
    for (Index k = 0; k < kDepth && walls[k].ramp.slope != 0; ++k) {
      const double both = twice_the_fall(h.row_range(k, 2));
      CHECK(std::abs(walls[k].gain - (both - twice_the_fall(h.row_range(k, 1)))) < 1e-3 * both);
    }
  }
  CHECK(n_at_step >= 10);  // about half of the first walls are blind
}

// The outputs for all of a split's rows after damped Newton steps on its first `n`, one for each
// round of walls. The loss's derivatives are finite differences.
Matrix textbook_rounds(const SplitExample& example, Index s, std::span<const Wall> walls, Index n) {
  using namespace tuning::boxes;
  using namespace tuning::loss;
  const bool classifies = example.table.classifies();
  const std::vector<float>& weights = example.splits[s].targets.weights;
  const Matrix t = in_float64(example.splits[s].targets.values),
               points = in_float64(example.points[s]);
  Matrix outputs(t.rows, t.cols), r(n, t.rows), c(n, t.rows);
  for (Index k = 0; k < t.rows; ++k) {
    double own = 0, all = 0;
    for (Index i = 0; i < n; ++i) own += weights[i] * t(k, i), all += weights[i];
    const double odds = (own + kPriorRows) / ((t.rows == 1 ? all - own : all) + kPriorRows);
    fill(outputs.row_range(k, 1), classifies ? std::log(odds) : own / all);
  }
  constexpr Index kWalls = kNests * kDepth;
  const std::vector<double> ridges(kWalls + 1, kRidge * (classifies ? kLogLossScale : 1));
  for (Index round = 0; round < std::ssize(walls) / kWalls; ++round) {
    for (Index i = 0; i < n; ++i) {
      const auto loss = [&](auto o) {
        return weights[i] * textbook_loss(o, t.column(i), classifies);
      };
      for (Index k = 0; k < t.rows; ++k) {
        r(i, k) = -derivative(loss, column_span(outputs, i), k);
        c(i, k) = second_derivative(loss, column_span(outputs, i), k, k);
      }
    }
    const Matrix a = with_ones(textbook_boxes(walls.subspan(round * kWalls, kWalls), points));
    const double effort = example.data.effort;
    for (Index k = 0; k < t.rows; ++k) {
      const Matrix step =
          textbook_newton(a.columns(0, n), r.columns(k, 1), c.columns(k, 1), ridges);
      double share = (kFirstShare + kShareGrowth * double(round) / effort) / std::sqrt(effort);
      share = std::min({share, kMostShare, classifies ? kLongestLogitStep / max_abs(step) : 1});
      add_scaled(share, times(step, Op::T, a), outputs.row_range(k, 1));
    }
  }
  return outputs;
}

TEST(each_round_of_boxes_is_a_damped_newton_step) {
  for (const Kind kind : {Kind::kTwoTargets, Kind::kTwoClasses, Kind::kThreeClasses}) {
    const SplitExample example(team, kind);
    const Boxes boxes = fit_boxes(example.data, Random(5));
    constexpr Index s = 1;
    const Split& split = example.splits[s];
    const Matrix guided = textbook_rounds(example, s, boxes.walls[s], split.n_guides);
    CHECK(relative_error(example.held_out(boxes.member.held_out, s),
                         guided.columns(split.n_guides, split.n_held_out())) < 1e-3);

    std::vector<Term> terms;
    terms.push_back(std::move(boxes.member.finish()[s]));
    const Matrix x = example.x_of(s);
    Matrix intercept = copy_of(terms[0].intercept);
    const Model model = sum_of(x.rows, std::move(terms), std::move(intercept));
    CHECK(relative_error(predict(team, model, as_rows(x)),
                         textbook_rounds(example, s, boxes.walls[s], split.n_rows())) < 1e-3);
  }
}

// ---- Differences

TEST(a_difference_has_the_factor_of_least_absolute_steps) {
  Example example(Kind::kOneTarget, 100);
  Matrix& x = example.x;
  for (Index i = 0; i < x.cols; ++i) {
    x(3, i) = i % 20 == 0 ? 0 : 1e3 - 2.5 * x(1, i) + 0.05 * x(3, i);  // with filled-in gaps
  }
  const std::vector<Difference> found = close_differences(team, example.table, example.rows());
  CHECK(found.size() == 1 && found[0].column == 3 && found[0].other == 1);

  const auto step = [&](Index j, Index i) { return x(j, i) - x(j, i - 1); };
  const auto absolute_steps = [&](double factor) {
    double sum = 0;
    for (Index i = 1; i < x.cols; ++i) sum += std::abs(step(3, i) - factor * step(1, i));
    return sum;
  };
  // That sum is piecewise linear, so its least value lies at one of the steps' ratios.
  std::vector<double> ratios;
  for (Index i = 1; i < x.cols; ++i) ratios.push_back(step(3, i) / step(1, i));
  CHECK(found[0].factor == std::ranges::min(ratios, {}, absolute_steps));
  CHECK(is_near(found[0].factor, -2.5, 0.01));
}

// ---- The blend and the calibration

// The held-out rows of all the splits, whose weights sum to their effective number.
struct HeldOut {
  explicit HeldOut(const Data& data) : t(data.n_outputs(), data.n_held_out()) {
    double sum = 0, squares = 0;
    for (const Split& split : data.splits) {
      for (Index i = split.n_guides; i < split.n_rows(); ++i) {
        copy(in_float64(split.targets.values.columns(i, 1)), t.columns(std::ssize(weights), 1));
        sum += weights.emplace_back(split.targets.weights[i]);
        squares += weights.back() * weights.back();
      }
    }
    for (float& weight : weights) weight *= float(sum / squares);
    total = sum * sum / squares;
  }

  // The targets times a factor, plus an offset and noise.
  Matrix guess(double factor, double noise, Random& random) const {
    Matrix outputs = ones(t.rows, t.cols);
    add_scaled(factor, t, outputs);
    add_scaled(noise, normal_matrix(t.rows, t.cols, random), outputs);
    return outputs;
  }

  Matrix t;
  std::vector<float> weights;
  double total;
};

TEST(the_likelihoods_derivatives_are_those_of_the_textbook_loss) {
  for (const Kind kind : {Kind::kTwoTargets, Kind::kTwoClasses, Kind::kThreeClasses}) {
    const SplitExample example(team, kind);
    const Likelihood likelihood(example.data);
    const HeldOut held(example.data);
    Random random(6);
    const Matrix first = held.guess(1, 0.5, random), second = held.guess(2, 1, random);
    const ConstView inputs[] = {first, second}, t = likelihood.targets();
    CHECK(relative_error(t, held.t) < 1 / double(t.cols));  // they are softened by one row
    const auto loss = [&](std::span<const double> x) {
      double sum = 0;
      std::vector<double> o(t.rows);
      for (Index i = 0; i < t.cols; ++i) {
        for (Index k = 0; k < t.rows; ++k) {
          o[k] = likelihood.constant()[k] + x[2 + k] + x[0] * first(k, i) + x[1] * second(k, i);
        }
        sum += held.weights[i] * textbook_loss(o, t.column(i), example.table.classifies());
      }
      return sum;
    };
    const Matrix x = normal_matrix(2 + t.rows, 1, random);
    Quadratic actual = likelihood.at(inputs, x), expected(x.rows);
    for (Index j = 0; j < x.rows; ++j) {
      expected.gradient(j, 0) = derivative(loss, column_span(x, 0), j);
      for (Index k = j; k < x.rows; ++k) {
        const bool is_bounded = kind == Kind::kThreeClasses && j >= 2;
        const double factor = !is_bounded ? 1 : j == k ? 2 : 0;
        expected.hessian(j, k) = factor * second_derivative(loss, column_span(x, 0), j, k);
      }
    }
    CHECK(is_near(actual.value, loss(column_span(x, 0)), 1e-6));
    CHECK(relative_error(actual.gradient, expected.gradient) < 1e-6);
    CHECK(relative_error(actual.hessian, expected.hessian) < 1e-5);
  }
}

TEST(a_numeric_blend_is_least_squares_with_its_shares_pulled_together) {
  using namespace tuning::blend;
  const SplitExample example(team, Kind::kOneTarget);
  const HeldOut held(example.data);
  Random random(7);
  std::vector<Member> members(3);
  members[0].held_out = in_float32(held.guess(0.7, 0.3, random));
  members[1].held_out = in_float32(held.guess(-1, 0.1, random));  // may not count against itself
  members[2].held_out = in_float32(held.guess(1.5, 1.2, random));
  const Blend blended = blend(example.data, members);

  Matrix calibrated(2, held.t.cols), pull = identity(2);
  double slopes[2], noise = 1;
  for (Index m = 0; m < 2; ++m) {
    const Matrix own = in_float64(members[2 * m].held_out);
    const Matrix alone = textbook_ridge(own, held.t, held.weights, identity(1), 0);
    slopes[m] = alone(0, 0);
    copy(outputs_of(alone, own), calibrated.row_range(m, 1));
    noise = std::min(noise,
                     squared_error(calibrated.row_range(m, 1), held.t, held.weights) / held.total);
  }
  add_scaled(-0.5, ones(2, 2), pull);
  const Matrix shares = textbook_ridge(calibrated, held.t, held.weights, pull, kPull * noise);
  const Matrix expected = outputs_of(shares, calibrated);
  const double fall = squared_error(Matrix::zeros(1, held.t.cols), held.t, held.weights) -
                      squared_error(expected, held.t, held.weights);
  const double mutual = 1.5;  // half of a split's guiding rows are held out by the other two
  const double trust = 1 - std::pow(kGainByChance * mutual / (fall / 2 / noise), 2);
  CHECK(blended.factors[1] == 0);
  Matrix residuals = copy_of(held.t);
  add_scaled(-blended.intercept[0], ones(1, residuals.cols), residuals);
  for (Index m = 0; m < 2; ++m) {
    CHECK(is_near(blended.factors[2 * m], trust * shares(m, 0) * slopes[m], 1e-5));
    add_scaled(-blended.factors[2 * m], in_float64(members[2 * m].held_out), residuals);
  }
  add_scaled(trust, expected, residuals);
  CHECK(relative_error(residuals, held.t) < 1e-5);
}

// At the least point of a convex loss, the slope is zero, or else points away from a bound.
void check_is_least(const Function& loss, std::span<const double> x,
                    std::span<const double> least) {
  for (Index j = 0; j < std::ssize(x); ++j) {
    const double slope = derivative(loss, x, j);
    CHECK(j >= std::ssize(least) || x[j] >= least[j]);
    CHECK(std::abs(slope) < 1e-6 || (j < std::ssize(least) && x[j] == least[j] && slope > 0));
  }
}

TEST(newton_finds_the_least_point_within_bounds_from_afar) {
  Random random(8);
  const double least[] = {0, 0, -0.1, 0.2};
  int n_at_bounds = 0;
  for (int trial = 0; trial < 30; ++trial) {
    // sum_i sqrt(1 + (a_i'x - b_i)^2), on which whole Newton steps diverge.
    const Matrix a = normal_matrix(6, 9, random), b = normal_matrix(9, 1, random);
    const auto loss = [&](ConstView x) {
      Quadratic sum(6);
      for (Index i = 0; i < a.cols; ++i) {
        const ConstView own = a.columns(i, 1);
        const double gap = times(own, Op::T, x)(0, 0) - b(i, 0), root = std::hypot(1, gap);
        sum.value += root;
        add_scaled(gap / root, own, sum.gradient);
        add_scaled(std::pow(root, -3), times(own, Op::N, own, Op::T), sum.hessian);
      }
      return sum;
    };
    Matrix start = ones(6, 1);
    scale(start, 3);
    const Minimum found = minimise_bounded(loss, std::move(start), least, 1e-20);
    check_is_least([&](auto x) { return loss({x.data(), 6, 1, 6}).value; }, column_span(found.x, 0),
                   least);
    CHECK(found.value == loss(found.x).value);
    for (Index j = 0; j < 4; ++j) n_at_bounds += found.x(j, 0) == least[j];
  }
  CHECK(n_at_bounds > 30 && n_at_bounds < 100);
}

TEST(the_calibration_has_the_least_log_loss_on_platts_targets) {
  Random random(9);
  constexpr Index kRows = 90;
  Matrix t = Matrix::zeros(3, kRows), outputs = normal_matrix(3, kRows, random);
  for (Index i = 0; i < kRows; ++i) t(i % 3, i) = 1;
  scale(outputs, 0.3);
  add_scaled(0.5, t, outputs);
  const std::vector<double> once(kRows, 1);
  const Link link = calibrate(outputs, t, once, once);
  const double doubt = 1 / (kRows / 3.0 + 2);
  for (double& target : std::span(t.column(0), 3 * kRows))
    target = target > 0 ? 1 - doubt : doubt / 2;
  const auto loss = [&](std::span<const double> x) {
    double sum = 0, logits[3];
    for (Index i = 0; i < kRows; ++i) {
      for (Index k = 0; k < 3; ++k)
        logits[k] = x[0] * outputs(k, i) + x[1] * std::asinh(10 * outputs(k, i));
      sum += textbook_loss(logits, t.column(i), true) / kRows;
    }
    return sum;
  };
  const double found[] = {link.linear, link.logarithmic}, least[] = {0, 1e-3};
  check_is_least(loss, found, least);
}

}  // namespace
}  // namespace fastelm::test::of_guided
