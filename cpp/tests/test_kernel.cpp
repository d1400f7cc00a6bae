// Kernel ELM against its textbook equations, solved by Gaussian elimination.
#include <cmath>

#include "check.hpp"
#include "fastelm/models/kernel/factor.hpp"
#include "fastelm/models/kernel/model.hpp"

namespace fastelm::test::of_kernel {
namespace {

using enum KernelKind;

constexpr Index kRows = 60, kFeatures = 4;
constexpr double kGamma = 0.4, kCoef0 = 0.7;
constexpr Index kDegree = 3;
// The systems below have condition numbers of at most about 1e6.
constexpr double kTolerance = 1e-8;

double textbook_kernel(KernelKind kind, const double* x, const double* c) {
  double dot = 0, xx = 0, cc = 0, squares = 0, sizes = 0, chi2 = 0;
  for (Index j = 0; j < kFeatures; ++j) {
    const double step = x[j] - c[j];
    dot += x[j] * c[j], xx += x[j] * x[j], cc += c[j] * c[j];
    squares += step * step, sizes += std::abs(step), chi2 += step * step / (x[j] + c[j]);
  }
  if (kind == kRbf) return std::exp(-kGamma * squares);
  if (kind == kLaplacian) return std::exp(-kGamma * sizes);
  if (kind == kPolynomial) return std::pow(kGamma * dot + kCoef0, kDegree);
  if (kind == kSigmoid) return std::tanh(kGamma * dot + kCoef0);
  if (kind == kCosine) return dot / std::sqrt(xx * cc);
  if (kind == kAdditiveChi2) return -chi2;
  if (kind == kChi2) return std::exp(-kGamma * chi2);
  return dot;
}

// Points are columns. The result has a row for each of `x`.
Matrix textbook_matrix(KernelKind kind, ConstView x, ConstView centres) {
  Matrix k(x.cols, centres.cols);
  for (Index i = 0; i < k.rows; ++i) {
    for (Index j = 0; j < k.cols; ++j) {
      k(i, j) = textbook_kernel(kind, x.column(i), centres.column(j));
    }
  }
  return k;
}

// A^-1 b, by Gauss-Jordan elimination with row exchanges.
Matrix eliminate(Matrix a, Matrix b) {
  for (Index k = 0; k < a.rows; ++k) {
    Index pivot = k;
    for (Index i = k; i < a.rows; ++i)
      pivot = std::abs(a(i, k)) > std::abs(a(pivot, k)) ? i : pivot;
    for (Index j = 0; j < a.cols; ++j) std::swap(a(k, j), a(pivot, j));
    std::swap(b(k, 0), b(pivot, 0));
    for (Index i = 0; i < a.rows; ++i) {
      if (i == k) continue;
      const double factor = -a(i, k) / a(k, k);
      add_scaled(factor, a.row_range(k, 1), a.row_range(i, 1));
      b(i, 0) += factor * b(k, 0);
    }
  }
  for (Index k = 0; k < a.rows; ++k) b(k, 0) /= a(k, k);
  return b;
}

Matrix positive_points(Index count) {
  Matrix x = random_matrix(kFeatures, count);
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < kFeatures; ++j) x(j, i) += 1;
  }
  return x;
}

struct Problem {
  Matrix x = positive_points(kRows), t = random_matrix(kRows, 1);
  std::vector<double> weights;

  Problem() {
    for (Index i = 0; i < kRows; ++i) {
      t(i, 0) = 0.3 * t(i, 0) + std::sin(2 * x(0, i)) * x(1, i);
      weights.push_back(0.5 + double(i % 4) / 2);
    }
  }

  kernel::TrainingSet rows() const { return {columns_as_rows(x), {1, nullptr, t.data}, weights}; }

  // The outputs at `points` of (K + alpha / w) A + c = T, with 1'A = 0 or else c = 0. The row
  // `left_out` gets a weight so small that it has no effect.
  Matrix exact_outputs(Team& team, KernelKind kind, double alpha, bool intercept, ConstView points,
                       Index left_out = -1) const {
    Matrix system(kRows + 1, kRows + 1), right = Matrix::zeros(kRows + 1, 1);
    fill(system, intercept);
    system(kRows, kRows) = !intercept;
    copy(textbook_matrix(kind, x, x), system.leading(kRows));
    for (Index i = 0; i < kRows; ++i) system(i, i) += alpha / (i == left_out ? 1e-30 : weights[i]);
    copy(t, right.row_range(0, kRows));
    const Matrix solved = eliminate(std::move(system), std::move(right));
    Matrix outputs(1, points.cols);
    fill(outputs, solved(kRows, 0));
    multiply(team, 1, solved.row_range(0, kRows), Op::T, textbook_matrix(kind, points, x), Op::T, 1,
             outputs);
    return outputs;
  }
};

kernel::Settings settings_of(KernelKind kind, std::vector<double> alphas, bool intercept) {
  return {kind, kGamma, kDegree, kCoef0, alphas, {}, intercept, Scale::kNone};
}

