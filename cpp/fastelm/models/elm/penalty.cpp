#include "fastelm/models/elm/penalty.hpp"

#include <functional>
#include <stdexcept>

#include "fastelm/solver/dropout.hpp"

namespace fastelm::elm {

// Neuron j is penalised by alpha + odds(rate) * squares[j]. Without dropout that is the same for
// every neuron, so all such penalties form the first group. With alpha = 0 it becomes the same once
// the columns of H are scaled to unit length, and these form the second. Any other is on its own.
std::vector<PenaltyGroup> group_penalties(std::span<const Penalty> penalties,
                                          std::span<const double> squares) {
  std::vector<PenaltyGroup> groups(2);
  for (Index k = 0; k < std::ssize(penalties); ++k) {
    const auto& [alpha, rate, by_target, choices] = penalties[k];
    const bool shares = alpha && (rate == 0 || *alpha == 0);
    PenaltyGroup& group = shares ? groups[rate > 0] : groups.emplace_back();
    group.members.push_back(k);
    if (alpha && rate > 0) {
      const solver::Dropout dropout(*alpha, rate);
      group.column_scale = dropout.scales(squares);
      group.alphas.push_back(dropout.ridge);
    } else if (alpha) {
      group.alphas.push_back(*alpha);
    } else if (!choices.empty()) {
      if (rate > 0) throw std::invalid_argument("expected dropout takes no list of penalties");
      group.alphas = choices;
      std::ranges::sort(group.alphas, std::greater());
    } else if (rate > 0) {
      for (double square : squares) group.base.push_back(solver::odds(rate) * square);
    }
  }
  std::erase_if(groups, [](const PenaltyGroup& group) { return group.members.empty(); });
  return groups;
}

}  // namespace fastelm::elm
