#include "fastelm/sweep/condensed.hpp"

#include "fastelm/linalg/qr.hpp"

namespace fastelm::sweep {
namespace {

// Some neurons stay as they are, so that the narrowest H of a run is still clearly wide.
Index most_condensed(Index start, Index n_rows) { return start - n_rows / 50 - 1; }

}  // namespace

Condenser::Condenser(Team& team, ConstView h, std::vector<Index> starts) : team_(team), h_(h) {
  std::ranges::sort(starts);
  Index done = 0;
  for (Index start : starts) {
    // The spacing keeps all the triangles together smaller than H.
    const Index end = most_condensed(start, h.rows);
    if (end < (done > 0 ? done + h.rows : h.rows + h.rows / 2)) continue;
    if (done == 0) distinct_ = merge_repeated_rows(team, h, end);
    Matrix r = done > 0 ? copy_of(team, triangles_[done]) : Matrix();
    while (done < end) {
      const Index count = std::min(end - done, h.rows);
      Matrix rows = transposed(team, gather_rows(team, h.columns(done, count), distinct_.rows));
      if (done == 0) {
        r = Qr(team, std::move(rows)).r;
      } else {
        absorb_rows(team, r, rows);
      }
      done += count;
    }
    triangles_[end] = std::move(r);
  }
}

Matrix Condenser::condense(Widths& widths) const {
  const auto after = triangles_.upper_bound(most_condensed(widths.front().size, h_.rows));
  if (after == triangles_.begin()) return {};
  const Index replaced = std::prev(after)->first, kept = widths.back().size - replaced;
  const ConstView r = std::prev(after)->second;
  Matrix shorter(h_.rows, r.rows + kept);
  team_.for_blocks(r.rows, 64, [&](Index first, Index count) {
    for (Index i = 0; i < h_.rows; ++i) {
      const Index g = distinct_.group[i];
      for (Index j = first; j < first + count; ++j) shorter(i, j) = g < 0 ? 0 : r(j, g);
    }
  });
  copy(h_.columns(replaced, kept), shorter.columns(r.rows, kept));
  for (Width& width : widths) width.size -= replaced - r.rows;
  return shorter;
}

}  // namespace fastelm::sweep
