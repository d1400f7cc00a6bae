// Expected dropout as a ridge on scaled neurons.
//
// The average over all dropout masks adds rate / (1 - rate) times a neuron's square, sum_i w_i
// h_ij^2 over the training rows, to its penalty. Dividing each neuron by the root of its penalty
// makes all the penalties equal again.
#pragma once

#include <cmath>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::solver {

inline double odds(double rate) { return rate / (1 - rate); }

// A positive rate and an alpha, as a plain `ridge` on neurons that are multiplied by `scale`.
struct Dropout {
  // Without an alpha the scales are the same at every rate, so that the rates can share them.
  Dropout(double alpha, double rate)
      : ridge(alpha == 0 ? odds(rate) : 1), base_(alpha), factor_(alpha == 0 ? 1 : odds(rate)) {}

  // Zero for a neuron that is always zero and has no penalty. It then gets a weight of zero.
  double scale(double square) const {
    const double penalty = base_ + factor_ * square;
    return penalty > 0 ? 1 / std::sqrt(penalty) : 0;
  }
  std::vector<double> scales(std::span<const double> squares) const {
    std::vector<double> result;
    for (double square : squares) result.push_back(scale(square));
    return result;
  }

  double ridge;

 private:
  double base_, factor_;
};

}  // namespace fastelm::solver
