// How the targets are scaled, and how the members are blended into them.
// common.hpp says how to read these settings.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning {

namespace bounds {

// Rows pile up at an end if that many have its value, and kLeastPileHeight times as many as the
// next kValuesBehindPile values have on average. The top of a few evenly used values is no cap.
inline constexpr Index kLeastRowsInPile = 10, kValuesBehindPile = 3;
inline constexpr double kLeastShareInPile = 0.02, kLeastPileHeight = 3;

}  // namespace bounds

namespace scale {

// A soft response is tried only for a target this skewed, whose floor is within so many standard
// deviations of its mean. Any other is fitted about as well on its own scale.
inline constexpr double kLeastSkewness = 0.5, kFarthestFloor = 5;
// In time the scale matters sooner, since growth takes later rows beyond the range.
inline constexpr double kLeastSkewnessInTime = 0.15;
// Nor for a spread further than this from 1, whose outputs could leave the range of float64.
inline constexpr double kMostDecades = 280;
// The response is exponential up to about this share of the target's range, and then linear, so
// that a row which is unusual in several ways is not multiplied out of all proportion. One huge
// target may set the range, so there is a limit too.
inline constexpr double kSoftnessInRanges = 0.5, kMostSoftnessInMeans = 16;
// In time it is so many times as far, so that seasons go on multiplying a level that has grown.
inline constexpr double kRoomToGrow = 4;
// The pilot's steps, which start halfway between each target and the mean.
inline constexpr int kScoringSteps = 3;
// No step starts from a mean nearer to the floor than this share of the target's mean is.
inline constexpr double kLeastMargin = 1e-3;
// A soft response weighs the rows by their noise, which helps the members more than the small
// pilot. So the hard one must win by this many standard errors, times the square of the share of
// the variance that the pilot leaves.
inline constexpr double kDoubtInNoise = 3;

}  // namespace scale

namespace pilot {

// Its cost grows with the guiding rows, and with the square of the columns plus the hinges.
inline constexpr Index kMostGuides = 8192, kMostColumns = 32, kMostHinges = 64;
// Each of the best kBentColumns columns gets hinges, but few rows get few.
inline constexpr Index kBentColumns = 12, kGuidesPerHinge = 8;
// So few neurons want a small penalty, and the search for it starts there.
inline constexpr int kFirstStep = -5;

}  // namespace pilot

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
// An output counts as at most this many softnesses below the floor, so its mean is never on it.
inline constexpr float kDeepestBend = 16;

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
// A task takes at least this many outputs of rows. Each has its own sums, which limits them.
inline constexpr Index kOutputsPerTask = 1024, kMostTasks = 16;

}  // namespace blend

namespace level {

// So many rows give the mean prediction to about a hundredth of the target's spread.
inline constexpr Index kMostRows = 2048;
// Newton's steps, of which the first is exact for a plain log link.
inline constexpr int kSteps = 3;

}  // namespace level

namespace trends {

// The columns that are examined, by their correlation with the targets in so many rows. Each costs
// kNodes times kRowsInCurve predictions of dense rows, so a wider table than kWidestTable has none.
inline constexpr Index kMostColumns = 24, kRowsForMerit = 4096, kWidestTable = 4096;
inline constexpr Index kNodes = 9, kRowsInCurve = 8;
// In time, so many guiding rows join the held-out ones.
inline constexpr Index kMostGuides = 4096;
// The held-out rows must reach the end of the training range, but for this share of their span.
inline constexpr double kMostUnseenShare = 0.2;
// A tail is thin if one of these shares of the rows takes up kLeastTail of the range. Its furthest
// rows are seldom held out, so more of it may be unseen.
inline constexpr double kRowsInTail[] = {0.01, 0.05}, kLeastTail = 0.2, kMostUnseenTail = 0.5;
// The windows overlap, so that a column of five values has two in each. A window needs some rows,
// whose standard deviation is a share of its width.
inline constexpr int kWindows = 4;
inline constexpr double kWindowShare = 0.42, kLeastRowsInWindow = 6, kLeastSpreadInWindow = 0.1;
// A window's slope may differ from the line's by this share, and so many standard errors more.
inline constexpr double kMostBend = 0.15, kErrorsOfChance = 2.5;
// Or else a flat end might pass, the last window's error and its gap to the line's slope must be
// below these shares of that. Nor may the outermost kTipShare of the span clearly have such a gap.
inline constexpr double kMostErrorAtEnd = 0.3, kMostGapAtEnd = 0.5, kTipShare = 0.15;
// On each side, out to where a cell counts as wild. Between them, growth is nearly linear.
inline constexpr Index kKnotsBeyond = 24;
// One column multiplies or divides the mean under a soft response by at most this.
inline constexpr double kMostGrowth = 100;
// In standard units. It keeps logarithms and working residuals finite.
inline constexpr double kLeastMean = 1e-9;

}  // namespace trends

}  // namespace fastelm::guided::tuning
