#include "fastelm/models/calibration.hpp"

#include <array>
#include <cmath>
#include <optional>

#include "fastelm/evidence/sample.hpp"
#include "fastelm/models/newton.hpp"

namespace fastelm {
namespace {

constexpr double kLeastLogarithmic = 1e-3;  // keeps g increasing when the outputs tell nothing

constexpr double kLeastGap = 1e-3;  // between two logits, as a share of that between the outputs
// A rare class keeps its own two coefficients if they raise the log-likelihood by more than this.
// It is Akaike's criterion.
constexpr double kLeastGain = 2;

// With fewer rows of a class than this, two coefficients of its own would fit them exactly.
constexpr double kLeastRowsOfClass = 3;
constexpr double kLeastOffset = -100;  // of a rare class's log-odds: a probability of 4e-44
// Newton's method runs until only rounding is left, so that its path does not show in the result.
constexpr double kLeastGainOfStep = 1e-20;
// The logarithmic term is linear for outputs below about this, and so is defined for all of them.
constexpr double kKnee = 0.1;
constexpr Index kRowsPerTask = 4096;

double compressed(double output) { return std::asinh(output / kKnee); }

double shared_logit(const Link& link, double output) {
  return link.linear * output + link.logarithmic * compressed(output);
}

struct Coefficients {
  double a, b;
};

// Replaces logits by their softmax, and returns the log of its denominator.
double softmax(double* values, Index count) {
  const double largest = *std::max_element(values, values + count);
  double sum = 0;
  for (Index k = 0; k < count; ++k) sum += values[k] = std::exp(values[k] - largest);
  for (Index k = 0; k < count; ++k) values[k] /= sum;
  return largest + std::log(sum);
}

// The log loss, which is convex in two coefficients, with its first and second derivatives.
struct Loss {
  double value = 0, a = 0, b = 0, aa = 0, ab = 0, bb = 0;
};

// The loss of g, whose coefficients are a = linear and b = logarithmic.
class SharedObjective {
 public:
  SharedObjective(ConstView outputs, ConstView targets, std::span<const double> weights,
                  std::span<const double> counts)
      : outputs_(outputs), compressed_(outputs.rows, outputs.cols), weights_(weights) {
    // Platt (1999): a class seen n times is trusted to (n + 1) / (n + 2), and no further, so that
    // separable outputs do not become certainties.
    std::vector<double> seen(outputs.rows);
    for (Index i = 0; i < outputs.cols; ++i) {
      for (Index k = 0; k < outputs.rows; ++k) seen[k] += counts[i] * targets(k, i);
      total_ += weights[i];
    }
    for (Index i = 0; i < outputs.cols; ++i) {
      double doubt = 0;
      for (Index k = 0; k < outputs.rows; ++k) doubt += targets(k, i) / (seen[k] + 2);
      for (Index k = 0; k < outputs.rows; ++k) {
        const double target = targets(k, i) > 0 ? 1 - doubt : doubt / double(outputs.rows - 1);
        compressed_(k, i) = compressed(outputs(k, i));
        wanted_a_ += weights[i] / total_ * target * outputs(k, i);
        wanted_b_ += weights[i] / total_ * target * compressed_(k, i);
      }
    }
  }

  Loss operator()(const Coefficients& at) const {
    Loss loss{-at.a * wanted_a_ - at.b * wanted_b_, -wanted_a_, -wanted_b_};
    const Index n_classes = outputs_.rows;
    std::vector<double> p(n_classes);
    for (Index i = 0; i < outputs_.cols; ++i) {
      const double *x = outputs_.column(i), *y = compressed_.column(i), w = weights_[i] / total_;
      for (Index k = 0; k < n_classes; ++k) p[k] = at.a * x[k] + at.b * y[k];
      loss.value += w * softmax(p.data(), n_classes);
      double mean_x = 0, mean_y = 0;
      for (Index k = 0; k < n_classes; ++k) {
        mean_x += p[k] * x[k];
        mean_y += p[k] * y[k];
      }
      loss.a += w * mean_x;
      loss.b += w * mean_y;
      for (Index k = 0; k < n_classes; ++k) {
        loss.aa += w * p[k] * (x[k] - mean_x) * (x[k] - mean_x);
        loss.ab += w * p[k] * (x[k] - mean_x) * (y[k] - mean_y);
        loss.bb += w * p[k] * (y[k] - mean_y) * (y[k] - mean_y);
      }
    }
    return loss;
  }

