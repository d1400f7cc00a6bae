// The choice among solutions by their held-out errors, as `Ridge::errors` describes it.
#pragma once

#include "fastelm/solver/penalties/ridge.hpp"

namespace fastelm::solver {

class Choice {
 public:
  explicit Choice(const Ridge& ridge) : ridge_(ridge) {}

  // Keeps those outputs of a solution whose errors are the least so far. Returns whether any are.
  bool offer(Solution solution);
  // Whether it would keep any of a solution with these held-out outputs.
  bool is_improved_by(ConstView held_out) const;

  Solution best;

 private:
  std::vector<Index> improved(std::span<const double> errors) const;

  const Ridge& ridge_;
  std::vector<double> least_;
};

}  // namespace fastelm::solver
