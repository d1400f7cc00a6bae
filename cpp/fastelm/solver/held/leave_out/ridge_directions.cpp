#include "fastelm/solver/held/leave_out/ridge_directions.hpp"

#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

double crowding(Team& team, ConstView x) {
  const Matrix once = product(team, x, Op::N, probes(x.cols));
  return (sum_squares(once) - sum_squares(product(team, x, Op::T, once))) / tolerance::kProbes;
}

}  // namespace

std::vector<RidgeDirections> ridge_directions(Team& team, const Basis& basis, WidthSpan widths,
                                              double ridge) {
  const Index rank = basis.rank_at(widths.back().size);
  Matrix factor = zeros(team, rank, 2 * rank);
  const View x = factor.columns(rank, rank);
  add_to_diagonal(factor, ridge);
  add_to_diagonal(x, 1);
  std::vector<RidgeDirections> result(widths.size());
  Index done = 0;
  for (std::size_t s = 0; s < widths.size(); ++s) {
    const Index end = basis.block_at(widths[s].size) + 1, reached = basis.rank_at(widths[s].size);
    Matrix rows = basis.neurons_as_rows(done, end, rank + reached);
    absorb_rows(team, factor.block(0, 0, reached, rows.cols), rows);
    if (s > 0) result[s - 1].unfitted = transposed(team, rows.columns(rank, reached));
    result[s].crowding = crowding(team, x.leading(reached));
    done = end;
  }
  result.back().unfitted = transposed(team, x);
  return result;
}

}  // namespace fastelm::solver
