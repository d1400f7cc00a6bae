#include "fastelm/solver/streamed/prefixes.hpp"

#include <cmath>

#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {

Matrix for_each_width(ConstView columns, Indices widths) {
  Matrix b = Matrix::zeros(widths.back(), columns.cols * std::ssize(widths));
  for (Index s = 0; s < std::ssize(widths); ++s) {
    copy(columns.row_range(0, widths[s]), b.block(0, s * columns.cols, widths[s], columns.cols));
  }
  return b;
}

// R is taken in slabs of columns, each of which concerns only the widths that reach into it. That
// takes a third of the flops of solving with all of R, on an even grid of widths.
void solve_prefixes(Team& team, ConstView r, Op op, Indices widths, View b) {
  if (widths.empty()) return;
  const Index widest = widths.back(), run = b.cols / std::ssize(widths);
  const Index slab_width = std::clamp(widest / 4, tuning::kLeastSlab, tuning::kSlab);
  std::vector<std::pair<Index, Index>> slabs;  // none straddles the last row of R
  for (Index first = 0, end; first < widest; first = end) {
    end = std::min({first + slab_width, widest, first < r.rows ? r.rows : widest});
    slabs.emplace_back(first, end - first);
  }
  if (op == Op::N) std::ranges::reverse(slabs);
  for (const auto& [first, count] : slabs) {
    const Index narrower = std::ranges::upper_bound(widths, first) - widths.begin();
    const View active = b.columns(narrower * run, b.cols - narrower * run);
    const View before = active.row_range(0, std::min(first, r.rows));
    const View slab = active.row_range(first, count);
    const ConstView above = r.block(0, first, before.rows, count);
    if (op == Op::T && first > 0) multiply(team, -1, above, Op::T, before, Op::N, 1, slab);
    if (first < r.rows) {
      solve_triangular(team, Side::Left, r.block(first, first, count, count), op, slab);
    }
    if (op == Op::N) {
      multiply(team, -1, above, Op::N, slab, Op::N, 1, before);
      continue;
    }
    for (Index s = narrower; s < std::ssize(widths) && widths[s] < first + count; ++s) {
      fill(b.block(widths[s], s * run, first + count - widths[s], run), 0);
    }
  }
}

std::vector<double> prefix_norms(Index width, const std::function<Matrix(ConstView)>& apply_gram) {
  Matrix v = apply_gram(probes(width, 4));
  scale(v, unit_scale(max_abs(v)));
  Matrix image = apply_gram(v);
  const double unit = unit_scale(max_abs(image));
  scale(image, unit);
  // With u = H v / |H v|, H'u is H'H v / sqrt(v'H'H v).
  std::vector<double> norms(width + 1);
  for (Index k = 0; k < v.cols; ++k) {
    double form = 0, squares = 0;
    for (Index j = 0; j < width; ++j) form += v(j, k) * image(j, k);
    for (Index j = 0; j < width && form > 0; ++j) {
      squares += image(j, k) * image(j, k);
      norms[j + 1] = std::max(norms[j + 1], std::sqrt(squares / form / unit));
    }
  }
  return norms;
}

}  // namespace fastelm::solver
