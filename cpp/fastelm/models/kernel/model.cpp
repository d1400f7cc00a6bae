#include "fastelm/models/kernel/model.hpp"

#include <cmath>

#include "fastelm/features/direct_links.hpp"
#include "fastelm/models/kernel/centres.hpp"
#include "fastelm/models/kernel/factor.hpp"
#include "fastelm/models/predict.hpp"
#include "fastelm/rows/cells.hpp"
#include "fastelm/rows/copies.hpp"
#include "fastelm/solver/solve.hpp"

namespace fastelm::kernel {
namespace {

// An indefinite kernel's shift is a penalty already. A further one below this share of it hardly
// changes the model, and only costs digits.
constexpr double kLeastShareOfShift = 1e-4;

using Alphas = std::vector<double>;  // as in `Settings`

Alphas plus(Alphas alphas, double term) {
  for (double& alpha : alphas) alpha += term;
  return alphas;
}

ConstView numbers_of(const TrainingSet& rows) {
  const Index n_outputs = rows.targets.n_outputs;
  if (rows.targets.labels) return {};
  return {rows.targets.values, n_outputs, rows.x.n_rows, n_outputs};
}

// k(x, C) T^-1, for an upper triangular T that must outlive them. They call BLAS, and so serve for
// fitting alone; the fitted weights take T^-1 in.
class WhitenedNeurons final : public Neurons {
 public:
  WhitenedNeurons(const Kernel& kernel, ConstView centres, ConstView triangle)
      : prepared_(prepared_centres(kernel, centres)),
        inner_(kernel, prepared_),
        triangle_(triangle) {}

  Index n_inputs() const override { return inner_.n_inputs(); }
  Index count() const override { return inner_.count(); }
  void fill(ConstView x, View out) const override {
    inner_.fill(x, out);
    blas::trsm(Side::Left, triangle_, Op::T, out);
  }

 private:
  Matrix prepared_;
  KernelNeurons inner_;
  ConstView triangle_;
};

// The ridge for B, on the whitened features of the training rows.
struct WhitenedRidge {
  const TrainingSet& rows;
  const Centres& centres;
  MappedRows whitened;
  // Whether what `whitened` reads is the same in any units of the user's columns. The rows that
  // judge the penalty are then sampled by a grid over it, and so are the same in any units too.
  bool is_free_of_units;
  bool fit_intercept;

  bool classifies() const { return rows.targets.labels != nullptr; }

  elm::Readout solve(Team& team, const Alphas& alphas) const {
    return solve(team, alphas, rows.weights, classifies());
  }

  // The penalty of least leave-one-out error on the ordinary rows. A large row's error is an
  // extrapolation, and would outweigh those of all the others.
  elm::Readout tune(Team& team) const {
    std::vector<double> ordinary(rows.weights.begin(), rows.weights.end());
    for (Index row = 0; row < rows.x.n_rows; ++row) ordinary[row] *= !centres.large[row];
    elm::Readout chosen = solve(team, {}, ordinary, classifies());
    // With repeated rows the search decomposes the features' Gram matrix, which centring makes
    // singular. A tiny penalty then loses digits in a direction that new rows see. The solver
    // checks a given penalty for that, so the chosen one is solved again.
    const bool repeats =
        centres.are_all_rows() && std::ssize(present_rows(rows.weights)) > centres.count();
    if (std::ranges::count(centres.large, true) == 0 && !(repeats && fit_intercept)) return chosen;
    elm::Readout again = solve(team, chosen.solution.penalties, rows.weights, false);
    again.link = std::move(chosen.link);
    return again;
  }

 private:
  elm::Readout solve(Team& team, const Alphas& alphas, std::span<const double> weights,
                     bool calibrates) const {
    Examples examples(whitened, rows.targets, weights.data(), {});
    if (is_free_of_units) examples.set_grid(target_ends(team, weights));
    const bool holds_rows_out = alphas.empty() || calibrates;
    const HeldTogether held = holds_rows_out ? copies(team, weights) : HeldTogether();
    examples.set_related(held.representatives, held.held_weights);

    elm::Penalty penalty;
    if (!alphas.empty()) penalty.alpha = std::ranges::min(alphas);
    if (alphas.size() > 1) penalty.by_target = alphas;
    elm::Readout readout =
        elm::fit(team, examples, penalty, {classifies(), fit_intercept, calibrates}).readout;
    if (!alphas.empty()) readout.solution.penalties = alphas;
    return readout;
  }

  // They are sought among the user's rows, since whitening draws near copies apart.
  HeldTogether copies(Team& team, std::span<const double> weights) const {
    const Indices labels(rows.targets.labels, classifies() ? rows.x.n_rows : 0);
    const Observations observations{weights, labels, numbers_of(rows)};
    if (seem_unrelated(team, rows.x, rows.sources, observations)) return {};
    return held_together(find_related(team, rows.x, rows.sources, observations), observations);
  }

