#include "fastelm/solver/penalties/choice.hpp"

#include "fastelm/solver/penalties/thresholds.hpp"

namespace fastelm::solver {

std::vector<Index> Choice::improved(std::span<const double> errors) const {
  std::vector<Index> places;
  for (Index m = 0; m < std::ssize(errors); ++m) {
    if (least_.empty() || errors[m] < least_[m] * (1 - threshold::kTiedErrors)) places.push_back(m);
  }
  return places;
}

bool Choice::offer(Solution solution) {
  const std::vector<double> errors = ridge_.errors(solution.held_out);
  const std::vector<Index> better = improved(errors);
  if (better.size() == errors.size()) {
    best = std::move(solution);
    best.penalties.resize(errors.size(), double(best.penalties.front()));
    least_ = errors;
    return true;
  }
  for (Index m : better) {
    best.take_output(m, solution);
    least_[m] = errors[m];
  }
  return !better.empty();
}

bool Choice::is_improved_by(ConstView held_out) const {
  return !improved(ridge_.errors(held_out)).empty();
}

}  // namespace fastelm::solver
