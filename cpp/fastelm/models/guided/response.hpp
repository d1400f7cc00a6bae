// From an output o of the readout to the mean of its target: o, held between two bounds.
//
//   mean = min(floor + s softplus((o - floor) / s), cap)
//
// With a softness s of zero that is a plain clip. Otherwise the mean is exponential in o while it
// is within about s of the floor, as under a log link, and linear further up.
#pragma once

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::guided {

// The default leaves an output as it is.
struct Response {
  double floor = -std::numeric_limits<double>::infinity();
  double cap = std::numeric_limits<double>::infinity();
  double softness = 0;

  double operator()(double output) const;
  double slope(double output) const;
  // The output that gives this mean. A soft response needs one strictly between the bounds.
  double inverse(double mean) const;

  bool operator==(const Response&) const = default;
};

// In place, with a row of `outputs` for each of the `responses`, if there are any.
void respond(std::span<const Response> responses, View outputs);

}  // namespace fastelm::guided
