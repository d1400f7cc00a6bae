// The members of a sample that are held out together. Most often each is alone.
#pragma once

#include "fastelm/evidence/evidence.hpp"

namespace fastelm::solver {

class HeldOutGroups {
 public:
  explicit HeldOutGroups(const Evidence& evidence);

  // The total weight of a member's group.
  double weight(Index member) const { return totals_[member]; }
  // The share of that weight which is held out.
  double held_share(Index member) const {
    return held_.empty() ? 1 : std::min(held_[member] / totals_[member], 1.0);
  }

  // Replaces each member's column by the weighted mean of its group's.
  Matrix averaged(Matrix columns) const;
  // Multiplies the columns by each member's unit vector, which is proportional to sqrt(w) on its
  // group and zero elsewhere.
  Matrix times_unit_vectors(Matrix columns) const;

 private:
  Matrix combined(Matrix columns, double (*factor)(double share)) const;

  std::span<const double> own_, held_;
  std::vector<double> totals_;
  std::vector<std::vector<Index>> groups_;  // those of several members
};

}  // namespace fastelm::solver