 private:
  ConstView outputs_;
  Matrix compressed_;
  std::span<const double> weights_;
  double total_ = 0, wanted_a_ = 0, wanted_b_ = 0;
};

// The best coefficients from `start` on, with both bounded from below by `least`.
Coefficients minimise(const std::function<Loss(const Coefficients&)>& objective,
                      const Coefficients& start, const Coefficients& least) {
  const auto as_quadratic = [&](ConstView x) {
    const Loss loss = objective({x(0, 0), x(1, 0)});
    Quadratic model(2);
    model.value = loss.value;
    std::ranges::copy(std::array{loss.a, loss.b}, model.gradient.column(0));
    std::ranges::copy(std::array{loss.aa, loss.ab, loss.ab, loss.bb}, model.hessian.column(0));
    return model;
  };
  const double first[] = {start.a, start.b}, bounds[] = {least.a, least.b};
  const Matrix x =
      minimise_bounded(as_quadratic, copy_of({first, 2, 1, 2}), bounds, kLeastGainOfStep).x;
  return {x(0, 0), x(1, 0)};
}

// Logistic regression of whether output k's target is set, on that output alone.
class PlattObjective {
 public:
  // The weights count in multiples of `unit`. Platt's targets trust a side that was seen n times to
  // (n + 1) / (n + 2).
  PlattObjective(ConstView outputs, ConstView targets, std::span<const double> weights, double unit,
                 double n_unset, double n_set)
      : outputs_(outputs),
        targets_(targets),
        weights_(weights),
        unit_(unit),
        wanted_{1 / (n_unset + 2), (n_set + 1) / (n_set + 2)} {}

  Loss of_logits(const auto& logit_of_row) const {
    Loss loss;
    for (Index i = 0; i < outputs_.cols; ++i) {
      const double o = outputs_(0, i), w = weights_[i] / unit_;
      const double target = std::lerp(wanted_[0], wanted_[1], targets_(0, i)),
                   logit = logit_of_row(i);
      double p[] = {0, logit};
      loss.value += w * (softmax(p, 2) - target * logit);
      loss.a += w * (p[1] - target) * o;
      loss.b += w * (p[1] - target);
      loss.aa += w * p[0] * p[1] * o * o;
      loss.ab += w * p[0] * p[1] * o;
      loss.bb += w * p[0] * p[1];
    }
    return loss;
  }

  // The coefficients are a = slope and b = offset.
  Loss operator()(const Coefficients& at) const {
    return of_logits([&](Index i) { return at.a * outputs_(0, i) + at.b; });
  }

