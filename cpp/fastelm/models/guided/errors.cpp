#include "fastelm/models/guided/errors.hpp"

namespace fastelm::guided {

ErrorModel fit_errors(const Data&, std::span<const Trial> trials, Random) {
  ErrorModel errors;
  for (const Trial& trial : trials) {
    for (Index i = 0; i < trial.outputs.cols; ++i) {
      errors.residuals.push_back(trial.targets(0, i) - trial.outputs(0, i));
      errors.weights.push_back(trial.held_out()[i].weight);
    }
  }
  return errors;
}

Footprint errors_footprint(const Shape&) { return {}; }

}  // namespace fastelm::guided
