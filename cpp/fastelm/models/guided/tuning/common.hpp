// AutoELM's settings, in a file for each stage. Most were found by trial on the tables of
// docs/auto.md, so a comment says what a value trades off, and claims no optimum. "Usual" means at
// an effort of 1.
//
// Inputs and numeric targets have about unit variance and weights have mean 1, so no value here
// depends on the user's units. Those in float are compared with, or added to, float32 data.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::guided::tuning {

// Added to a divisor that may be zero. It is far below any real one, and normal in float32.
inline constexpr double kTiny = 1e-30;
// The rows from which a mean square or a linear term's variance is estimated, to about 5%.
inline constexpr Index kRowsForVariance = 1024;
// The rows that one thread takes at a time where each costs little.
inline constexpr Index kLightRowsPerTask = 512;

// The knots of a column's warp. More follow its distribution more closely, but take more room.
inline constexpr Index kKnots = 128;

namespace batches {

// Numeric targets get at most this many joint fits, since time and size grow with them.
inline constexpr Index kMostBatches = 8;
// Targets whose noise differs by less than this in its logarithm lose little by sharing a fit.
// Noise below kLeastNoise, as a share of a target's spread, is finer than a fit sees its targets.
inline constexpr double kLeastGapInNoise = 0.1, kLeastNoise = 1e-3;

}  // namespace batches

namespace rows {

// Numbers are seen in steps of 1 / kCoarseSteps. Finer steps let rounding in the data change the
// model more often, and coarser ones add noise. The steps' edges lie off the halves, where round
// numbers would sit just on them.
inline constexpr double kCoarseSteps = 1024, kNearlyHalf = 0.4871;
// Targets are noisy if this share of the recurring rows have another's features but not its target.
inline constexpr double kLeastNoisyShare = 0.1;
// Keeps every product of weights within the range of float32.
inline constexpr double kLeastWeight = 1e-12;

}  // namespace rows

}  // namespace fastelm::guided::tuning
