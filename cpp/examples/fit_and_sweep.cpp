// Learns y = sin(2 x0) + x1 x2 from noisy rows. It streams a sweep over the widths of one hidden
// layer, fits the best, and scores it on new rows beside a kernel ELM and an AutoELM.
#include <cmath>
#include <cstdio>
#include <fastelm/models/guided/fit.hpp>
#include <fastelm/models/kernel/model.hpp>
#include <fastelm/models/predict.hpp>
#include <fastelm/solver/path.hpp>
#include <random>

using namespace fastelm;

int main() {
  const Index n_train = 20'000, n_test = 500, n_features = 3, n_folds = 5;
  const std::vector<Index> widths{10, 25, 50, 100, 200};
  const double alpha = 1e-6, noise = 0.1;

  std::mt19937_64 random(0);
  const auto uniform = [&](Index rows, Index cols) {
    Matrix a(rows, cols);
    std::generate_n(a.column(0), rows * cols,
                    [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); });
    return a;
  };

  // Matrices are column-major. X is held transposed: a column of `x` is one sample.
  const Matrix x = uniform(n_features, n_train + n_test);
  Matrix y = uniform(1, x.cols);
  for (Index i = 0; i < x.cols; ++i) {
    y(0, i) = std::sin(2 * x(0, i)) + x(1, i) * x(2, i) + noise * y(0, i);
  }
  const UserMatrix x_train{n_train, n_features, x.data, nullptr, n_features, 1};
  const UserMatrix x_test{n_test, n_features, x.column(n_train), nullptr, n_features, 1};
  const Targets targets{.n_outputs = 1, .values = y.data};
  const std::vector<double> row_weights(n_train, 1);

  // A feature map is a scaling, here none, and some neurons. A narrower model takes the first few.
  const Matrix weights = uniform(widths.back(), n_features), biases = uniform(widths.back(), 1);
  const Layer<double> layer{weights, biases.data, nullptr, Activation("mish")};
  const std::vector<double> offsets(n_features, 0), spreads(n_features, 1);
  const auto feature_map = [&](Index width) {
    return FeatureMap{{offsets, spreads},
                      {std::make_shared<LayerNeurons>(layer.neurons(0, width))}};
  };

  // The held-out outputs arrive a piece at a time, and H is never held. If the solver sends a row
  // again, the later outputs count.
  Team team(int(std::thread::hardware_concurrency()));
  std::vector<Index> folds(n_train);
  for (Index i = 0; i < n_train; ++i) folds[i] = i % n_folds;
  Matrix errors(n_train, std::ssize(widths));
  const MappedRows widest(x_train, feature_map(widths.back()));
  solver::cross_validate(
      team, Examples(widest, targets, row_weights.data(), {}), first_indices(n_train), folds,
      {.widths = widths, .alphas = {&alpha, 1}, .fit_intercept = true}, [&](solver::HeldOut piece) {
        const double* output = piece.outputs.data;
        for (Index s = 0; s < errors.cols; ++s) {
          for (Index row : piece.places) errors(row, s) = *output++ - y(0, row);
        }
      });
  Index best = 0;
  for (Index s = 0; s < errors.cols; ++s) {
    const double error = std::sqrt(column_squares(errors, s) / n_train);
    std::printf("%4d neurons: held-out error %.4f\n", int(widths[s]), error);
    if (column_squares(errors, s) < column_squares(errors, best)) best = s;
  }

  bool all_learnt = true;
  const auto score = [&](const char* name, Matrix outputs) {
    add_scaled(-1, y.columns(n_train, n_test), outputs);
    const double error = std::sqrt(sum_squares(outputs) / n_test);
    std::printf("%12s: error on new rows %.4f\n", name, error);
    all_learnt &= error < noise;
  };

  const FeatureMap chosen = feature_map(widths[best]);
  const MappedRows mapped(x_train, chosen);
  const elm::Fit fit = elm::fit(team, Examples(mapped, targets, row_weights.data(), {}), {alpha},
                                {.classifies = false, .fit_intercept = true, .calibrates = false});
  const solver::Solution& readout = fit.readout.solution;
  score("ELM", predict(team, MappedRows(x_test, chosen), first_indices(n_test),
                       transposed(readout.weights), readout.intercept.data));

  const kernel::Model with_kernel =
      kernel::fit(team, {x_train, targets, row_weights}, {.most_centres = 200});
  score("kernel ELM", kernel::predict(team, with_kernel, x_test));

  const guided::Fitted automatic = guided::fit(team, {x_train, targets}, {.effort = 0.25});
  score("AutoELM", guided::predict(team, automatic.model, x_test));
  return all_learnt ? 0 : 1;
}
