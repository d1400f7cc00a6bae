// How the rows are divided.
// common.hpp says how to read these settings.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning {

namespace splits {

// A split holds out one fold. More folds leave more rows to guide, and fewer to judge. Their number
// grows with the splits wanted, and to keep a fold near kMostHeldOut rows, which judge well enough.
inline constexpr Index kLeastFolds = 5, kMostSplits = 20;
inline constexpr double kMostHeldOut = 20000;
// However low the effort, this many rows judge if there are so many.
inline constexpr double kLeastHeldOut = 150;
// The usual number of splits for up to so many rows; beyond them there is one. Each costs a whole
// fit. A small table can afford more, and needs them for enough rows to judge.
struct UsualSplits {
  double most_rows, count;
};
inline constexpr UsualSplits kUsualSplits[] = {{1000, 5}, {2500, 4}, {12000, 2}};
// Rare classes make many rows tell as little as few. A table counts as at most this many times its
// rows outside the commonest class.
inline constexpr double kRowsPerMinorityRow = 10;
// A row that recurs more often than this is dealt out in heavier pieces, which do as well.
inline constexpr double kMostPieces = 64;
// A cut in time may hold out this many times more or fewer rows than wanted, to part no group.
inline constexpr double kFactorForWholeGroups = 2;

}  // namespace splits

namespace drift {

// The share of the rows that give the latest level. Fewer are more recent, but follow a short
// cycle.
inline constexpr double kLatestShare = 0.1;
// A sample of so many gives it to 2% of the noise.
inline constexpr Index kMostRows = 2500;
// A shift within this many standard errors is left out, and one a little beyond them is shrunk.
inline constexpr double kStandardErrors = 2;

// A guiding row's weight is exp(-rate age), where age is the share of the rows that guide and are
// later. A faster rate must lower the error by this share, since it leaves fewer rows to learn
// from.
inline constexpr double kFadingRates[] = {3, 8, 20}, kLeastGainOfFading = 0.03;

// A column tells the time if this share of the held-out rows lie outside the guiding ones' range.
inline constexpr double kClockShare = 0.9;
// A change is late if the means of so many periods make up this share of the errors' variance, and
// kChanceOfPeriods rows' worth more, which chance gives once in twenty.
inline constexpr Index kPeriods = 8;
inline constexpr double kLeastShareByPeriod = 0.1, kChanceOfPeriods = 13;
// The mean error of the earlier rows may be this share of their mean absolute error. With normal
// noise that is a bias of about two thirds of its deviation.
inline constexpr double kMostLean = 0.7;

// A class surges if its share of the held-out rows is this many times that of the guiding ones,
// with these rows to spare.
inline constexpr double kSurge = 4, kRowsOfSurgeByChance = 5;

}  // namespace drift

}  // namespace fastelm::guided::tuning
