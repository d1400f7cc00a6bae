// How importances are measured, and predictions explained.
// common.hpp says how to read these settings.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning {

namespace importances {

// The swaps of one cell that are tried, for each row of each split, with which a fit's time grows
// too. Their error falls with their root, and the least take a few milliseconds.
inline constexpr double kSwapsPerRow = 3, kLeastSwaps = 2048, kMostSwaps = 1 << 16;
// Few columns need fewer. Beyond this, the error is that of the held-out rows themselves.
inline constexpr double kMostSwapsPerColumn = 2500;
// The held-out rows that take part. Each costs about as much as a swap in every tenth column.
inline constexpr Index kMostRows = 8192;
// A first pass tries every column on a few rows, and takes about this share of the swaps.
inline constexpr double kPilotShare = 0.15, kLeastPilotRows = 6, kMostPilotRows = 96;
// This share of the rest is spread evenly, for a column whose effect those rows happened to miss.
inline constexpr double kEvenShare = 0.2;
// Each task starts its sums afresh, so this number is part of what a seed means.
inline constexpr Index kSwapsPerTask = 512;

}  // namespace importances

namespace background {

// A background has about this many cells, whatever the columns. A file's size and the time to
// explain a row both grow with them. More rows describe the columns better.
inline constexpr Index kCells = 1536, kLeastRows = 16, kMostRows = 128;
// It is held with its zeros, so very many sparse columns also mean fewer rows.
inline constexpr Index kMostCellsWithZeros = 1 << 20;
// The training rows that describe the columns, each of which is sorted: fewer for a wide table.
// Their means are right to between 2% and 4% of a spread.
inline constexpr Index kSampledCells = 1 << 17, kLeastSampled = 512, kMostSampled = 4096;
// With fewer observations than this for each of its rows, a background that matched their
// correlations closely might be those very observations.
inline constexpr double kObservationsPerRow = 3;
// With fewer than this in all, any dependence between the columns would spell out rows.
inline constexpr double kLeastForDependence = 10;
// A number that this many observations share is no secret of any of them.
inline constexpr double kLeastSharing = 5;
// Any other is a mixture of three neighbours, each with this plus a uniform number as its share.
inline constexpr double kLeastShare = 0.5;
// A mixture is rounded to float32, which halves its room in a file, if that moves it by less than
// this share of the three's range.
inline constexpr double kMostRounding = 1e-3;
// The most that the other cells of its origin, such as a date's sines, move towards a neighbour's.
inline constexpr double kMostShift = 0.25;
// The columns whose moments are matched, whose time grows with the cube of their number, and the
// exchanges that are tried for each of their cells.
inline constexpr Index kMostColumnsToMatch = 8, kExchangesPerCell = 10;
// A column counts by the root of its importance, in steps that rounding in the data seldom crosses.
inline constexpr double kEmphasisSteps = 16;
// A product of three columns counts for less than one of two, since models have fewer of them.
inline constexpr double kEmphasisOfThree = 0.25;
// An exchange must gain more than rounding could.
inline constexpr double kLeastGain = 1e-6;

}  // namespace background

namespace shapley {

// Up to this many columns, all subsets cost no more than twice what walks do.
inline constexpr Index kMostForSubsets = 6;
// Of more columns, so many still have all their subsets tried.
inline constexpr Index kStrongest = 4;
static_assert(kStrongest <= kMostForSubsets);

}  // namespace shapley

}  // namespace fastelm::guided::tuning
