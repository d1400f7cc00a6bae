#include "fastelm/models/elm/penalty.hpp"

#include <cmath>
#include <functional>
#include <stdexcept>

namespace fastelm::elm {

// Neuron j is penalised by alpha + odds(rate) * squares[j]. Without dropout that is the same for
// every neuron, so all such penalties form the first group. With alpha = 0 it becomes the same once
// the columns of H are scaled to unit length, and these form the second. Any other is on its own.
std::vector<PenaltyGroup> group_penalties(std::span<const Penalty> penalties,
                                          std::span<const double> squares) {
  const auto inverse_roots = [&](double alpha, double factor) {
    std::vector<double> roots;
    for (double square : squares) {
      const double penalty = alpha + factor * square;
      roots.push_back(penalty > 0 ? 1 / std::sqrt(penalty) : 0);
    }
    return roots;
  };
  std::vector<PenaltyGroup> groups(2);
  groups[1].column_scale = inverse_roots(0, 1);
  for (Index k = 0; k < std::ssize(penalties); ++k) {
    const auto& [alpha, rate, by_target, choices] = penalties[k];
    const bool shares = alpha && (rate == 0 || *alpha == 0);
    PenaltyGroup& group = shares ? groups[rate > 0] : groups.emplace_back();
    group.members.push_back(k);
    if (shares) {
      group.alphas.push_back(rate > 0 ? odds(rate) : *alpha);
    } else if (alpha) {
      group.column_scale = inverse_roots(*alpha, odds(rate));
      group.alphas = {1};
    } else if (!choices.empty()) {
      if (rate > 0) throw std::invalid_argument("expected dropout takes no list of penalties");
      group.alphas = choices;
      std::ranges::sort(group.alphas, std::greater());
    } else if (rate > 0) {
      for (double square : squares) group.base.push_back(odds(rate) * square);
    }
  }
  std::erase_if(groups, [](const PenaltyGroup& group) { return group.members.empty(); });
  return groups;
}

}  // namespace fastelm::elm
