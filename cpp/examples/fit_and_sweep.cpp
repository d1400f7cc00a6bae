// Learns y = sin(2 x0) + x1 x2 from noisy rows: cross-validates several widths of one hidden layer,
// fits the best, and scores it on new rows.
#include <cmath>
#include <cstdio>
#include <fastelm/features/hidden.hpp>
#include <fastelm/solver/path.hpp>
#include <fastelm/solver/solve.hpp>
#include <random>

using namespace fastelm;

int main() {
  const Index n_train = 2000, n_test = 500, n_rows = n_train + n_test, n_features = 3;
  const std::vector<Index> widths{10, 25, 50, 100, 200};
  const double alpha = 1e-6, noise = 0.1;

  std::mt19937_64 random(0);
  const auto uniform = [&](Index rows, Index cols) {
    Matrix a(rows, cols);
    std::generate_n(a.column(0), rows * cols,
                    [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); });
    return a;
  };

  // Matrices are column-major. X and W are held transposed: a column of `x` is one sample.
  const Matrix x = uniform(n_features, n_rows);
  Matrix y = uniform(n_rows, 1);
  for (Index i = 0; i < n_rows; ++i) {
    y(i, 0) = std::sin(2 * x(0, i)) + x(1, i) * x(2, i) + noise * y(i, 0);
  }

  Team team(int(std::thread::hardware_concurrency()));
  const Matrix weights = uniform(widths.back(), n_features), biases = uniform(widths.back(), 1);
  Matrix h(n_rows, widths.back());
  hidden<double>(team, {weights, biases.data, nullptr, Activation("mish")}, x,
                 HiddenOrder::kColumnPerNeuron, h);

  const auto error = [&](const double* outputs, Index first_row, Index count) {
    double sum = 0;
    for (Index i = 0; i < count; ++i) sum += std::pow(outputs[i] - y(first_row + i, 0), 2);
    return std::sqrt(sum / double(count));
  };

  // One call gives every row's held-out output at every width, for five folds.
  std::vector<Index> folds(n_train);
  for (Index i = 0; i < n_train; ++i) folds[i] = i % 5;
  const ConstView h_train = h.row_range(0, n_train), y_train = y.row_range(0, n_train);
  const solver::Path path = solver::cv_path(team, solver::Hidden::borrowed(h_train),
                                            {y_train, widths, folds, {&alpha, 1}});

  std::vector<double> errors;
  for (Index s = 0; s < std::ssize(widths); ++s) {
    errors.push_back(error(path.outputs.column(s * n_train), 0, n_train));
    std::printf("%4d neurons: held-out error %.4f\n", int(widths[s]), errors.back());
  }
  const Index best = widths[std::ranges::min_element(errors) - errors.begin()];

  const Matrix beta =
      solver::solve(team, h_train.columns(0, best), y_train, alpha, n_train * kEpsilon);
  const Matrix outputs = product(team, h.block(n_train, 0, n_test, best), Op::N, beta);
  const double test_error = error(outputs.data, n_train, n_test);
  std::printf("%4d neurons: error on new rows %.4f\n", int(best), test_error);
  return test_error < noise ? 0 : 1;
}
