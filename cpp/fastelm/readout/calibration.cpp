#include "fastelm/readout/calibration.hpp"

#include <cmath>

namespace fastelm::readout {
namespace {

constexpr double kLeastLogarithmic = 1e-3;  // keeps g increasing when the outputs tell nothing

double compressed(double output) { return std::asinh(output / 0.1); }

// Replaces logits by their softmax, and returns the log of its denominator.
double softmax(double* values, Index count) {
  const double largest = *std::max_element(values, values + count);
  double sum = 0;
  for (Index k = 0; k < count; ++k) sum += values[k] = std::exp(values[k] - largest);
  for (Index k = 0; k < count; ++k) values[k] /= sum;
  return largest + std::log(sum);
}

// The log loss, which is convex in the link's coefficients (a, b), with two derivatives.
struct Loss {
  double value = 0, a = 0, b = 0, aa = 0, ab = 0, bb = 0;
};

class Objective {
 public:
  Objective(ConstView outputs, ConstView targets, std::span<const double> weights)
      : outputs_(outputs), compressed_(outputs.rows, outputs.cols), weights_(weights) {
    // Platt (1999): a class seen n times is trusted to (n + 1) / (n + 2), and no further, so that
    // separable outputs do not become certainties.
    std::vector<double> seen(outputs.rows);
    for (Index i = 0; i < outputs.cols; ++i) {
      for (Index k = 0; k < outputs.rows; ++k) seen[k] += targets(k, i);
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

  Loss at(const Link& link) const {
    Loss loss{-link.linear * wanted_a_ - link.logarithmic * wanted_b_, -wanted_a_, -wanted_b_};
    const Index n_classes = outputs_.rows;
    std::vector<double> p(n_classes);
    for (Index i = 0; i < outputs_.cols; ++i) {
      const double *x = outputs_.column(i), *y = compressed_.column(i), w = weights_[i] / total_;
      for (Index k = 0; k < n_classes; ++k) p[k] = link.linear * x[k] + link.logarithmic * y[k];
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

// The step to the least point of the loss's quadratic model within the bounds: the free minimum if
// that is allowed, and otherwise the better of those along the two edges.
Link newton_step(const Link& from, const Loss& loss) {
  const double least_a = -from.linear, least_b = kLeastLogarithmic - from.logarithmic;
  const double aa = loss.aa * (1 + 1e-9) + 1e-30, bb = loss.bb * (1 + 1e-9) + 1e-30, ab = loss.ab;
  const double determinant = aa * bb - ab * ab;
  const Link free{(ab * loss.b - bb * loss.a) / determinant,
                  (ab * loss.a - aa * loss.b) / determinant};
  if (free.linear >= least_a && free.logarithmic >= least_b) return free;
  const Link edges[] = {{least_a, std::max(least_b, -(loss.b + ab * least_a) / bb)},
                        {std::max(least_a, -(loss.a + ab * least_b) / aa), least_b}};
  const auto change = [&](const Link& step) {
    const auto [a, b] = step;
    return a * (loss.a + aa * a / 2) + b * (loss.b + bb * b / 2) + ab * a * b;
  };
  return edges[change(edges[1]) < change(edges[0])];
}

}  // namespace

Link calibrate(ConstView outputs, ConstView targets, std::span<const double> weights) {
  Link link;
  if (outputs.rows < 2 || outputs.cols < 2) return link;
  const Objective objective(outputs, targets, weights);
  Loss loss = objective.at(link);
  for (int iteration = 0; iteration < 50; ++iteration) {
    const Link step = newton_step(link, loss);
    const double promised = -(step.linear * loss.a + step.logarithmic * loss.b);
    if (!(promised > 1e-20)) break;
    for (double length = 1;; length /= 2) {
      if (length < 1e-9) return link;
      const Link trial{link.linear + length * step.linear,
                       link.logarithmic + length * step.logarithmic};
      // The allowance lets the last steps through, whose gain is below the loss's rounding.
      if (const Loss next = objective.at(trial); next.value <= loss.value + 1e-12) {
        link = trial;
        loss = next;
        break;
      }
    }
  }
  return link;
}

Matrix probabilities(Team& team, const Link& link, ConstView outputs) {
  Matrix result(outputs.rows, outputs.cols);
  const Index n_classes = outputs.rows;
  team.for_blocks(outputs.cols, 4096, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const double* o = outputs.column(i);
      double* p = result.column(i);
      for (Index k = 0; k < n_classes; ++k) {
        p[k] = link.linear * o[k] + link.logarithmic * compressed(o[k]);
      }
      softmax(p, n_classes);
      // Rounding may tie the winner with an earlier class.
      const Index winner = std::max_element(o, o + n_classes) - o;
      const double* rival = std::max_element(p, p + n_classes);
      if (rival != p + winner) p[winner] = std::nextafter(*rival, 1.0);
    }
  });
  return result;
}

}  // namespace fastelm::readout
