// The sweep's guesses at what is fastest. Any of them can change without breaking the contract,
// since every route checks its own accuracy against tolerances.hpp.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::solver::tuning {

// ---- Whether H is held or streamed (costs.cpp)

// H is never held from kTallRows rows, or from kNarrowRows if there are kNarrowRowsPerNeuron for
// each neuron. The folds' sums must be smaller than H, and their rows enough to fill a block.
inline constexpr Index kTallRows = 16'000, kTallRowsPerNeuron = 3;
inline constexpr Index kNarrowRows = 6000, kNarrowRowsPerNeuron = 8;
inline constexpr Index kLeastFoldRows = 50;
// Under this many flops of H'H, the routes differ by less than a millisecond, and H is held.
inline constexpr double kLeastStreamedFlops = 6e7;
// Where H could be held, the folds' sums may take this many times its memory.
inline constexpr double kMostSumsPerH = 6;
// How much longer a flop takes in Householder reflections, and in the thin updates of a fold's
// factor, than in a large product.
inline constexpr double kHouseholderSlowdown = 1.3, kUpdateSlowdown = 1.7;
// The same for the thin updates of held/row_triangle.hpp, with its solves at every width.
inline constexpr double kAbsorbingSlowdown = 2;
// Centring each of K folds' sums costs K L^2, so many folds that need a factor each take turns.
inline constexpr Index kMostFoldsPerPass = 64;

// ---- Which form of sums is tried

// The pilot factors a quarter of the neurons, at 1/64 of the cost of all, but at least this many.
inline constexpr Index kLeastPilotWidth = 128;
// A plain Gram matrix is tried while |D R^-1|_F is expected to stay under this, where D holds the
// lengths of the columns.
inline constexpr double kPromisingCondition = 1e5;
// The first whitener has at most one row in this many neurons. If it fails, the second has all.
inline constexpr Index kNeuronsPerWhitenerRow = 4;
// Its last rows are dropped, kWhitenerStep at a time, while it leaves the later neurons shorter
// than this many ridges. Their Gram matrix then loses about 1e-8 to rounding.
inline constexpr double kMostRemainderPerRidge = 1e4;
// They are also dropped while they shorten those neurons' squares by less than this factor.
inline constexpr double kSlightGain = 2;
inline constexpr Index kWhitenerStep = 16;
// If pivots fall under this many cutoffs among those neurons, Householder leave-out is quicker.
inline constexpr double kIdlePivot = 0.1;
// Where one whitener has failed the second often does, so it must promise this many times the
// speed.
inline constexpr double kSecondTryGain = 2;
// A sketch has this many rows for each of the whitener's, and some to spare. With all the neurons,
// the whitened H then has a condition number of about 20.
inline constexpr double kPartSketchRatio = 1.6, kFullSketchRatio = 1.25;
inline constexpr Index kSpareSketchRows = 64;

// ---- Which of the routes that hold H is tried

// Woodbury is tried past this many neurons per row. If the distinct rows are fewer than that, the
// rank is low, and leave-out is quick.
inline constexpr double kWoodburyWidth = 0.5;
// A square H is nearly singular, so Woodbury waits for this many neurons per distinct row.
inline constexpr double kClearlyWide = 1.01;
// Without a ridge, a basis from Cholesky seldom passes beyond this many neurons per training row.
inline constexpr double kCholeskyWidth = 0.9;
// Folds are shortened once one has more than kTallRatio * columns + kTallMargin rows.
inline constexpr double kTallRatio = 1.5, kTallMargin = 32;
// Neurons are compressed only once there are this many per row. The second number, per row, stay as
// they are, so that the compressed H is still clearly wide.
inline constexpr double kCompressibleWidth = 1.5, kUncompressedWidth = 0.02;

// ---- When a route gives up early

// Past this loss of orthogonality, a basis from Cholesky seldom passes the check of its outputs.
// The loss grows with the width, so the first 1/16 and 1/4 of the neurons give early warning.
struct LossCheck {
  Index width_divisor;
  double most_loss;
};
inline constexpr LossCheck kLossChecks[] = {{16, 1e-7 / 300}, {4, 1e-7 / 30}, {1, 1e-7}};
// Woodbury tries a ridge if at least kLeastNearPivots pivots lie in this range of multiples of the
// cutoff. Leave-out is quicker if under kLeastRankShare of the pivots exceed kNoisePivot cutoffs.
inline constexpr double kNearPivotFrom = 0.1, kNearPivotTo = 1000, kLeastNearPivots = 8;
inline constexpr double kNoisePivot = 0.03, kLeastRankShare = 0.25;
// Leave-out tries a ridge if its pivots under kSmallPivot cutoffs number kSmallPivotsPerCrowding
// times the crowding that it will have to show.
inline constexpr double kSmallPivot = 3, kSmallPivotsPerCrowding = 8;

// ---- Sizes of blocks

// Neurons in one update of a factor or an inverse, whose side work grows with their square.
inline constexpr Index kUpdateNeurons = 192;
// Neurons that the Householder basis pivots among, and reflectors that it applies at once.
inline constexpr Index kBlockNeurons = 128, kPanelWidth = 160;
// A triangle is absorbed into another in this many strips of rows, to skip most of its zeros.
inline constexpr Index kTriangleStrips = 4;
// How much of a pass over memory one thread takes at a time.
inline constexpr Index kCopyElements = 1 << 16, kCopyColumns = 16, kRowsPerTask = 256;
// A pass visits a block of rows once for each fold, so a file's block should stay in the page cache
// meanwhile. It is long enough that an L x L sum for each visit costs next to nothing.
inline constexpr Index kBlockPlaces = 1 << 18;
// The columns of a factor, and the neurons of nested models, that one product takes.
inline constexpr Index kLeastSlab = 64, kSlab = 384;
// The held-out rows whose outputs one thread makes at a time.
inline constexpr Index kOutputRows = 128;
// A receiver gets about this many outputs at a time, in at least and at most so many rows.
inline constexpr Index kPieceValues = 1 << 21, kLeastPieceRows = 1 << 9, kMostPieceRows = 1 << 13;

// ---- Memory against time

// Models wait for a pass over the held-out rows until they take this many bytes, or this share of
// the folds' sums if that is more.
inline constexpr double kWaitingBytes = 100e6, kWaitingShare = 0.2;
// The most factors that are made at once, each in a workspace of its own.
inline constexpr Index kMostFactorsAtOnce = 16;

// The directions outside Q are formed if they are fewer than this, or than this share of the rank.
inline constexpr double kFewOutside = 200, kOutsideShare = 0.5;
// After a basis of this many elements, freed workspace is worth returning to the system.
inline constexpr Index kLargeBasis = 1 << 24;
// The bytes that Spectrum may spend on saved factors. Its first request is often its only one, and
// gets less. If they do not all fit, each saved factor is 1 / kSavedStride of the remaining way.
inline constexpr double kSavedBytes = 128e6, kFirstSavedBytes = 16e6;
inline constexpr Index kSavedStride = 3;

}  // namespace fastelm::solver::tuning
