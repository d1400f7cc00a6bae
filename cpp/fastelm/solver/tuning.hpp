// The sweep's guesses at what is fastest. Any of them can change without breaking the contract,
// since every route checks its own accuracy against tolerances.hpp.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::solver::tuning {

// ---- Which route is tried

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
inline constexpr Index kCopyElements = 1 << 18, kCopyColumns = 32, kRowsPerTask = 1024;

// ---- Memory against time

// The directions outside Q are formed if they are fewer than this, or than this share of the rank.
inline constexpr double kFewOutside = 200, kOutsideShare = 0.5;
// After a basis of this many elements, freed workspace is worth returning to the system.
inline constexpr Index kLargeBasis = 1 << 24;
// The bytes that Spectrum may spend on saved factors. Its first request is often its only one, and
// gets less. If they do not all fit, each saved factor is 1 / kSavedStride of the remaining way.
inline constexpr double kSavedBytes = 128e6, kFirstSavedBytes = 16e6;
inline constexpr Index kSavedStride = 3;

}  // namespace fastelm::solver::tuning
