// The thresholds of `solve` and the pseudo-inverse. Those in `tolerance` guard their accuracy, and
// those in `tuning` only guess at speed.
#pragma once

#include "fastelm/solver/tolerances.hpp"

namespace fastelm::solver::tolerance {

// ---- Estimates of the extreme singular values

// Lanczos steps for a rough norm end once one gains less than this share. The least number of them
// makes it most unlikely that the estimate is then too small by the margin below.
inline constexpr double kRoughNorm = 0.05;
inline constexpr Index kLeastLanczosSteps = 3, kMostLanczosSteps = 400;
inline constexpr int kInversePasses = 4;
// A route that drops nothing needs the least singular value this many times above the cutoff.
inline constexpr double kCutoffMargin = 10;
// A step may gain this many times less than the estimate of sigma_max still lacks.
inline constexpr double kNormMargin = 1000;

// ---- Corrected normal equations

// Each correction must leave less than this share of the error.
inline constexpr double kSlowestCorrection = 0.125;
// Weights that will be rounded to float32 need be no more accurate than this.
inline constexpr double kFloat32Error = 0.5 * std::numeric_limits<float>::epsilon();
// The most error that a ridge for many targets may keep, uncorrected, whatever its condition.
inline constexpr double kUncorrectedError = 1e-8;
// As kMostScaleBits, for products that are taken in float32.
inline constexpr double kMostFloat32ScaleBits = 30;

// ---- The pseudo-inverse

// An SVD leaves |X A - I|_F at about eps * kappa * sqrt(order), or less. The factor allowed:
inline constexpr double kInverseError = 2;
// Reflections leave a matrix of low rank with a remainder of up to this share of its norm. That is
// discarded, unless it passes the second share of the cutoff.
inline constexpr double kRoundingNoise = 16 * kEpsilon, kNegligibleShare = 0.25;
// A cutoff under this share of sigma_max is lost in the rounding of a stacked QR.
inline constexpr double kLeastRcond = 32 * kEpsilon;
// A triangle is graded if, with rows of length 1, its inverse is no longer than this times its
// order. Each flip makes it more so, and one is usually enough.
inline constexpr double kGraded = 2;
inline constexpr int kMostFlips = 8;

}  // namespace fastelm::solver::tolerance

namespace fastelm::solver::tuning {

// Nearer to square than this, reflections take hardly more flops than a Gram matrix and its factor,
// which without a ridge would often be refused.
inline constexpr double kLeastGramAspect = 1.2;
// From this many rows for each column, H is reflected a block at a time.
inline constexpr Index kSummedRowsPerColumn = 2;
// The first 1 / kPilotDivisor of the columns are tried alone, if there are kLeastPilotOrder in all.
inline constexpr Index kPilotDivisor = 4, kLeastPilotOrder = 64;
// If they have an eigenvalue under this share of their trace, the whole is given up.
inline constexpr double kPilotResolved = 1e-13;
// The first 1 / kHeadDivisor of the columns are projected out of the rest.
inline constexpr Index kHeadDivisor = 16;
// A product with up to this many columns runs at the speed of memory. H then goes by in blocks of
// kCachedElements, for at most kMostPartialSums threads, and otherwise in blocks of kPassRows.
inline constexpr Index kFewColumns = 24, kCachedElements = 1 << 15, kMostPartialSums = 32;
inline constexpr Index kPassRows = 1024;
// Up to this order an SVD takes a few milliseconds.
inline constexpr Index kMostSvdOrder = 128;
// Rows of a triangle that are only noise are cut off if that leaves at most this share, or if
// the row above them is this many times the noise.
inline constexpr double kMostKeptShare = 0.85, kClearGap = 1e5;

}  // namespace fastelm::solver::tuning
