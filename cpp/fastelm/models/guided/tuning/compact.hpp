// What a finished model may give up to be smaller and quicker.
// common.hpp says how to read these settings.
#pragma once

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning::compacting {

// Dropping terms may raise the log loss or the RMSE by this share, over the effort.
inline constexpr double kMostLoss = 0.00015;
// Where nearly all is noise, that would allow a constant, which ranks no rows. So the change is
// also held to this share of the outputs' own variance.
inline constexpr double kMostVariance = 0.01;
// The terms are compared on this many outputs of rows, but on no fewer rows than kLeastRows.
inline constexpr Index kUsualCells = 2048, kLeastRows = 512;
// The share of a term's variance that is charged for changing its factor by 1. Terms that nearly
// agree then get no huge factors of opposite signs.
inline constexpr double kRidge = 1e-4;
// For the footprint: one term for each member, and for each round of hinges at the highest effort.
inline constexpr double kMostTermsOfSplit = 16;
// A neuron's function takes about as long as this many of its inputs.
inline constexpr double kInputsPerFunction = 30;

// The bits of mantissa that are kept. Sixteen change a number by under 1e-5 of itself, which is far
// below the steps in which the fit saw its inputs. What is summed with cancellation keeps
// float32's.
inline constexpr int kNeuronBits = 16, kSummedBits = 23;

}  // namespace fastelm::guided::tuning::compacting
