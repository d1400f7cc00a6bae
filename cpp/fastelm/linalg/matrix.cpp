#include "fastelm/linalg/matrix.hpp"

#include <bit>
#include <new>
#include <numeric>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace fastelm {

std::shared_ptr<void> allocate(Index rows, Index cols, std::size_t element_size,
                               [[maybe_unused]] Pages pages) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const double wanted = double(rows) * double(cols) * double(element_size);
  if (rows < 0 || cols < 0 || wanted > 0x1p62) throw std::bad_alloc();
  const std::size_t bytes = std::size_t(rows * cols) * element_size;
  const bool large = bytes >= 2 * kHugePage;
  const std::align_val_t alignment{large ? kHugePage : 64};
  void* memory = ::operator new(bytes, alignment);
#ifdef MADV_HUGEPAGE
  // Faulting in 4 kB pages costs as much as a hundred flops per element.
  if (large) madvise(memory, bytes, pages == Pages::kSmall ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
#endif
  return {memory, [alignment](void* p) { ::operator delete(p, alignment); }};
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::vector<Index> first_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

void fill(View a, double value) {
  for (Index j = 0; j < a.cols && a.rows > 0; ++j) std::fill_n(a.column(j), a.rows, value);
}

void copy(ConstView from, View to) {
  for (Index j = 0; j < from.cols && from.rows > 0; ++j) {
    std::copy_n(from.column(j), from.rows, to.column(j));
  }
}

void transpose(ConstView from, View to) {
  constexpr Index kTile = 32;  // both tiles stay in the first-level cache
  for (Index j0 = 0; j0 < from.cols; j0 += kTile) {
    for (Index i0 = 0; i0 < from.rows; i0 += kTile) {
      for (Index i = i0; i < std::min(i0 + kTile, from.rows); ++i) {
        for (Index j = j0; j < std::min(j0 + kTile, from.cols); ++j) to(j, i) = from(i, j);
      }
    }
  }
}

void scale(View a, double factor) {
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) a(i, j) *= factor;
  }
}

void add_scaled(double factor, ConstView from, View to) {
  for (Index j = 0; j < from.cols; ++j) {
    for (Index i = 0; i < from.rows; ++i) to(i, j) += factor * from(i, j);
  }
}

void add_to_diagonal(View a, double value) {
  for (Index i = 0; i < std::min(a.rows, a.cols); ++i) a(i, i) += value;
}

void clear_lower(View a) {
  for (Index j = 0; j < std::min(a.rows, a.cols); ++j)
    fill(a.block(j + 1, j, a.rows - j - 1, 1), 0);
}

void mirror_upper(View a) {
  constexpr Index kPanel = 32;
  for (Index first = 0; first < a.cols; first += kPanel) {
    const Index width = std::min(kPanel, a.cols - first);
    transpose(a.block(0, first, first, width), a.block(first, 0, width, first));
    for (Index j = first; j < first + width; ++j) {
      for (Index i = first; i < j; ++i) a(j, i) = a(i, j);
    }
  }
}

Matrix copy_of(ConstView a) {
  Matrix result(a.rows, a.cols);
  copy(a, result);
  return result;
}

Matrix transposed(ConstView a) {
  Matrix result(a.cols, a.rows);
  transpose(a, result);
  return result;
}

Matrix identity(Index order) {
  Matrix result = Matrix::zeros(order, order);
  add_to_diagonal(result, 1);
  return result;
}

Matrix take_rows(ConstView a, Indices rows) {
  Matrix result(std::ssize(rows), a.cols);
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < result.rows; ++i) result(i, j) = a(rows[i], j);
  }
  return result;
}

void permute_columns(View a, Indices order) {
  const Matrix old = copy_of(a.columns(0, std::ssize(order)));
  for (Index j = 0; j < old.cols; ++j) copy(old.columns(order[j], 1), a.columns(j, 1));
}

double max_abs(ConstView a) {
  // Without their sign, doubles sort as their bits do, and NaN sorts last.
  std::uint64_t largest = 0;
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      largest = std::max(largest, std::bit_cast<std::uint64_t>(a(i, j)) << 1);
    }
  }
  return std::bit_cast<double>(largest >> 1);
}

double sum_squares(ConstView a) {
  constexpr Index kLanes = 8;  // independent sums, which the compiler may vectorise
  double sums[kLanes] = {};
  for (Index j = 0; j < a.cols; ++j) {
    Index i = 0;
    for (; i + kLanes <= a.rows; i += kLanes) {
      for (Index lane = 0; lane < kLanes; ++lane) sums[lane] += a(i + lane, j) * a(i + lane, j);
    }
    for (; i < a.rows; ++i) sums[0] += a(i, j) * a(i, j);
  }
  double total = 0;
  for (double sum : sums) total += sum;
  return total;
}

}  // namespace fastelm
