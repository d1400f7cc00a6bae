// A small incremental ELM for the logarithm of a quantile of some sizes, such as those of errors.
//
// Each input has a row of ramps, end to end, so the output is a sum of one broken line for each
// input. With u = log(size) - output and a sharpness s, a row's loss is a smoothed pinball:
//
//   log(1 + exp(s u)) / s - tail u
//
// A round takes a Newton step in the readout of one input's ramps, under a ridge penalty. An input
// joins only if its Bayesian evidence outweighs the number of inputs that might have.
#pragma once

#include "fastelm/linalg/blas.hpp"
#include "fastelm/models/guided/tuning/errors.hpp"

namespace fastelm::guided {

// Where the rows lie along each input's ramps. Ramp k rises from 0 to 1 between k and k + 1.
struct Places {
  FloatMatrix at;              // rows x inputs
  std::vector<Index> n_ramps;  // of each input; one without any is left out
};

// Levels are (kMostRamps + 1) x inputs: each broken line's values at the ends of its ramps. The
// first input's line carries the constant, and that input is not doubted as the others are.
double output_of(const Places& places, ConstView levels, Index row);
// Of one input's line.
double level_at(const double* line, float place);

// The levels that add to `start` to give the quantile, with `start` added. A size may be zero, and
// then has a logarithm of minus infinity. Rows of weight zero have no part in it. Any `tails` are
// the rows' own, in place of the quantile's.
Matrix fit_quantile(const Places& places, std::span<const double> log_sizes,
                    std::span<const double> weights, tuning::reaches::Quantile quantile,
                    ConstView start, std::span<const double> tails = {});

}  // namespace fastelm::guided
