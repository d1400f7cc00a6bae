// An ELM's penalty, and which of several penalties can share a decomposition.
#pragma once

#include <optional>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::elm {

// Expected dropout is a penalty for each neuron (solver/dropout.hpp). Sampled dropout is not a
// penalty: `Examples` applies its masks to the rows.
struct Penalty {
  // If missing, the one of least leave-one-out error. Each numeric target then has its own, so that
  // a noisy one does not blunt the others.
  std::optional<double> alpha;
  double expected_dropout = 0;
  std::vector<double> by_target = {};  // if given, an alpha for each; `alpha` is then their least
  std::vector<double> choices = {};    // if given, a missing alpha is one of these, in any order
};

inline bool is_automatic(const Penalty& penalty) { return !penalty.alpha; }

// The least alpha that may be used. Nothing if the solver chooses among its own.
inline std::optional<double> least_alpha(const Penalty& penalty) {
  return penalty.choices.empty() ? penalty.alpha : std::ranges::min(penalty.choices);
}

// Penalties that differ only by a multiple of the identity, once the neurons are scaled. The first
// three fields are as in solver::Ridge.
struct PenaltyGroup {
  std::vector<double> alphas = {};  // or the choices of an automatic penalty, which is alone
  std::vector<double> column_scale = {}, base = {};
  std::vector<Index> members = {};  // their places in the caller's list
};

// `squares` holds sum_i w_i h_ij^2 for each neuron j.
std::vector<PenaltyGroup> group_penalties(std::span<const Penalty> penalties,
                                          std::span<const double> squares);

}  // namespace fastelm::elm
