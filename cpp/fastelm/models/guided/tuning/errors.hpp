// The model of each row's error.
// common.hpp says how to read these settings.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning {

namespace errors {

// The share of the rows that the reaches are fitted to miss. Other coverages stretch them.
inline constexpr double kMissed = 0.1;
// More folds make the models that score more like the final one, and each costs a fit.
inline constexpr Index kFolds = 4;
// With fewer held-out rows, too few fall outside an interval to tell anything but its width.
inline constexpr Index kLeastRows = 60;
// Predictions are sure of a bound if this share of their targets lie on it.
inline constexpr double kSureShare = 0.99;
// The rows beyond the first and the last knot of the prediction.
inline constexpr double kRowsBeyondKnots = 6;
// The pieces that follow a logarithm each span at most this much of it, up to so many in a ramp.
inline constexpr double kPiece = 0.4, kMostPieces = 8;
// Further knots, each twice as far above the floor, reach about as far as a trend does.
inline constexpr int kDoublings = 6;
// A target at the floor counts as this many times as far below its prediction as it is. Where such
// targets are common, the lower reach then passes the floor by a safe margin.
inline constexpr double kBeyondFloor = 2;
// In time, an input is left out if more of the held-out rows lie outside the guiding ones' range.
// Its later values are new ones, to which nothing learnt of the earlier would carry.
inline constexpr double kMostShareOutside = 0.25;

}  // namespace errors

namespace reaches {

// The ramps of one input. More follow it more closely, and take more rows to show a gain.
inline constexpr Index kMostRamps = 10;
// After a look at all the inputs, only this many of the most promising are looked at again.
inline constexpr Index kCandidates = 12;
inline constexpr Index kMostRounds = 30;
// The constant is left alone once its step, in the logarithm of a reach, is less than this.
inline constexpr double kSettled = 0.03;
// No step changes a logarithm by more, since the loss is far from quadratic over such a distance.
inline constexpr double kLongestStep = 1;
// Each row adds this many times the tail's share to the curvature, which keeps steps short where no
// row is near the quantile. Normal errors have about 3 by themselves, and heavy tails about 1.
inline constexpr double kDamping = 0.3;
// The log-odds against a column's having an effect, beyond the logarithm of the columns' number.
inline constexpr double kDoubt = 1;
// An input that is in the model is fitted again for this gain in log-likelihood.
inline constexpr double kLeastGain = 1;

struct Quantile {
  double tail;       // the share of the sizes that are to lie above it
  double sharpness;  // a softer edge learns from more rows, and depends more on the errors' shape
  double effect;     // the prior deviation of an input's effect on the logarithm, end to end
};
// All the rows tell of the errors' usual size. Only those in a tail tell how it departs from that.
inline constexpr Quantile kUsualSize{0.25, 3, 1.5};
inline constexpr Quantile kOneTail{errors::kMissed / 2, 8, 0.7},
    kBothTails{errors::kMissed, 8, 0.7};

}  // namespace reaches

}  // namespace fastelm::guided::tuning
