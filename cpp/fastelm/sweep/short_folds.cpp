#include "fastelm/sweep/short_folds.hpp"

#include <optional>

#include "fastelm/linalg/qr.hpp"

namespace fastelm::sweep {

bool folds_are_tall(const Folds& folds, Index cols) {
  for (Index k = 0; k < folds.count(); ++k) {
    if (2 * folds.size(k) > 3 * cols + 64) return true;
  }
  return false;
}

void solve_on_short_folds(Team& team, ConstView a, ConstView t, const Folds& folds,
                          const Widths& widths, const ShortSolver& solve) {
  std::vector<Index> lengths;
  for (Index k = 0; k <= folds.count(); ++k) lengths.push_back(std::min(folds.size(k), a.cols));
  const Folds short_folds = Folds::consecutive(lengths);
  const Index rows = std::ssize(short_folds.rows);
  Matrix short_a(rows, a.cols), short_t(rows, t.cols);
  std::vector<std::optional<Qr>> rotations(lengths.size());
  team.parallel_for(std::ssize(lengths), [&](Index k) {
    Qr& qr = rotations[k].emplace(team, gather_rows(team, a, folds.of(k)));
    Matrix targets = take_rows(t, folds.of(k));
    qr.apply(team, Op::T, targets);
    copy(std::exchange(qr.r, {}), short_a.row_range(short_folds.starts[k], lengths[k]));
    copy(targets.row_range(0, lengths[k]), short_t.row_range(short_folds.starts[k], lengths[k]));
  });

  const ScratchWidths scratch(widths, rows);
  solve(short_a, short_t, short_folds, scratch.widths);

  team.parallel_for(folds.count(), [&](Index k) {
    Matrix outputs = Matrix::zeros(folds.size(k), scratch.storage.cols);
    copy(scratch.storage.row_range(short_folds.starts[k], lengths[k]),
         outputs.row_range(0, lengths[k]));
    rotations[k]->apply(team, Op::N, outputs);
    for (Index s = 0; s < std::ssize(widths); ++s) {
      scatter_rows(outputs.columns(s * t.cols, t.cols), folds.of(k), widths[s].out);
    }
  });
}

}  // namespace fastelm::sweep
