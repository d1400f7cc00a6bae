#include "fastelm/linalg/packed_triangle.hpp"

#include <stdexcept>

#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/simd/rotation_kernels.hpp"

namespace fastelm {
namespace {

using simd::rotation::kAlignment;

constexpr Index kRowsAtOnce = 16;  // new rows that stay in the cache while the triangle passes by
constexpr Index kRowsPerCheckpoint = 1024;

const simd::rotation::Kernels& kernels() {
  static const simd::rotation::Kernels& chosen = FASTELM_CHOSEN(simd::rotation);
  return chosen;
}

Index padded(Index length) { return ceil_div(length, kAlignment) * kAlignment; }

// The columns of row i that are not stored.
Index skipped(Index i) { return i - i % kAlignment; }

}  // namespace

PackedTriangle::PackedTriangle(Team& team, ConstView rz)
    : order_(rz.rows),
      n_outputs_(rz.cols - rz.rows),
      square_(padded(order_)),
      length_(square_ + padded(n_outputs_)),
      rows_(start(square_), 1) {
  team.for_blocks(order_, kAlignment, [&](Index first, Index count) {
    const Index length = length_ - first;
    const View rows{rows_.column(0) + start(first), length, count, length};
    std::fill_n(rows.data, length * kAlignment, 0.0);
    transpose(rz.block(first, first, count, order_ - first), rows.row_range(0, order_ - first));
    transpose(rz.block(first, order_, count, n_outputs_),
              rows.row_range(square_ - first, n_outputs_));
    for (Index i = 0; i < count; ++i) std::fill_n(rows.column(i), i, 0.0);
  });
}

Index PackedTriangle::start(Index i) const {
  const Index first = skipped(i);
  return i * length_ - first * (first - kAlignment) / 2 - (i - first) * first;
}

void PackedTriangle::add_rows(Team& team, ConstView columns) {
  if (columns.rows != order_ + n_outputs_) {
    throw std::invalid_argument("a triangle takes rows of its own length");
  }
  for (Index first = 0; first < columns.cols; first += kRowsAtOnce) {
    const Index count = std::min(kRowsAtOnce, columns.cols - first);
    Matrix others = Matrix::zeros(length_, count);
    copy(columns.block(0, first, order_, count), others.row_range(0, order_));
    copy(columns.block(order_, first, n_outputs_, count), others.row_range(square_, n_outputs_));
    for (Index i = 0; i < order_; ++i) {
      if (i % kRowsPerCheckpoint == 0) team.checkpoint();
      kernels().rotate({rows_.column(0) + start(i), others.column(0) + skipped(i),
                        length_ - skipped(i), i - skipped(i), count, length_});
    }
  }
}

Matrix PackedTriangle::solve() const {
  Matrix b(square_, n_outputs_);
  for (Index i = square_ - kAlignment; i >= 0; i -= kAlignment) {
    kernels().substitute({rows_.data + start(i), b.column(0) + i, length_ - i, square_ - i,
                          std::min(kAlignment, order_ - i), n_outputs_, square_});
  }
  return copy_of(b.row_range(0, order_));
}

}  // namespace fastelm
