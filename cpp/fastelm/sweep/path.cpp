#include "fastelm/sweep/path.hpp"

#include "fastelm/solve.hpp"

namespace fastelm {

void cv_path(Team& team, ConstView h, ConstView t, Indices sizes, Indices fold_ids, double alpha,
             View out) {
  fill(out, std::numeric_limits<double>::quiet_NaN());
  team.parallel_for(std::ranges::max(fold_ids) + 1, [&](Index fold) {
    std::vector<Index> train, test;
    for (Index i = 0; i < h.rows; ++i) (fold_ids[i] == fold ? test : train).push_back(i);
    const Matrix h_train = take_rows(h, train), h_test = take_rows(h, test);
    for (Index s = 0; s < std::ssize(sizes); ++s) {
      const Matrix beta = solve(team, h_train.columns(0, sizes[s]), take_rows(t, train), alpha,
                                double(std::max(h_train.rows, sizes[s])) * kEpsilon);
      const Matrix outputs = product(team, h_test.columns(0, sizes[s]), Op::N, beta);
      for (Index i = 0; i < outputs.rows; ++i) {
        transpose(outputs.row_range(i, 1), out.columns(s * h.rows + test[i], 1));
      }
    }
  });
}

}  // namespace fastelm
