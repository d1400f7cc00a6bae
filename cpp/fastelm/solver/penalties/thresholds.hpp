// The thresholds of ridge regression for a list of penalties (ridge.hpp). The one that decides
// whether a Gram matrix can afford a penalty is kResolved, which belongs to the summary.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::solver::threshold {

// ---- The automatic penalties

// They are powers of ten times the trace of Hc'Hc. The lowest, 1e-12, still resolves three digits
// of the weakest direction, which no output notices.
inline constexpr double kHighestExponent = 1, kExponentStep = 0.5;
// Centring leaves rounding errors of eps |H| even where it cancels nearly all of H. So the trace by
// which penalties are measured is at least this share of that of the uncentred H'H.
inline constexpr double kLeastCentredShare = 1e-8;
// Where H is zero the trace is taken as this, so that each penalty still has a finite inverse.
inline constexpr double kLeastTrace = 1e-250;
// Held-out errors that differ by this share are equal but for rounding.
inline constexpr double kTiedErrors = 1e-9;

// ---- Whether a Gram matrix resolves a penalty

// After q steps of power iteration, 16 probes are shorter than a tenth of the q-th power of the
// norm with a probability of about 1e-13. If the steps run out, the least eigenvalue is within a
// factor of about two of the floor, and will do.
inline constexpr Index kFloorProbes = 16;
inline constexpr double kShortProbes = 0.1;
inline constexpr int kFloorSteps = 16;
// Eigenvalues down to this share of the floor keep two digits. That is enough to see that a penalty
// loses to another, though not to solve with it.
inline constexpr double kRoughShare = 1e-4;

// ---- Rows of leverage 1

// Without a penalty a row can have leverage 1, and its held-out error is then a limit 0 / 0. A
// ridge of this share of the least eigenvalue approaches that limit to four digits.
inline constexpr double kLimitRidge = 1e-4;
// A held-out error is divided by one less the leverage. Below this, that difference is rounding.
inline constexpr double kLeastSlack = 16 * kEpsilon;

}  // namespace fastelm::solver::threshold
