// The summary of rows that are made in float32, for neurons that are no feature map yet.
#pragma once

#include "fastelm/evidence/summary.hpp"
#include "fastelm/linalg/dense.hpp"

namespace fastelm {

struct FloatRows {
  Index n_neurons = 0;
  // Fills H' for the rows from `first` on, as many as `h` has columns. It is called from several
  // threads at once. The centring cancels digits, so the outputs' means should be near zero.
  std::function<void(Index first, Floats h)> fill;
  ConstFloats targets;  // M x N
  std::span<const float> weights;
};

// Products in float32 round each sum by about 1e-7 of the squares that went into it. A solver that
// adds this share of them to the diagonal keeps that error from mattering.
inline constexpr double kFloatScatterRounding = 1e-6;

// The scatter of `count` rows from `first` on. Its moments go on for M more rows, which hold Tc'Tc.
// Blocks of rows are multiplied in float32, and their products summed in float64. Cost: count L^2.
Summary float_scatter(Team& team, const FloatRows& rows, Index first, Index count);

// What it allocates besides its result.
double float_scatter_bytes(Index n_neurons, Index n_outputs, Index count, int threads);

}  // namespace fastelm
