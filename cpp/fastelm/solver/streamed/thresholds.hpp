// The numbers that steer the streamed sweep.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::solver::streamed {

// ---- These guard the contract in docs/sweep.md.

// The rounding error of an element (i, j) of a summed and factored Gram matrix, relative to the
// lengths of columns i and j.
inline constexpr double kGramRounding = 2 * kEpsilon;
// Error estimates are of first order. They hold while rounding changes no eigenvalue of the Gram
// matrix by more than this share of itself.
inline constexpr double kMostEigenvalueChange = 1e-2;
// Each model carries this many simulated rounding errors through the second pass. The chance that
// both come out kErrorMargin times too small is at most one in a thousand.
inline constexpr Index kErrorProbes = 2;
inline constexpr double kErrorMargin = 30;
// The contract always allows the first error, relative to the largest output. Where it allows more
// than the second, a Gram matrix is still held to that.
inline constexpr double kContractFloor = 1e-5, kMostGramError = 1e-2;
// Sums of squares between this and its reciprocal have lost nothing to overflow or underflow.
inline constexpr double kMostSquares = 1e200;

// One ridge stands in for the cutoffs of all widths from its own down to this many times less.
inline constexpr double kCutoffSpan = 2;
// The sharpest filter (filter.hpp) keeps half of a direction at 1.5 times its ridge.
inline constexpr double kCutoffPerRidge = 1.5;
// Singular values crowd the cutoff once about this many lie near it.
inline constexpr double kCrowd = 4;

// ---- These only guess at speed.

// A plain Gram matrix is tried while |D R^-1|_F is expected to stay under this, where D holds the
// lengths of the columns.
inline constexpr double kPromisingCondition = 1e5;
// A sketch has this many rows per neuron, and each row of H is added to kSketchCopies of them. The
// whitened H then has a condition number of about 20.
inline constexpr double kSketchRowsPerNeuron = 1.25;
inline constexpr Index kSketchCopies = 4;
// Rows that BLAS gets at once, and the rows of a triangle that it gets at once.
inline constexpr Index kLoadedRows = 2048, kSlab = 384;

}  // namespace fastelm::solver::streamed
