#include "fastelm/models/guided/response.hpp"

#include <cmath>

namespace fastelm::guided {

double Response::operator()(double output) const {
  if (softness == 0) return std::clamp(output, floor, cap);
  // softplus(x) = max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
  const double bend = std::log1p(std::exp(-std::abs(output - floor) / softness));
  return std::min(std::max(output, floor) + softness * bend, cap);
}

double Response::slope(double output) const {
  if (softness == 0) return output >= floor && output <= cap;
  return (*this)(output) < cap ? 1 / (1 + std::exp((floor - output) / softness)) : 0;
}

double Response::inverse(double mean) const {
  return softness == 0 ? mean : mean + softness * std::log(-std::expm1((floor - mean) / softness));
}

void respond(std::span<const Response> responses, View outputs) {
  for (Index i = 0; i < outputs.cols; ++i) {
    for (Index k = 0; k < std::ssize(responses); ++k) outputs(k, i) = responses[k](outputs(k, i));
  }
}

}  // namespace fastelm::guided
