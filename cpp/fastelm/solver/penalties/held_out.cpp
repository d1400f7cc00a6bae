#include "fastelm/solver/penalties/held_out.hpp"

#include <cmath>
#include <map>

namespace fastelm::solver {

HeldOutGroups::HeldOutGroups(const Evidence& evidence)
    : own_(evidence.sample.weights),
      held_(evidence.held_weights),
      totals_(evidence.sample.weights) {
  std::map<Index, std::vector<Index>> members;
  for (Index i = 0; i < std::ssize(evidence.groups); ++i) members[evidence.groups[i]].push_back(i);
  for (auto& [label, group] : members) {
    if (group.size() < 2) continue;
    double total = 0;
    for (Index i : group) total += own_[i];
    for (Index i : group) totals_[i] = total;
    groups_.push_back(std::move(group));
  }
}

Matrix HeldOutGroups::combined(Matrix columns, double (*factor)(double share)) const {
  for (const std::vector<Index>& group : groups_) {
    Matrix sum = Matrix::zeros(columns.rows, 1);
    for (Index i : group) add_scaled(factor(own_[i] / totals_[i]), columns.columns(i, 1), sum);
    for (Index i : group) copy(sum, columns.columns(i, 1));
  }
  return columns;
}

Matrix HeldOutGroups::averaged(Matrix columns) const {
  return combined(std::move(columns), [](double share) { return share; });
}

Matrix HeldOutGroups::times_unit_vectors(Matrix columns) const {
  return combined(std::move(columns), [](double share) { return std::sqrt(share); });
}

}  // namespace fastelm::solver
