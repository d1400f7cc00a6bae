#include "fastelm/models/newton.hpp"

#include <cmath>

#include "fastelm/linalg/jitter.hpp"

namespace fastelm {
namespace {

// Newton's method needs about ten steps, so these limits only end a search that rounding has
// stalled.
constexpr int kMostSteps = 50, kMostHalvings = 30;
// A step may raise the loss by this share of max(loss, 1). That lets the last steps through, whose
// gain is below the loss's rounding.
constexpr double kLossRounding = 1e-12;
// The Hessian's diagonal is raised by a share and a floor, so that unknowns which act alike, or not
// at all, still take a finite step.
constexpr double kDamping = 1e-9, kLeastCurvature = 1e-30;

// Lowers the model g'd + d'Hd / 2 over d >= lowest, from d = 0, by the active-set method: solve for
// the free unknowns, go that way until one meets its bound and hold it there, or else free the held
// one that the model pulls on the most.
class BoundedStep {
 public:
  BoundedStep(const Quadratic& model, std::vector<double> lowest)
      : hessian_(copy_of(model.hessian)),
        slope_(copy_of(model.gradient)),
        step_(Matrix::zeros(slope_.rows, 1)),
        lowest_(std::move(lowest)),
        is_held_(slope_.rows) {
    mirror_upper(hessian_);
    for (Index j = 0; j < slope_.rows; ++j) {
      hessian_(j, j) += kDamping * hessian_(j, j) + kLeastCurvature;
    }
    // Rounding could hold and free one unknown for ever. Every pass lowers the model, so any will
    // do.
    for (std::size_t pass = 0; pass <= 4 * lowest_.size(); ++pass) {
      if (advance() && !free_one()) break;
    }
    for (Index j = 0; j < slope_.rows; ++j) {
      gain_ -= step_(j, 0) * (model.gradient(j, 0) + slope_(j, 0)) / 2;
    }
  }

  ConstView step() const { return step_; }
  double gain() const { return gain_; }

 private:
  // The way to the model's least point with the held unknowns where they are.
  Matrix direction() const {
    Matrix system = copy_of(hessian_), way = Matrix::zeros(slope_.rows, 1);
    for (Index j = 0; j < slope_.rows; ++j) {
      if (!is_held_[j]) {
        way(j, 0) = -slope_(j, 0);
        continue;
      }
      fill(system.row_range(j, 1), 0);
      fill(system.columns(j, 1), 0);
      system(j, j) = hessian_(j, j);
    }
    Team alone(1);
    const auto factor = cholesky_with_jitter(alone, system, 0);
    if (!factor) return Matrix::zeros(way.rows, 1);
    solve_cholesky(alone, *factor, way);
    return way;
  }

  // Returns whether it went the whole way.
  bool advance() {
    const Matrix way = direction();
    double length = 1;
    Index blocked = -1;
    for (Index j = 0; j < std::ssize(lowest_); ++j) {
      const double room = std::max(step_(j, 0) - lowest_[j], 0.0);
      if (-length * way(j, 0) <= room) continue;
      length = room / -way(j, 0);
      blocked = j;
    }
    add_scaled(length, way, step_);
    blas::gemm(length, hessian_, Op::N, way, Op::N, 1, slope_);
    if (blocked < 0) return true;
    is_held_[blocked] = true;
    step_(blocked, 0) = lowest_[blocked];
    return false;
  }

  // Returns whether any held unknown would gain by leaving its bound.
  bool free_one() {
    Index best = -1;
    for (Index j = 0; j < std::ssize(lowest_); ++j) {
      if (is_held_[j] && slope_(j, 0) < (best < 0 ? 0 : slope_(best, 0))) best = j;
    }
    if (best >= 0) is_held_[best] = false;
    return best >= 0;
  }

  Matrix hessian_, slope_, step_;  // the slope is the model's gradient at the step
  std::vector<double> lowest_;
  std::vector<char> is_held_;
  double gain_ = 0;
};

}  // namespace

Minimum minimise_bounded(const std::function<Quadratic(ConstView x)>& loss, Matrix start,
                         std::span<const double> least, double least_gain) {
  Matrix x = std::move(start);
  Quadratic here = loss(x);
  const auto try_step = [&](ConstView step, double length) {
    Matrix trial = copy_of(x);
    add_scaled(length, step, trial);
    for (Index j = 0; j < std::ssize(least); ++j) trial(j, 0) = std::max(trial(j, 0), least[j]);
    Quadratic there = loss(trial);
    if (!(there.value <= here.value + kLossRounding * std::max(here.value, 1.0))) return false;
    x = std::move(trial);
    here = std::move(there);
    return true;
  };
  for (int n_steps = 0; n_steps < kMostSteps; ++n_steps) {
    std::vector<double> lowest;
    for (Index j = 0; j < std::ssize(least); ++j) lowest.push_back(least[j] - x(j, 0));
    const BoundedStep bounded(here, std::move(lowest));
    if (!(bounded.gain() > least_gain * std::abs(here.value))) break;
    int halvings = 0;
    while (halvings <= kMostHalvings && !try_step(bounded.step(), std::ldexp(1.0, -halvings))) {
      ++halvings;
    }
    if (halvings > kMostHalvings) break;
  }
  return {std::move(x), here.value};
}

}  // namespace fastelm
