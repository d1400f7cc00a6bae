// What is learnt from the targets about each category.
// common.hpp says how to read these settings.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning::means {

// A number may act as a category if it has more values than the members' thresholds can tell apart
// one by one, and at least this many rows for each.
inline constexpr Index kFewValues = 16, kLeastRowsPerValue = 3;
// A column whose values seldom recur is known from a sample, in which nearly all are different.
inline constexpr Index kSampleRows = 4096;
inline constexpr double kMostDistinctShare = 0.99;
// More such columns than this are measurements on a grid, as pixels are, and none is tried.
inline constexpr Index kMostNumbers = 64;
// A cell has a known value if it lies within this share of the least gap between two values.
inline constexpr double kTolerance = 0.25;

// Every mean is an input for each output. More outputs than this are mixed into so many.
inline constexpr Index kMostOutputs = 32;
// The steps in which a number's smooth effect is taken out, in standard deviations, and their
// limit.
inline constexpr float kStep = 0.25f, kMostSteps = 16;

// Rows added to each class, so that the first logit is finite even if it has none.
inline constexpr double kPriorRowsOfClass = 0.5;
// An effect is shrunk as if so many more rows had none. Each power of two between these is tried.
inline constexpr double kLeastPriorRows = 1.0 / 32, kMostPriorRows = 1024;
// Where a class is rare the quadratic model leaps too far, so a logit moves by at most this at
// once.
inline constexpr float kLongestLogitStep = 2;
// The effects are solved in turn until a pass gains less than this share of the error: before more
// are tried, and at the end.
inline constexpr double kLeastGainOfPass = 0.02, kLeastGainOfLastPass = 0.001;
inline constexpr int kMostPasses = 24;

// An effect must lower the cross-validated loss by this many times the variance of the noise. Pairs
// and numbers need more, since many are tried, and also a share of the loss, to pay for their room.
inline constexpr double kLeastGain = 2, kLeastGainAmongMany = 8;
inline constexpr double kLeastShareOfPair = 0.0004, kLeastShareOfNumber = 0.004;
// A number's gain counts only beyond that of this many neighbouring values taken as one, which is
// the gain of a smooth curve, and within the members' reach.
inline constexpr std::int32_t kNeighbours = 4;
// Pairs are tried among this many columns, and at most this many are kept.
inline constexpr Index kMostPaired = 10, kMostPairs = 16;
// There are no means unless together they gain this share of the loss, or this share of what all
// the effects gain. The second is for noisy targets, of which nothing explains much.
inline constexpr double kLeastShareOfNoise = 0.02, kLeastShareOfGain = 0.08;
// A stored count is off by up to this many rows. Exact counts times the means would add up to the
// sum of all the targets but those in categories of one row, and so give a lone one away.
inline constexpr double kBlurOfCount = 1;
// The most inputs that the means may add, since each costs every member time.
inline constexpr Index kMostInputs = 96;
// The sum of the effects passes unchanged through a warp with ends this far out, beyond any logit.
inline constexpr double kLargestSum = 64;

}  // namespace fastelm::guided::tuning::means
