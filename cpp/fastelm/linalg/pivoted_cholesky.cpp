#include "fastelm/linalg/pivoted_cholesky.hpp"

#include <cmath>
#include <numeric>

namespace fastelm {
namespace {

constexpr Index kPanel = 64;

// Exchanges rows and columns j < p of a symmetric matrix.
void swap_symmetric(View a, Index j, Index p) {
  std::swap_ranges(a.column(j), a.column(j) + j, a.column(p));
  std::swap(a(j, j), a(p, p));
  for (Index i = j + 1; i < p; ++i) std::swap(a(j, i), a(i, p));
  for (Index i = p + 1; i < a.cols; ++i) std::swap(a(j, i), a(p, i));
}

}  // namespace

Index pivoted_cholesky(Team& team, View a, double least, std::vector<Index>& order) {
  const Index n = a.rows;
  order.resize(n);
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> diagonal(n);  // of what is left to factor
  Matrix panel(n, kPanel);          // its columns are the rows of R that A has yet to feel
  for (Index first = 0; first < n; first += kPanel) {
    const Index end = std::min(first + kPanel, n);
    for (Index i = first; i < n; ++i) diagonal[i] = a(i, i);
    Index j = first;
    for (; j < end; ++j) {
      const Index p = std::max_element(diagonal.begin() + j, diagonal.end()) - diagonal.begin();
      if (!(diagonal[p] > least * least)) break;
      const Index done = j - first, rest = n - j - 1;
      if (p != j) {
        swap_symmetric(a, j, p);
        std::swap(diagonal[j], diagonal[p]);
        std::swap(order[j], order[p]);
        for (Index k = 0; k < done; ++k) std::swap(panel(j, k), panel(p, k));
      }
      double* row = panel.column(done);
      row[j] = std::sqrt(diagonal[j]);
      for (Index i = j + 1; i < n; ++i) row[i] = a(j, i);
      blas::gemm(-1, panel.block(j + 1, 0, rest, done), Op::N, panel.block(j, 0, 1, done), Op::T, 1,
                 panel.block(j + 1, done, rest, 1));
      for (Index i = j + 1; i < n; ++i) {
        row[i] /= row[j];
        diagonal[i] -= row[i] * row[i];
      }
    }
    for (Index i = first; i < n; ++i) {
      for (Index k = first; k < std::min(j, i + 1); ++k) a(k, i) = panel(i, k - first);
    }
    if (j < end) return j;
    rank_update(team, -1, panel.row_range(end, n - end), Op::N, 1,
                a.block(end, end, n - end, n - end));
  }
  return n;
}

}  // namespace fastelm