  Matrix target_ends(Team& team, std::span<const double> weights) const {
    if (classifies()) return Matrix(2, 0);
    const ColumnStatistics t = column_statistics(team, columns_as_rows(numbers_of(rows)), weights);
    Matrix ends(2, t.n_columns());
    for (Index m = 0; m < ends.cols; ++m) ends(0, m) = t.minimum[m], ends(1, m) = t.maximum[m];
    return ends;
  }
};

// One fit. Its steps fill in the model, which has its scaler and kernel from the start.
struct Fitting {
  Team& team;
  const TrainingSet& rows;
  const Settings& settings;
  const Centres& centres;
  Model& model;
  // Set by `factored`: the multiple of 1 / w that K's diagonal needed, and the whitening.
  double shift = 0;
  Matrix triangle = {};

  void fit_nystrom() {
    factored();
    const auto neurons = std::make_shared<WhitenedNeurons>(model.kernel, model.centres, triangle);
    const WhitenedRidge ridge{rows, centres,
                              MappedRows(rows.x, {model.scaler.scaling(), {neurons}}),
                              is_learnt(settings.scale), settings.fit_intercept};
    unwhiten(settings.alphas.empty() ? ridge.tune(team) : ridge.solve(team, settings.alphas));
  }

  void fit_exact() {
    const Matrix features = factored().features_of(team, centres.places);
    const Scaler unscaled = Scaler::fixed(features.rows);
    const FeatureMap as_they_are{unscaled.scaling(),
                                 {std::make_shared<DirectLinks>(features.rows)}};
    // The features are values of the kernel, in which no column of X has left its unit.
    const WhitenedRidge ridge{rows, centres, MappedRows(columns_as_rows(features), as_they_are),
                              true, settings.fit_intercept};
    Alphas alphas = settings.alphas;
    if (alphas.empty()) {
      elm::Readout tuned = ridge.tune(team);
      alphas = tuned.solution.penalties;
      for (double& alpha : alphas) alpha = std::max(alpha, kLeastShareOfShift * shift);
      unwhiten(alphas == tuned.solution.penalties ? std::move(tuned) : ridge.solve(team, alphas));
      alphas = plus(alphas, shift);
    } else if (std::ranges::min(alphas) >= shift) {
      unwhiten(ridge.solve(team, plus(alphas, -shift)));
    } else {
      // K + alpha / w is indefinite, which no ridge is, so its equations are solved as they stand.
      // Probabilities need a ridge's held-out outputs, and take those at alpha + shift.
      if (ridge.classifies()) model.readout.link = ridge.solve(team, alphas).link;
      solve_indefinite();
    }
    model.readout.solution.penalties = alphas;
  }

 private:
  Matrix scaled(Indices some) const {
    return MappedRows(rows.x, {model.scaler.scaling(), {}}).scaled<double>(some);
  }

  Matrix kernel_matrix() const {
    const Matrix prepared = prepared_centres(model.kernel, scaled(centres.rows));
    const FeatureMap map{model.scaler.scaling(),
                         {std::make_shared<KernelNeurons>(model.kernel, prepared)}};
    Matrix k(centres.count(), centres.count());
    hidden_matrix(team, MappedRows(rows.x, map), centres.rows, HiddenOrder::kColumnPerSample, k);
    return k;
  }

  // The factor of K + shift / w. The model gets the centres that it keeps.
  Factor factored() {
    Matrix k = kernel_matrix();
    if (!model.kernel.is_semidefinite()) {
      shift = make_definite(team, k, centres.weights, settings.fit_intercept);
    }
    std::vector<char> large;
    for (Index row : centres.rows) large.push_back(centres.large[row]);
    Factor factor(team, std::move(k), large);
    std::vector<Index> kept;
    for (Index c : factor.kept()) kept.push_back(centres.rows[c]);
    model.centres = scaled(kept);
    triangle = factor.triangle(team);
    return factor;
  }

  // From B to A.
  void unwhiten(elm::Readout readout) {
    solve_triangular(team, Side::Left, triangle, Op::N, readout.solution.weights);
    model.readout = std::move(readout);
  }

  // The weighted mean of the targets of each centre's copies, in the first of `n_rows` rows.
  Matrix mean_targets(Index n_rows) const {
    Matrix means = Matrix::zeros(n_rows, rows.targets.n_outputs);
    const ConstView numbers = numbers_of(rows);
    for (Index row : present_rows(rows.weights)) {
      const Index c = centres.places[row];
      const double share = rows.weights[row] / centres.weights[c];
      if (rows.targets.labels) means(c, rows.targets.labels[row]) += share;
      for (Index m = 0; m < numbers.rows; ++m) means(c, m) += share * numbers(m, row);
    }
    return means;
  }

