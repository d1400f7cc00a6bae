#include "fastelm/sweep/fading.hpp"

#include "fastelm/linalg/qr.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

double crowding(Team& team, ConstView x) {
  const Matrix once = product(team, x, Op::N, probes(x.cols));
  return (sum_squares(once) - sum_squares(product(team, x, Op::T, once))) / kProbes;
}

}  // namespace

std::vector<Fade> fade(Team& team, const Basis& basis, std::span<const Width> widths,
                       double ridge) {
  const Index rank = basis.rank_at(widths.back().size);
  Matrix factor = zeros(team, rank, 2 * rank);
  const View x = factor.columns(rank, rank);
  add_to_diagonal(factor, ridge);
  add_to_diagonal(x, 1);
  std::vector<Fade> fades(widths.size());
  Index done = 0;
  for (std::size_t s = 0; s < widths.size(); ++s) {
    const Index end = basis.step_at(widths[s].size) + 1, reached = basis.rank_at(widths[s].size);
    Matrix rows = basis.neurons_as_rows(done, end, rank + reached);
    absorb_rows(team, factor.block(0, 0, reached, rows.cols), rows);
    if (s > 0) fades[s - 1].directions = transposed(team, rows.columns(rank, reached));
    fades[s].crowding = crowding(team, x.leading(reached));
    done = end;
  }
  fades.back().directions = transposed(team, x);
  return fades;
}

}  // namespace fastelm::sweep
