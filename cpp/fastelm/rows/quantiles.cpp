#include "fastelm/rows/quantiles.hpp"

namespace fastelm {
namespace {

double total_count(std::span<const Counted> values) {
  double total = 0;
  for (const Counted& each : values) total += each.count;
  return total;
}

}  // namespace

// In ascending order the observations have the places 0, 1, ..., total - 1. Each step splits the
// values at their middle one and keeps the half that holds the wanted place.
double quantile(std::span<Counted> values, double share) {
  double place = share * (total_count(values) - 1);
  const Counted* next = nullptr;  // the least value above those that are left
  while (values.size() > 1) {
    const std::size_t half = values.size() / 2;
    std::ranges::nth_element(values, values.begin() + half, {}, &Counted::value);
    if (const double below = total_count(values.first(half)); place < below) {
      next = &values[half];
      values = values.first(half);
    } else {
      place -= below;
      values = values.subspan(half);
    }
  }
  const auto [value, count] = values.front();
  const double beyond = place - (count - 1);
  return next && beyond > 0 ? value + beyond * (next->value - value) : value;
}

}  // namespace fastelm
