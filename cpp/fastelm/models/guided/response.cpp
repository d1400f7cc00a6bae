#include "fastelm/models/guided/response.hpp"

#include <cmath>

namespace fastelm::guided {

double Response::operator()(double output) const {
  const double clipped = std::clamp(output, floor, cap);
  if (softness == 0) return clipped;
  // softplus(x) = max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
  const auto bend = [&](double bound) {
    return std::isinf(bound) ? 0 : std::log1p(std::exp(-std::abs(output - bound) / softness));
  };
  return std::clamp(clipped + softness * (bend(floor) - bend(cap)), floor, cap);
}

double Response::slope(double output) const {
  if (softness == 0) return output >= floor && output <= cap;
  const auto rise = [&](double bound) { return 1 / (1 + std::exp((bound - output) / softness)); };
  return rise(floor) - rise(cap);
}

double Response::inverse(double mean) const {
  if (softness == 0) return mean;
  const auto bend = [&](double room) { return std::log(-std::expm1(-room / softness)); };
  return mean + softness * (bend(mean - floor) - bend(cap - mean));
}

void respond(std::span<const Response> responses, View outputs) {
  for (Index i = 0; i < outputs.cols; ++i) {
    for (Index k = 0; k < std::ssize(responses); ++k) outputs(k, i) = responses[k](outputs(k, i));
  }
}

}  // namespace fastelm::guided
