#include "fastelm/solver/held/short_folds.hpp"

namespace fastelm::solver {

ShortFolds::ShortFolds(Team& team, ConstView tall_a, ConstView tall_t, const Folds& tall_folds)
    : tall_folds_(tall_folds), rotations_(tall_folds.count() + 1) {
  std::vector<Index> lengths;
  for (Index k = 0; k <= tall_folds.count(); ++k) {
    lengths.push_back(std::min(tall_folds.size(k), tall_a.cols));
  }
  folds = Folds::consecutive(lengths);
  a = Matrix(std::ssize(folds.rows), tall_a.cols);
  t = Matrix(a.rows, tall_t.cols);
  team.parallel_for(std::ssize(lengths), [&](Index k) {
    Qr& qr = rotations_[k].emplace(team, gather_rows(team, tall_a, tall_folds.of(k)));
    Matrix targets = take_rows(tall_t, tall_folds.of(k));
    qr.apply(team, Op::T, targets);
    copy(std::exchange(qr.r, {}), a.row_range(folds.starts[k], lengths[k]));
    copy(targets.row_range(0, lengths[k]), t.row_range(folds.starts[k], lengths[k]));
  });
}

void ShortFolds::expand(Team& team, const Outputs& outputs, WidthSpan widths) const {
  team.parallel_for(folds.count(), [&](Index k) {
    Matrix tall = Matrix::zeros(tall_folds_.size(k), outputs.storage.cols);
    copy(outputs.storage.row_range(folds.starts[k], folds.size(k)),
         tall.row_range(0, folds.size(k)));
    rotations_[k]->apply(team, Op::N, tall);
    for (Index s = 0; s < std::ssize(widths); ++s) {
      scatter_rows(tall.columns(s * t.cols, t.cols), tall_folds_.of(k), widths[s].out);
    }
  });
}

}  // namespace fastelm::solver
