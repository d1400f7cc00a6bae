// How the columns become the members' inputs.
// common.hpp says how to read these settings.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning {

namespace differences {

// Columns are compared by their steps from each row of a sample to the next, which have no offset.
inline constexpr Index kSampleRows = 2048;
// Among fewer rows, unrelated columns look close by chance.
inline constexpr Index kLeastRows = 10;
// A column is compared only if less than this share of its steps are zero, as for no indicator. It
// then has at least that share of nonzero cells, which is quicker to check.
inline constexpr double kMostStillSteps = 1.0 / 3;
// Close columns step together more often than apart by this share of the steps, even with gaps.
inline constexpr double kLeastAgreement = 1.0 / 3;
// A pair's width is the median step of its difference over that of its column. The members find a
// wider difference by themselves.
inline constexpr double kWidest = 0.1;
// Two copies of a column differ by rounding alone. A true difference exceeds that in this share of
// its steps, at least.
inline constexpr double kLeastTrueSteps = 0.05;
// Each difference is one more input to every member, so only the narrowest are kept.
inline constexpr std::size_t kMostDifferences = 64;

}  // namespace differences

namespace relevance {

// A column's usual values are those of a sample, without this share at each end.
inline constexpr Index kSampleRows = 256;
inline constexpr double kTailShare = 0.04;
// A square counts for less, since it matters less often, and gives each useless column a second
// chance.
inline constexpr double kCreditOfSquare = 0.5;
// A scatter below this share of the sum of squares is that sum's rounding.
inline constexpr double kLeastScatter = 1e-6;

}  // namespace relevance

namespace columns {

// The most columns that are held as a dense matrix, since the hinges' metric costs their cube.
// Wider data keeps those that are most correlated with the targets.
inline constexpr Index kMostColumns = 512;
// The knots are the ends of kEvenSpans spans, some in each tail, and two beyond each end of the
// range.
inline constexpr Index kEvenSpans = 106, kKnotsInEachTail = 8;
static_assert(kEvenSpans + 1 + 2 * kKnotsInEachTail + 4 <= kKnots);
// The rows that place the knots: over a hundred for each.
inline constexpr Index kSampleRows = 16384;
// A value that fewer rows have is not stored as a knot, since it would give those rows away.
inline constexpr Index kLeastRowsAtKnot = 5;
// The first and last deciles of normal data lie this many standard deviations apart.
inline constexpr double kNormalDecileRange = 2.56;

// The next five are in units of a column's spread. This far beyond the training range, each warp
// turns constant: a trend should go on for a little way, but a wild cell must do no harm.
inline constexpr double kStraightReach = 2, kSquashedReach = 0.5;
// The widest step from one knot's level to the next. A wild value thus lies just beyond the others.
inline constexpr double kWidestStraightStep = 3, kWidestSquashedStep = 1;
// The squashed warp turns from linear to logarithmic about this far from the median.
inline constexpr double kSquashKnee = 1.5;
// It also rises by this much with the rank, which separates values that a distant cluster, such as
// -999, would crowd.
inline constexpr double kRiseWithRank = 0.3;
// Standard values are clipped here, so that their differences stay finite.
inline constexpr double kLargestStandard = 1e15;
// Between an indicator's two levels. A wider gap favours categories over numbers.
inline constexpr double kIndicatorGap = 1.5;
// A number is scaled to unit variance, but to a range of at most this, so that one which is nearly
// always the same does not grow loud. The floor on the divisor is for one that never varies.
inline constexpr double kWidestRange = 20, kLeastDeviation = 1e-9;

}  // namespace columns

}  // namespace fastelm::guided::tuning
