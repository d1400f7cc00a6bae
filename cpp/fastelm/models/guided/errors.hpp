// How far a prediction of one numeric target may be off.
#pragma once

#include "fastelm/models/guided/trial.hpp"

namespace fastelm::guided {

struct ErrorModel {
  std::vector<double> residuals, weights;  // of the held-out rows
};

ErrorModel fit_errors(const Data& data, std::span<const Trial> trials, Random random);
Footprint errors_footprint(const Shape& shape);

}  // namespace fastelm::guided