 private:
  ConstView outputs_, targets_;
  std::span<const double> weights_;
  double unit_, wanted_[2];
};

// The total of `values`, and the part of it in the columns where one row of targets is set.
std::pair<double, double> total_and_own(std::span<const double> values, ConstView targets) {
  double total = 0, own = 0;
  for (Index i = 0; i < targets.cols; ++i) {
    total += values[i];
    own += values[i] * targets(0, i);
  }
  return {total, own};
}

// The slope and offset of class k, by logistic regression of it against the rest, if it is rare and
// they do better than the shared `logits`.
std::optional<Coefficients> own_coefficients(Index k, ConstView logits, ConstView outputs,
                                             ConstView targets, std::span<const double> weights,
                                             std::span<const double> counts) {
  const auto [total, own] = total_and_own(weights, targets.row_range(k, 1));
  const double seen = total_and_own(counts, targets.row_range(k, 1)).second;
  if (seen < kLeastRowsOfClass || own >= rare_share(outputs.rows) * total) return {};

  std::vector<double> log_odds, others(outputs.rows);
  for (Index i = 0; i < outputs.cols; ++i) {
    std::copy_n(logits.column(i), outputs.rows, others.data());
    others[k] = others.back();
    log_odds.push_back(logits(k, i) - softmax(others.data(), outputs.rows - 1));
  }
  const double unit = own / seen;  // the weight of one sampled row of the class
  const PlattObjective objective(outputs.row_range(k, 1), targets.row_range(k, 1), weights, unit,
                                 (total - own) / unit, seen);
  const Coefficients found = minimise(objective, {0, std::log(own / total)}, {0, kLeastOffset});
  const Loss shared = objective.of_logits([&](Index i) { return log_odds[i]; });
  if (shared.value - objective(found).value > kLeastGain) return found;
  return {};
}

// The slope and offset of one label, from its row of the outputs and of the targets.
Coefficients label_coefficients(ConstView outputs, ConstView targets,
                                std::span<const double> weights, std::span<const double> counts) {
  const auto [n_rows, n_set] = total_and_own(counts, targets);
  const double n_unset = n_rows - n_set;
  const Coefficients prior{kLeastGap, std::log((n_set + 1) / (n_unset + 1))};
  if (n_set == 0 || n_unset == 0) return prior;
  const double unit = total_and_own(weights, targets).first / n_rows;
  return minimise(PlattObjective(outputs, targets, weights, unit, n_unset, n_set), prior,
                  {kLeastGap, kLeastOffset});
}

double label_probability(const Link& link, Index k, double output) {
  const double logit = link.slopes[k] * output + link.offsets[k];
  const double limit = kLeastGap * output;
  const bool predicted = output > 0;
  const double p =
      1 / (1 + std::exp(predicted ? -std::max(logit, limit) : -std::min(logit, limit)));
  return predicted ? std::max(p, std::nextafter(0.5, 1.0)) : p;  // rounding may leave just a half
}

// Gives the rare classes their own logits, and then restores the order of the outputs `o`.
void place_rare_classes(const Link& link, const double* o, Index winner, double* logits) {
  const Index n_classes = std::ssize(link.offsets);
  double largest = -std::numeric_limits<double>::infinity(), sum = 0;
  for (Index k = 0; k < n_classes; ++k) {
    if (link.offsets[k] == 0) largest = std::max(largest, logits[k]);
  }
  for (Index k = 0; k < n_classes; ++k) {
    if (link.offsets[k] == 0) sum += std::exp(logits[k] - largest);
  }
  const double of_common = sum > 0 ? largest + std::log(sum) : 0;
  for (Index k = 0; k < n_classes; ++k) {
    if (link.offsets[k] != 0) logits[k] = of_common + link.slopes[k] * o[k] + link.offsets[k];
  }
  for (Index k = 0; k < n_classes; ++k) {
    logits[k] = std::min(logits[k], logits[winner] - kLeastGap * (o[winner] - o[k]));
  }
}

}  // namespace

Link calibrate(ConstView outputs, ConstView targets, std::span<const double> weights,
               std::span<const double> counts) {
  Link link;
  const Index n_classes = outputs.rows;
  if (n_classes < 2 || outputs.cols < 2) return link;
  const SharedObjective objective(outputs, targets, weights, counts);
  const auto [linear, logarithmic] = minimise(std::cref(objective), {0, 1}, {0, kLeastLogarithmic});
  link = {linear, logarithmic};

  Matrix logits(n_classes, outputs.cols);
  for (Index i = 0; i < outputs.cols; ++i) {
    for (Index k = 0; k < n_classes; ++k) logits(k, i) = shared_logit(link, outputs(k, i));
  }
  for (Index k = 0; k < n_classes; ++k) {
    const auto own = own_coefficients(k, logits, outputs, targets, weights, counts);
    if (!own) continue;
    link.slopes.resize(n_classes);
    link.offsets.resize(n_classes);
    link.slopes[k] = own->a;
    link.offsets[k] = own->b;
  }
  return link;
}

Link calibrate_labels(Team& team, ConstView outputs, ConstView targets,
                      std::span<const double> weights, std::span<const double> counts) {
  Link link{0, 0, std::vector<double>(outputs.rows), std::vector<double>(outputs.rows)};
  team.parallel_for(outputs.rows, [&](Index k) {
    Matrix is_set(1, targets.cols);
    for (Index i = 0; i < targets.cols; ++i) is_set(0, i) = (targets(k, i) + 1) / 2;
    const auto [slope, offset] =
        label_coefficients(copy_of(outputs.row_range(k, 1)), is_set, weights, counts);
    link.slopes[k] = slope;
    link.offsets[k] = offset;
  });
  return link;
}

Matrix probabilities(Team& team, const Link& link, ConstView outputs) {
  Matrix result(outputs.rows, outputs.cols);
  const Index n_classes = outputs.rows;
  if (link.slopes.size() != link.offsets.size() ||
      (!link.slopes.empty() && std::ssize(link.slopes) != n_classes)) {
    throw std::invalid_argument("the link and the outputs differ in their number of classes");
  }
  team.for_blocks(outputs.cols, kRowsPerTask, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const double* o = outputs.column(i);
      double* p = result.column(i);
      if (link.multilabel()) {
        for (Index k = 0; k < n_classes; ++k) p[k] = label_probability(link, k, o[k]);
        continue;
      }
      const Index winner = std::max_element(o, o + n_classes) - o;
      for (Index k = 0; k < n_classes; ++k) p[k] = shared_logit(link, o[k]);
      if (!link.slopes.empty()) place_rare_classes(link, o, winner, p);
      softmax(p, n_classes);
      // Rounding may tie the winner with an earlier class.
      const double* rival = std::max_element(p, p + n_classes);
      if (rival != p + winner) p[winner] = std::nextafter(*rival, 1.0);
    }
  });
  return result;
}

}  // namespace fastelm