  // (K + alpha / w) A + 1 c = T and, with an intercept, 1'A = 0. The solution is a saddle point of
  // the penalised loss, and needs every centre.
  void solve_indefinite() {
    const Index n = centres.count(), order = n + settings.fit_intercept;
    const Matrix k = kernel_matrix(), means = mean_targets(order);
    Matrix system(order, order), solved = Matrix::zeros(n + 1, means.cols);
    fill(system, 1);
    copy(k, system.leading(n));
    if (settings.fit_intercept) system(n, n) = 0;

    Alphas alphas = settings.alphas;
    alphas.resize(means.cols, double(alphas.front()));
    for (Index m = 0; m < means.cols; ++m) {
      if (std::ranges::find(alphas, alphas[m]) - alphas.begin() < m) continue;  // solved already
      for (Index i = 0; i < n; ++i) system(i, i) = k(i, i) + alphas[m] / centres.weights[i];
      const Matrix all = solver::solve(team, system, means, 0, kEpsilon);
      for (Index other = m; other < means.cols; ++other) {
        if (alphas[other] == alphas[m]) std::copy_n(all.column(other), order, solved.column(other));
      }
    }
    model.centres = scaled(centres.rows);
    model.readout.solution.weights = copy_of(solved.row_range(0, n));
    model.readout.solution.intercept = transposed(solved.row_range(n, 1));
  }
};

// Beside the ridge's own memory, the centres are held twice, and the triangle once. An exact fit
// also holds the features of every row.
Demand demand_of(const TrainingSet& rows, const Centres& centres) {
  const Index n = rows.x.n_rows, d = rows.x.n_columns, count = centres.count();
  const bool exact = centres.are_all_rows();
  const double own = sizeof(double) * double(count) * double(2 * d + count + (exact ? n : 0));
  return {count, exact, own + elm::fit_bytes({n, d, count, rows.targets.n_outputs, true})};
}

void check(const TrainingSet& rows, const Settings& settings) {
  const auto require = [](bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
  };
  const auto is_size = [](double value) { return value >= 0 && std::isfinite(value); };
  const Index n_alphas = std::ssize(settings.alphas), d = rows.x.n_columns;
  require(d > 0 && rows.targets.n_outputs > 0, "a fit needs a feature and a target");
  require(std::ssize(rows.weights) == rows.x.n_rows && std::ranges::all_of(rows.weights, is_size),
          "each row needs a finite weight of at least zero");
  require(!present_rows(rows.weights).empty(),
          "every row has a weight of zero; give at least one a positive weight");
  require((rows.sources.empty() || std::ssize(rows.sources) == d) &&
              (rows.indicators.empty() || std::ssize(rows.indicators) == d),
          "sources and indicators need a value for each column");
  require(n_alphas <= 1 || (n_alphas == rows.targets.n_outputs && !rows.targets.labels),
          "alpha must be one number, or one for each numeric target");
  require(std::ranges::all_of(settings.alphas, is_size) && is_size(settings.gamma.value_or(0)),
          "alpha and gamma must be finite and at least zero");
  require(settings.degree > 0 && settings.most_centres.value_or(1) > 0,
          "the degree and the number of centres must be at least 1");
}

}  // namespace

Model fit(Team& team, const TrainingSet& given, const Settings& settings) {
  check(given, settings);
  // Only alpha / w matters, so an automatic penalty is sought for weights of at most 1.
  const double heaviest = settings.alphas.empty() ? std::ranges::max(given.weights) : 1;
  std::vector<double> weights(given.weights.begin(), given.weights.end());
  for (double& weight : weights) weight /= heaviest;
  TrainingSet rows = given;
  rows.weights = weights;

  Model model;
  model.scaler = Scaler::fit(team, rows.x, weights, settings.scale, rows.indicators);
  const MappedRows scaled(rows.x, {model.scaler.scaling(), {}});
  const double gamma = settings.gamma ? *settings.gamma : gamma_of_variance(team, scaled, weights);
  model.kernel = {settings.kind, gamma, settings.degree, settings.coef0};
  // Nothing is left to chance where all rows are asked for.
  const Key seed = settings.most_centres ? settings.seed : 0;
  const Centres centres =
      choose_centres(team, scaled, weights, model.kernel, settings.most_centres, seed);
  if (settings.approve) settings.approve(demand_of(rows, centres));

  Fitting fitting{team, rows, settings, centres, model};
  centres.are_all_rows() ? fitting.fit_exact() : fitting.fit_nystrom();
  for (double& alpha : model.readout.solution.penalties) alpha *= heaviest;
  return model;
}

Matrix predict(Team& team, const Model& model, const UserMatrix& x) {
  const Matrix prepared = prepared_centres(model.kernel, model.centres);
  const FeatureMap map{model.scaler.scaling(),
                       {std::make_shared<KernelNeurons>(model.kernel, prepared)}};
  const solver::Solution& solution = model.readout.solution;
  return fastelm::predict(team, MappedRows(x, map), first_indices(x.n_rows),
                          transposed(solution.weights), solution.intercept.data);
}

}  // namespace fastelm::kernel
