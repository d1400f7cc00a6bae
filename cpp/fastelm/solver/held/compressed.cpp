#include "fastelm/solver/held/compressed.hpp"

#include "fastelm/linalg/qr.hpp"

namespace fastelm::solver {
namespace {

// How many neurons may be compressed for a batch whose narrowest width is `start`.
Index most_compressed(Index start, Index rows) {
  return start - Index(tuning::kUncompressedWidth * rows) - 1;
}

}  // namespace

Compressor::Compressor(Team& team, ConstView h, const std::vector<Batch>& batches)
    : team_(team), h_(h) {
  std::set<Index> starts;
  for (const Batch& batch : batches) {
    // R is taken from H as it is, whose squares must therefore be finite.
    if (std::max(-batch.log_length, batch.log_test_length) > tolerance::kMostScaleBits) return;
    if (batches.size() > 1) starts.insert(batch.widths.front().size);
  }
  for (Index done = 0; Index start : starts) {
    // This spacing keeps all the triangles together smaller than H.
    const Index end = most_compressed(start, h.rows);
    if (end < (done > 0 ? done + h.rows : Index(tuning::kCompressibleWidth * h.rows))) continue;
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

Matrix Compressor::compress(Widths& widths) const {
  const auto after = triangles_.upper_bound(most_compressed(widths.front().size, h_.rows));
  if (after == triangles_.begin()) return {};
  const Index replaced = std::prev(after)->first, kept = widths.back().size - replaced;
  const ConstView r = std::prev(after)->second;
  Matrix narrower(h_.rows, r.rows + kept);
  team_.for_blocks(r.rows, tuning::kCopyColumns, [&](Index first, Index count) {
    for (Index i = 0; i < h_.rows; ++i) {
      const Index g = distinct_.group[i];
      for (Index j = first; j < first + count; ++j) narrower(i, j) = g < 0 ? 0 : r(j, g);
    }
  });
  copy(h_.columns(replaced, kept), narrower.columns(r.rows, kept));
  for (Width& width : widths) width.size -= replaced - r.rows;
  return narrower;
}

}  // namespace fastelm::solver
