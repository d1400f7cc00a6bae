// How the members are blended into the targets.
// common.hpp says how to read these settings.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning {

namespace loss {

// The boxes' ridge is scaled for the log loss, whose curvature is at most 1/4, against 1 for
// squares.
inline constexpr float kLogLossScale = 0.2f;
// Where a class is rare the curvature is tiny, and the quadratic model would leap too far. So no
// neuron moves a logit by more than this in one round.
inline constexpr double kLongestLogitStep = 1;
// Rows added to each class, so that the first logits are finite even if it has none.
inline constexpr double kPriorRows = 0.1;
// Floors for probabilities that float32 has rounded to 0 or 1.
inline constexpr float kLeastProbability = 1e-7f, kLeastCurvature = 1e-9f;

}  // namespace loss

namespace blend {

// A member with a smaller share is not worth its time in predicting.
inline constexpr double kLeastShare = 0.03;
// The prior that draws the shares together. With few held-out rows, an even mix is the safer bet.
inline constexpr double kPull = 20;
// A faint pull to zero, which fixes what the loss leaves open, such as a constant on all logits.
inline constexpr double kRidge = 1e-6;
// What fitting the blend gains, in log likelihood, even if the targets are pure noise.
inline constexpr double kGainByChance = 2;
// A member that barely varies must not be magnified into a guess at the noise. A numeric one needs
// a factor near 1, but estimates of indicators need a large one to become logits.
inline constexpr double kMostNumericFactor = 2, kMostLogitFactor = 1e3;
// Newton's method stops at a step that promises less than this share of the loss, which is far
// below the loss's own sampling error.
inline constexpr double kLeastGainOfStep = 1e-4;
// Floors that keep an exact fit's likelihood, and an absent class's logit, finite.
inline constexpr double kLeastNoise = 1e-12, kLeastClassWeight = 1e-9;
// A task takes at least this many outputs of rows. Each has its own Hessian, which limits them.
inline constexpr Index kOutputsPerTask = 1024, kMostTasks = 16;

}  // namespace blend

}  // namespace fastelm::guided::tuning
