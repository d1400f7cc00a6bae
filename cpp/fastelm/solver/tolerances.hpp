// The thresholds that guard the solver's accuracy. Changing one can break the contract in
// docs/sweep.md. Those that only guess at speed are in tuning.hpp.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::solver::tolerance {

// ---- Holding H

// With fewer training rows and neurons than this, the cutoff is only a few dozen times eps, which
// a shared factorisation's rounding errors can reach. Such widths are refitted.
inline constexpr Index kLeastSharedSize = 100;
// Rounding errors follow the largest neurons, so the widths that share a factorisation may differ
// in their neurons' typical length by no more than this power of two.
inline constexpr double kMostDriftBits = 3;
// A fold whose own cutoff lies further under the shared one than this power of two is solved apart.
inline constexpr double kMostCutoffGapBits = 2;
// Past this power of two, H is rescaled, so that its squares and their inverses stay finite.
inline constexpr double kMostScaleBits = 100;
// A sum of squares between this and its reciprocal has lost nothing to overflow or underflow.
inline constexpr double kMostPlainSquares = 1e250;
// Subtracting a fold's share from a sum of squares loses at most one digit up to this share.
inline constexpr double kMostSubtractedShare = 0.9;
// The first-order route errs by sigma_max^2 / alpha, and takes over once that is 1 / this.
inline constexpr double kOverwhelmingRidge = 1e6;

// A row is multiplied by the root of its weight, and its outputs are divided by it, errors and all.
// A fold with a row whose weight is under this share of the mean is solved apart, which avoids
// that.
inline constexpr double kLeastWeight = 1e-6;
// Lengthening a column by a factor divides the penalty on its weight by the square. After this
// factor, what is left of that penalty is under rounding.
inline constexpr double kFreeColumn = 0x1p40;

// ---- Estimates

// With this many random probes, a norm's estimate falls 10 times short with a probability of about
// 1e-7. The contract leaves a factor of 100 around the cutoff.
inline constexpr Index kProbes = 8;
// Passes of power iteration for sigma_max, which is needed only within a small factor.
inline constexpr int kPowerPasses = 2;
// BLAS may round equal rows of X differently. Rows of H this close, relative to their length,
// differ by less than any cutoff and count as equal.
inline constexpr double kEqualRows = 16 * kEpsilon;

// ---- A ridge in place of the cutoff, where many singular values lie near it

// One ridge serves the cutoffs from its own size up to this many times more, which is well inside
// the factor of 100 that the contract allows there.
inline constexpr double kRidgeSpan = 3;
// Woodbury accepts the ridge if it damps fewer directions than the first, so that it changes next
// to nothing, or if the crowding (see ridge_directions.hpp) exceeds the second.
inline constexpr double kFewDamped = 0.1, kLeastFoldCrowding = 1;
// Leave-out measures the crowding on all rows, so it asks for more. Each weak row of a fold can
// take one singular value out of the crowd, which lowers the crowding by up to the second.
inline constexpr double kLeastCrowding = 2, kCrowdingPerWeakRow = 0.5;

// ---- Woodbury

// The plain inverse errs by eps kappa^2. This limit on kappa, by the Frobenius norm, which
// overstates it, gives errors near 1e-9.
inline constexpr double kMostPlainCondition = 6e4;
// Updates lose eps times the growth of the inverse's condition number. Here it starts afresh.
inline constexpr double kMostGrowth = 1e8;

// ---- Leave-out

// All that the Householder basis omits from H has a Frobenius norm under this share of the cutoff.
inline constexpr double kOmittedShare = 0.2;
// A QR without pivoting is trusted if every pivot is this many times too long to be omitted.
inline constexpr double kUnpivotedMargin = 1e3;
// What a basis from Cholesky may cost in accuracy, relative to the largest output.
inline constexpr double kMostCholeskyError = 3e-8;
// A fold's pivot is the share of a direction that the training rows see. Above this, holding the
// fold out cannot take a singular value from clearly above the cutoff to clearly below it.
inline constexpr double kStrongPivot = 0.05;
// A basis from Cholesky resolves only pivots this many times the root of its loss of orthogonality.
inline constexpr double kCholeskyPivotMargin = 30;
// While the weak rows' block of a fold's factor has a norm under 1, every combination of them lies
// mostly inside the model's span, and so has output weights whose norm can be made least.
inline constexpr double kMostWeakNorm = 0.7;
// A direction is damped once its singular value is under this many times the cutoff. A ridge at the
// cutoff would take under 6% from the larger ones.
inline constexpr double kDampedBelow = 4;
// A singular value under both kNoise * sigma_max and this share of the cutoff is rounding noise,
// which damping would magnify. Its direction is dropped whole.
inline constexpr double kNoise = 20 * kEpsilon, kNoiseShare = 0.1;
// If no singular value lies between kDampedBelow and this many cutoffs, all under the cutoff count
// as noise. The contract is strict from 100 on, and this leaves room for the error of an estimate.
inline constexpr double kGap = 30;
// A fold's own singular values under this share of the cutoff count as noise.
inline constexpr double kFoldNoiseShare = 0.25;
// Subspace iteration converges slowly in its last directions, so it carries this many extra.
inline constexpr Index kSpareDirections = 8;
// A ridge this far under the first pivot changes no result, but keeps every inverse finite.
inline constexpr double kLeastRidge = 0.01 * kEpsilon;

// ---- Row triangles

// Targets less residuals lose digits for a row under this share of the longest, or of the ridge.
inline constexpr double kShortRow = 1e-3;

// ---- Streaming

// The rounding error of an element (i, j) of a summed and factored Gram matrix, relative to the
// lengths of columns i and j.
inline constexpr double kGramRounding = 2 * kEpsilon;
// Error estimates are of first order. They hold while rounding changes no eigenvalue of the Gram
// matrix by more than this share of itself.
inline constexpr double kMostEigenvalueChange = 1e-2;
// Under this share, errors are simulated at the widest width alone, which has the least eigenvalue,
// and are scaled to the weights of the others.
inline constexpr double kSlightRounding = 1e-7;
// Each model carries this many simulated rounding errors through the last pass. The chance that
// both come out kErrorMargin times too small is at most one in a thousand.
inline constexpr Index kErrorProbes = 2;
inline constexpr double kErrorMargin = 30;
// The contract always allows the first error, relative to the largest output. Where it allows more
// than the second, a Gram matrix is still held to that.
inline constexpr double kContractFloor = 1e-5, kMostGramError = 1e-2;
// A neuron's square, which sets its penalty under dropout, keeps eight digits while it is this
// share of the square about the origin that was summed.
inline constexpr double kLeastSquareShare = 1e-7;
// Whether a square, and the sums and products made of it, are far from overflow and underflow.
inline bool is_safe_square(double square) { return square < 1e200 && square > 1e-200; }

// One ridge stands in for the cutoffs of all widths from its own down to this many times less.
inline constexpr double kCutoffSpan = 2;
// The filters that drop directions (filter.hpp) keep half of a direction at 1.5 times its ridge.
inline constexpr double kCutoffPerRidge = 1.5;
// Singular values crowd the cutoff once about this many lie near it.
inline constexpr double kCrowd = 4;

}  // namespace fastelm::solver::tolerance
