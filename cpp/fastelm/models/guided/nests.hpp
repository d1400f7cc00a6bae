// Drawing a nest of box neurons, one wall at a time. features/boxes.hpp defines both.
#pragma once

#include "fastelm/linalg/blas.hpp"
#include "fastelm/models/guided/random.hpp"
#include "fastelm/models/guided/tuning/members.hpp"
#include "fastelm/simd/neurons.hpp"

namespace fastelm::guided {

using tuning::nests::kDepth;

struct Wall {
  Index input = 0;
  simd::neurons::Ramp ramp{0, 0};  // a slope of 0 makes an empty box
  float gain = 0;                  // twice the fall in the loss that it promised
};

// The rows that guide one nest, and how its inputs are drawn.
struct Guidance {
  ConstFloats x;                     // rows x inputs
  const float* residual;             // minus the first derivative of the loss
  const float* curvature;            // its second derivative
  std::span<const float> low, high;  // the range of each input
  std::span<const double> chances;   // of each input, as running totals
  float ridge;
};

// Each wall is the best of a few dozen random ones: a random input, a threshold at a random row
// inside the box so far, and a random softness. The best is the one whose box, beside the box so
// far, would lower the quadratic model of the loss the most.
void draw_nest(const Guidance& guidance, Random random, std::span<Wall, kDepth> walls);

}  // namespace fastelm::guided
