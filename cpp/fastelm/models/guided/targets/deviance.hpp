// The loss of a numeric target t whose mean m is a response to the output. At its least, m is the
// mean of t, whatever the law of the noise.
//
//   hard response   (t - m)^2 / 2 + (t - m)(m - output), so a row at a bound is content with any
//                   output beyond it
//   soft response   half of Poisson's deviance for t - floor. It has no cap.
#pragma once

#include "fastelm/models/guided/rows.hpp"

namespace fastelm::guided {

// Minus the loss's derivative by the output, and the second derivative that Fisher's scoring takes.
struct Descent {
  double residual, curvature;
};

double deviance(const Response& response, double output, double target);
Descent descent(const Response& response, double output, double target);
// The same for `count` rows, times their weights.
void descend(const Response& response, const float* outputs, const float* targets,
             const float* weights, Index count, float* residuals, float* curvatures);

// In the units of the standard targets, for each output. One that was never chosen is the default.
std::vector<Response> standard_responses(const StandardTargets& targets);

}  // namespace fastelm::guided
