#include "fastelm/selection/formulas.hpp"

#include <array>
#include <cmath>
#include <map>
#include <stdexcept>

#include "fastelm/features/hidden.hpp"
#include "fastelm/models/predict.hpp"

namespace fastelm::selection {
namespace {

using Kind = Formula::Kind;
using Average = Formula::Average;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// In the smoothed accuracy, a lead this large over the best wrong class counts as 0.73 of a hit.
constexpr double kSmoothing = 1.0 / 8;
// A task takes whole models, and about this many outputs, which are worth waking a thread for.
constexpr Index kTaskValues = 1 << 15;

// One fold's part of the truth.
struct Fold {
  const Truth& truth;
  Index first, size;

  Index label(Index i) const { return truth.labels[first + i]; }
  double number(Index m, Index i) const { return truth.numbers(m, first + i); }
  double weight(Index i) const { return truth.weights.empty() ? 1 : truth.weights[first + i]; }

  template <class Value>
  double weighted_sum(const Value& of_row) const {
    double sum = 0;
    for (Index i = 0; i < size; ++i) sum += weight(i) * of_row(i);
    return sum;
  }
};

// Also checks the truth against itself, and against the formulas and their M outputs.
std::vector<Fold> folds_of(const Truth& truth, std::span<const Formula> formulas, Index n_outputs) {
  std::vector<Fold> folds;
  Index n_rows = 0;
  for (Index size : truth.fold_sizes) n_rows += folds.emplace_back(Fold{truth, n_rows, size}).size;
  const bool has_numbers = truth.labels.empty();
  const auto is_class = [&](Index label) { return label >= 0 && label < n_outputs; };
  const auto suits = [&](const Formula& formula) {
    if (formula.takes_numbers()) return has_numbers;
    return !has_numbers && is_class(formula.positive) && (formula.is_additive() || n_outputs == 2);
  };
  if (n_rows == 0 || n_rows != truth.n_rows() || std::ranges::min(truth.fold_sizes) < 0 ||
      !(truth.weights.empty() || std::ssize(truth.weights) == n_rows) ||
      (has_numbers && (truth.numbers.rows != n_outputs || std::ssize(truth.units) != n_outputs)) ||
      !std::ranges::all_of(truth.labels, is_class) || !std::ranges::all_of(formulas, suits)) {
    throw std::invalid_argument("the metric, targets, folds and outputs do not belong together");
  }
  return folds;
}

// ---- Tallies. Each takes one model's outputs for one fold, M x rows.

// For each class, the weight of the rows that are right, that are predicted as it, and that have
// it.
enum Count { kRight, kPredicted, kTrue, kCounts };

bool counts_by_class(Kind kind) { return kind >= Kind::kPrecision && kind <= Kind::kMatthews; }

Index tally_length(const Formula& formula, Index n_outputs) {
  if (counts_by_class(formula.kind)) return kCounts * n_outputs;
  return formula.takes_numbers() ? n_outputs : 1;
}

// Written without a branch, which the processor could only guess.
Index predicted_class(ConstView outputs, Index i) {
  Index best = 0;
  double top = outputs(0, i);
  for (Index m = 1; m < outputs.rows; ++m) {
    best += (m - best) * (outputs(m, i) > top);
    top = std::max(top, outputs(m, i));
  }
  return best;
}

double smoothed_hit(ConstView outputs, Index i, Index label) {
  double rival = -std::numeric_limits<double>::infinity();
  for (Index m = 0; m < outputs.rows; ++m) {
    if (m != label) rival = std::max(rival, outputs(m, i));
  }
  return 1 / (1 + std::exp((rival - outputs(label, i)) / kSmoothing));
}

// The chance that a row of the second class outranks one of the first; a tie counts half. It is NaN
// if the fold lacks a class.
double area_under_curve(const Fold& fold, ConstView outputs) {
  std::vector<std::pair<double, Index>> ranked(fold.size);
  for (Index i = 0; i < fold.size; ++i) {
    // Equal infinities are tied too.
    ranked[i] = {outputs(1, i) == outputs(0, i) ? 0 : outputs(1, i) - outputs(0, i), i};
    if (std::isnan(ranked[i].first)) return kNaN;
  }
  std::ranges::sort(ranked);
  double wins = 0, below[2] = {};  // each class's weight in the rows passed so far
  for (auto row = ranked.begin(); row != ranked.end();) {
    double tied[2] = {};
    for (const double value = row->first; row != ranked.end() && row->first == value; ++row) {
      tied[fold.label(row->second)] += fold.weight(row->second);
    }
    wins += tied[1] * (below[0] + tied[0] / 2);
    below[0] += tied[0];
    below[1] += tied[1];
  }
  return below[0] > 0 && below[1] > 0 ? wins / (below[0] * below[1]) : kNaN;
}

void tally_fold(const Formula& formula, const Fold& fold, ConstView outputs, double* sums) {
  if (formula.takes_numbers()) {
    for (Index m = 0; m < outputs.rows; ++m) {
      sums[m] = fold.weighted_sum([&](Index i) {
        const double error = (outputs(m, i) - fold.number(m, i)) / fold.truth.units[m];
        return formula.kind == Kind::kAbsoluteError ? std::abs(error) : error * error;
      });
    }
  } else if (counts_by_class(formula.kind)) {
    std::fill_n(sums, kCounts * outputs.rows, 0.0);
    for (Index i = 0; i < fold.size; ++i) {
      const Index predicted = predicted_class(outputs, i), label = fold.label(i);
      sums[kCounts * label + kRight] += fold.weight(i) * (predicted == label);
      sums[kCounts * predicted + kPredicted] += fold.weight(i);
      sums[kCounts * label + kTrue] += fold.weight(i);
    }
  } else if (formula.kind == Kind::kAccuracy) {
    *sums =
        fold.weighted_sum([&](Index i) { return predicted_class(outputs, i) == fold.label(i); });
  } else if (formula.kind == Kind::kSmoothedAccuracy) {
    *sums = fold.weighted_sum([&](Index i) { return smoothed_hit(outputs, i, fold.label(i)); });
  } else if (formula.kind == Kind::kLogLoss) {
    *sums = fold.weighted_sum(
        [&](Index i) { return std::log(std::max(outputs(fold.label(i), i), kEpsilon)); });
  } else {
    *sums = area_under_curve(fold, outputs);
  }
}

// `prepare(first, count)` is called on each run of outputs just before it is tallied, so that they
// are fetched from memory once.
template <class Prepare>
Tallies tally_models(Team& team, std::span<const Formula> formulas, const Truth& truth,
                     ConstView outputs, const Prepare& prepare) {
  const std::vector<Fold> folds = folds_of(truth, formulas, outputs.rows);
  const Index n_rows = truth.n_rows(), n_models = outputs.cols / n_rows;
  if (outputs.cols % n_rows) throw std::invalid_argument("a model lacks the outputs of some rows");
  Tallies tallies;
  for (const Formula& formula : formulas) {
    tallies.emplace_back(tally_length(formula, outputs.rows), n_models * std::ssize(folds));
  }
  const Index per_task = ceil_div(kTaskValues, n_rows * outputs.rows);
  team.for_blocks(n_models, per_task, [&](Index first_model, Index count) {
    for (Index model = first_model; model < first_model + count; ++model) {
      for (Index column = model * std::ssize(folds); const Fold& fold : folds) {
        const Index first = model * n_rows + fold.first;
        prepare(first, fold.size);
        for (std::size_t k = 0; k < formulas.size(); ++k) {
          tally_fold(formulas[k], fold, outputs.columns(first, fold.size),
                     tallies[k].column(column));
        }
        ++column;
      }
    }
  });
  return tallies;
}

void settle(const Truth& truth, View outputs) {
  bool finite = true;
  for (Index m = 0; m < outputs.rows; ++m) {
    const double unit = truth.labels.empty() ? truth.units[m] : 1;
    for (Index i = 0; i < outputs.cols; ++i) finite &= std::isfinite(outputs(m, i) *= unit);
  }
  if (!finite) {
    throw HiddenOverflow("The outputs overflow. Scale the features, or lower weight_scale.");
  }
  if (!truth.labels.empty()) level_ties(outputs);
}

// ---- Finishing. `counts` is kCounts x classes.

double ratio(double top, double bottom) { return bottom > 0 ? top / bottom : 0; }

double rate(Kind kind, const double* counts) {
  const double right = counts[kRight], predicted = counts[kPredicted], actual = counts[kTrue];
  if (kind == Kind::kPrecision) return ratio(right, predicted);
  if (kind == Kind::kRecall) return ratio(right, actual);
  if (kind == Kind::kF1) return ratio(2 * right, predicted + actual);
  return ratio(right, predicted + actual - right);
}

std::array<double, kCounts> pooled(ConstView counts) {
  std::array<double, kCounts> sums = {};
  for (Index c = 0; c < counts.cols; ++c) {
    for (Index k = 0; k < kCounts; ++k) sums[k] += counts(k, c);
  }
  return sums;
}

double averaged_rate(const Formula& formula, ConstView counts) {
  if (formula.average == Average::kPositive) {
    return rate(formula.kind, counts.column(formula.positive));
  }
  if (formula.average == Average::kMicro) return rate(formula.kind, pooled(counts).data());
  double sum = 0, shares = 0;
  for (Index c = 0; c < counts.cols; ++c) {
    double share = counts(kTrue, c);
    if (formula.average == Average::kMacro) share += counts(kPredicted, c);
    if (formula.average != Average::kWeighted) share = share > 0;
    sum += share * rate(formula.kind, counts.column(c));
    shares += share;
  }
  return sum / shares;
}

// The correlation between the one-hot predictions and the one-hot labels.
double matthews(ConstView counts) {
  const auto totals = pooled(counts);
  const auto products = [&](Count a, Count b) {
    double sum = 0;
    for (Index c = 0; c < counts.cols; ++c) sum += counts(a, c) * counts(b, c);
    return sum;
  };
  const auto spread = [&](Count a) {
    return std::max(totals[a] * totals[a] - products(a, a), 0.0);
  };
  const double covariance = totals[kRight] * totals[kTrue] - products(kPredicted, kTrue);
  return ratio(covariance, std::sqrt(spread(kPredicted) * spread(kTrue)));
}

// Each target's sum of squares about its mean, in its unit. That of a constant one is exactly zero.
std::vector<double> variations(const Fold& fold, double weight) {
  std::vector<double> result;
  for (Index m = 0; m < fold.truth.numbers.rows; ++m) {
    const auto value = [&](Index i) { return fold.number(m, i) / fold.truth.units[m]; };
    const double mean = fold.weighted_sum(value) / weight;
    const bool varies = fold.weighted_sum([&](Index i) { return value(i) != value(0); }) > 0;
    const auto square = [&](Index i) { return (value(i) - mean) * (value(i) - mean); };
    result.push_back(varies ? fold.weighted_sum(square) : 0);
  }
  return result;
}

// The score of one target. R^2 is 1 - |T - outputs|^2 / |T - mean T|^2, and for a constant target
// it is 1 if that is met exactly, and otherwise 0.
double target_score(Kind kind, double errors, double weight, double unit, double variation) {
  if (kind == Kind::kR2) return variation > 0 ? 1 - errors / variation : errors == 0;
  if (kind == Kind::kSquaredError) return -errors / weight * unit * unit;
  return -(kind == Kind::kRootSquaredError ? std::sqrt(errors / weight) : errors / weight) * unit;
}

}  // namespace

std::optional<Formula> Formula::named(std::string_view name, Index n_classes, Index positive) {
  static const std::map<std::string_view, Formula> formulas = {
      {"accuracy", {Kind::kAccuracy}},
      {"balanced_accuracy", {Kind::kRecall, Average::kBalanced}},
      {"matthews_corrcoef", {Kind::kMatthews}},
      {"neg_log_loss", {Kind::kLogLoss}},
      {"r2", {Kind::kR2}},
      {"neg_mean_squared_error", {Kind::kSquaredError}},
      {"neg_root_mean_squared_error", {Kind::kRootSquaredError}},
      {"neg_mean_absolute_error", {Kind::kAbsoluteError}}};
  static const std::map<std::string_view, Kind> rates = {{"precision", Kind::kPrecision},
                                                         {"recall", Kind::kRecall},
                                                         {"f1", Kind::kF1},
                                                         {"jaccard", Kind::kJaccard}};
  static const std::map<std::string_view, Average> endings = {
      {"_micro", Average::kMicro}, {"_macro", Average::kMacro}, {"_weighted", Average::kWeighted}};

  if (const auto found = formulas.find(name); found != formulas.end()) {
    if (found->second.takes_numbers() == (n_classes == 0)) return found->second;
  }
  if (n_classes == 2 && name == "roc_auc") return Formula{Kind::kAreaUnderCurve};
  if (n_classes == 2 && rates.contains(name)) {
    return Formula{rates.at(name), Average::kPositive, positive};
  }
  const std::string_view stem = name.substr(0, name.find('_')), ending = name.substr(stem.size());
  if (n_classes > 0 && rates.contains(stem) && endings.contains(ending)) {
    return Formula{rates.at(stem), endings.at(ending)};
  }
  return std::nullopt;
}

Tallies tally(Team& team, std::span<const Formula> formulas, const Truth& truth,
              ConstView outputs) {
  return tally_models(team, formulas, truth, outputs, [](Index, Index) {});
}

Tallies settle_and_tally(Team& team, std::span<const Formula> formulas, const Truth& truth,
                         View outputs) {
  return tally_models(team, formulas, truth, outputs, [&](Index first, Index count) {
    settle(truth, outputs.columns(first, count));
  });
}

Matrix finish(const Formula& formula, const Truth& truth, ConstView total) {
  // A tally that is a single sum does not tell the number of classes, nor depend on it.
  const Index n_outputs = counts_by_class(formula.kind) ? total.rows / kCounts
                          : formula.takes_numbers()     ? total.rows
                          : formula.is_additive()       ? std::numeric_limits<Index>::max()
                                                        : 2;
  const std::vector<Fold> folds = folds_of(truth, {&formula, 1}, n_outputs);
  Matrix scores(std::ssize(folds), total.cols / std::ssize(folds));
  for (Index f = 0; f < scores.rows; ++f) {
    const double weight = folds[f].weighted_sum([](Index) { return 1; });
    const std::vector<double> variation = variations(folds[f], weight);
    for (Index model = 0; model < scores.cols; ++model) {
      const double* sums = total.column(model * scores.rows + f);
      double& score = scores(f, model) = 0;
      if (formula.takes_numbers()) {
        for (Index m = 0; m < n_outputs; ++m) {
          score += target_score(formula.kind, sums[m], weight, truth.units[m], variation[m]);
        }
        score /= double(n_outputs);
      } else if (counts_by_class(formula.kind)) {
        const ConstView counts{sums, kCounts, n_outputs, kCounts};
        score = formula.kind == Kind::kMatthews ? matthews(counts) : averaged_rate(formula, counts);
      } else {
        score = formula.is_additive() ? *sums / weight : *sums;
      }
    }
  }
  return scores;
}

}  // namespace fastelm::selection
