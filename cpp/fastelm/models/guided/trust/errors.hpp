// How far a prediction p of one numeric target may be off, row by row.
//
// A row has a reach below p and one above it. Its interval is p less and plus q times those, and a
// target's score is the least q that covers it. Conformal prediction takes q from the scores of the
// held-out rows, each under reaches that were fitted without it.
//
// Where the lower reach passes the response's floor, the interval starts there whatever q.
// Otherwise a q that is a little too small would miss every zero of an amount that is often zero.
#pragma once

#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

// The logarithms of the two reaches are a broken line in p plus the outputs of `by_columns`.
struct ErrorModel {
  std::vector<double> scores, weights;  // of the held-out rows, in shares that sum to 1
  double n_rows = 1;                    // as many of equal weight would tell as much
  std::vector<double> knots = {0, 1};
  Matrix levels = Matrix::zeros(2, 2);  // knots x sides
  Model by_columns = {};  // which reads the finished model's lookups, or has no groups
};

ErrorModel fit_errors(const Data& data, std::span<const Trial> trials, Random random);
Footprint errors_footprint(const Shape& shape);

}  // namespace fastelm::guided
