#include "fastelm/solver/penalties/held_out.hpp"

#include <cmath>
#include <map>

#include "fastelm/linalg/dense.hpp"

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

Matrix HeldOutGroups::averaged(Matrix columns) const {
  for (const std::vector<Index>& group : groups_) {
    Matrix mean = Matrix::zeros(columns.rows, 1);
    for (Index i : group) add_scaled(own_[i] / totals_[i], columns.columns(i, 1), mean);
    for (Index i : group) copy(mean, columns.columns(i, 1));
  }
  return columns;
}

Matrix HeldOutGroups::unit_vectors(Team& team) const {
  Matrix vectors = zeros(team, std::ssize(own_), std::ssize(own_));
  add_to_diagonal(vectors, 1);
  for (const std::vector<Index>& group : groups_) {
    for (Index j : group) {
      for (Index i : group) vectors(i, j) = std::sqrt(own_[i] / totals_[i]);
    }
  }
  return vectors;
}

}  // namespace fastelm::solver
