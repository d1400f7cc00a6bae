// From an output of the readout to the mean of its target.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::guided {

// The default leaves an output as it is.
struct Response {
  double floor = -std::numeric_limits<double>::infinity();

  double operator()(double output) const { return std::max(output, floor); }
};

// In place, with a row of `outputs` for each of the `responses`, if there are any.
inline void respond(std::span<const Response> responses, View outputs) {
  for (Index i = 0; i < outputs.cols; ++i) {
    for (Index k = 0; k < std::ssize(responses); ++k) outputs(k, i) = responses[k](outputs(k, i));
  }
}

}  // namespace fastelm::guided