TEST(an_exact_kernel_elm_solves_its_equations) {
  const Problem problem;
  const Matrix points = positive_points(20);
  for (KernelKind kind :
       {kRbf, kLaplacian, kLinear, kPolynomial, kSigmoid, kCosine, kAdditiveChi2, kChi2}) {
    // The smaller penalty leaves the matrices of the two indefinite kernels indefinite.
    for (double alpha : {0.01, 30.0}) {
      for (bool intercept : {false, true}) {
        const auto model = kernel::fit(team, problem.rows(), settings_of(kind, {alpha}, intercept));
        const Matrix expected = problem.exact_outputs(team, kind, alpha, intercept, points);
        CHECK(relative_error(kernel::predict(team, model, columns_as_rows(points)), expected) <
              kTolerance);
      }
    }
  }
}

TEST(the_automatic_penalty_has_the_least_leave_one_out_error) {
  const Problem problem;
  const auto error = [&](double alpha) {
    double sum = 0;
    for (Index i = 0; i < kRows; ++i) {
      const Matrix output =
          problem.exact_outputs(team, kRbf, alpha, true, problem.x.columns(i, 1), i);
      sum += problem.weights[i] * std::pow(output(0, 0) - problem.t(i, 0), 2);
    }
    return sum;
  };
  const auto model = kernel::fit(team, problem.rows(), settings_of(kRbf, {}, true));
  const double alpha = model.readout.solution.penalties.at(0), step = std::sqrt(10.0);
  CHECK(error(alpha) < error(alpha * step) && error(alpha) < error(alpha / step));
  CHECK(relative_error(kernel::predict(team, model, columns_as_rows(problem.x)),
                       problem.exact_outputs(team, kRbf, alpha, true, problem.x)) < kTolerance);
}

// With H = k(X, C), it is (H'WH + alpha K) A = H'WT.
TEST(some_centres_give_the_nystrom_model) {
  const Problem problem;
  for (const std::vector<double>& alphas : {std::vector<double>(), {0.1}}) {
    kernel::Settings settings = settings_of(kRbf, alphas, false);
    settings.most_centres = 15;
    const auto model = kernel::fit(team, problem.rows(), settings);
    CHECK(model.centres.cols == 15);

    const Matrix h = textbook_matrix(kRbf, problem.x, model.centres);
    Matrix weighted = copy_of(h), system = textbook_matrix(kRbf, model.centres, model.centres);
    for (Index i = 0; i < kRows; ++i) scale(weighted.row_range(i, 1), problem.weights[i]);
    multiply(team, 1, weighted, Op::T, h, Op::N, model.readout.solution.penalties.at(0), system);
    const Matrix a = eliminate(std::move(system), product(team, weighted, Op::T, problem.t));
    CHECK(relative_error(kernel::predict(team, model, columns_as_rows(problem.x)),
                         product(team, a, Op::T, h, Op::T)) < kTolerance);
  }
}

TEST(a_kernel_classifier_with_the_default_settings_learns_its_labels) {
  const Matrix x = random_matrix(kFeatures, 200);
  std::vector<Index> labels;
  for (Index i = 0; i < x.cols; ++i) labels.push_back(x(0, i) * x(1, i) > 0);
  const std::vector<double> weights(x.cols, 1);
  const auto model = kernel::fit(team, {columns_as_rows(x), {2, labels.data()}, weights}, {});
  CHECK(std::abs(model.kernel.gamma * kFeatures - 1) < kTolerance);  // standardised columns
  const Matrix p =
      probabilities(team, model.readout.link, kernel::predict(team, model, columns_as_rows(x)));
  double mean = 0;
  for (Index i = 0; i < x.cols; ++i) mean += p(labels[i], i) / double(x.cols);
  CHECK(mean > 0.8);
}

// Ones beside a zero diagonal give the eigenvalues 2 cos(k pi / (n + 1)).
TEST(the_shift_just_passes_the_most_negative_eigenvalue) {
  constexpr Index kOrder = 100;
  Matrix k = Matrix::zeros(kOrder, kOrder);
  for (Index i = 1; i < kOrder; ++i) k(i, i - 1) = k(i - 1, i) = 1;
  const double extreme = 2 * std::cos(std::acos(-1.0) / (kOrder + 1));
  const double shift = kernel::make_definite(team, k, std::vector<double>(kOrder, 4), false);
  CHECK(std::abs(shift / (4 * extreme) - (1.001 + 1e-9)) < 1e-12);
  CHECK(cholesky(team, k) == kOrder);
}

TEST(a_kernel_fit_can_be_refused_before_it_allocates) {
  kernel::Settings settings;
  settings.approve = [](const kernel::Demand& demand) { throw demand; };
  try {
    kernel::fit(team, Problem().rows(), settings);
    CHECK(false);
  } catch (const kernel::Demand& demand) {
    CHECK(demand.exact && demand.n_centres == kRows && demand.bytes > 8 * kRows * kRows);
  }
}

}  // namespace
}  // namespace fastelm::test::of_kernel
