// Products and triangular solves for AVX2 and AVX-512. The operands are first copied into strips:
// as many rows as a vector has lanes, with their columns in a run.
#include "fastelm/simd/strip_kernels.hpp"

#include "fastelm/simd/patch.hpp"
#include "fastelm/simd/thin_product.hpp"
#include "fastelm/simd/transpose.hpp"

namespace fastelm::simd::strips {
namespace {

#if defined(__AVX2__)
using V = Vector<double>;
using Int = std::int64_t;
constexpr int kLanes = V::kLanes;

constexpr Int least(Int a, Int b) { return a < b ? a : b; }
constexpr Int strips_for(Int rows) { return (rows + kLanes - 1) / kLanes; }
// How many lanes the first `rows` rows fill.
constexpr int lanes_for(Int rows) { return int(rows < 0 ? 0 : least(rows, kLanes)); }

// Copies a matrix into strips that lie `apart`, padded with zeros, or back if it is writable.
template <class T>
void exchange(Strided<T> m, Int rows, Int depth, double* strips, Int apart) {
  constexpr bool kPacks = std::is_const_v<T>;
  if (m.row_step == 1) {
    for (Int k = 0; k < depth; ++k) {
      T* column = m.data + k * m.depth_step;
      double* place = strips + k * kLanes;
      for (Int i = 0; i < rows; i += kLanes, place += apart) {
        if constexpr (kPacks) {
          __builtin_prefetch(column + i + 4 * m.depth_step);
          V::load(column + i, lanes_for(rows - i)).store(place);
        } else {
          V::load(place).store(column + i, lanes_for(rows - i));
        }
      }
    }
    return;
  }
  // Each row is a run in memory, forwards or backwards, so squares of lanes are transposed.
  const Int step = m.depth_step;
  for (Int i = 0; i < rows; i += kLanes, strips += apart) {
    T* const corner = m.data + i * m.row_step;
    Int k = 0;
    for (; i + kLanes <= rows && k + kLanes <= depth; k += kLanes) {
      const Int lowest = step > 0 ? k : k + kLanes - 1;  // the column at the lowest address
      const auto in_matrix = [&](int r) { return corner + r * m.row_step + lowest * step; };
      const auto in_strip = [&](int c) { return strips + (lowest + c * step) * kLanes; };
      V square[kLanes];
#pragma GCC unroll 8
      for (int n = 0; n < kLanes; ++n) {
        square[n] = V::load(kPacks ? in_matrix(n) : in_strip(n));
        if (kPacks) __builtin_prefetch(in_matrix(n) + kLanes * m.row_step, 0, 2);
      }
      transpose(square);
#pragma GCC unroll 8
      for (int n = 0; n < kLanes; ++n) {
        if constexpr (kPacks) square[n].store(in_strip(n));
        if constexpr (!kPacks) square[n].store(in_matrix(n));
      }
    }
    for (; k < depth; ++k) {
      if (kPacks) V(0).store(strips + k * kLanes);
      for (int r = 0; r < lanes_for(rows - i); ++r) {
        if constexpr (kPacks) strips[k * kLanes + r] = corner[r * m.row_step + k * step];
        if constexpr (!kPacks) corner[r * m.row_step + k * step] = strips[k * kLanes + r];
      }
    }
  }
}

template <class T>
Strided<T> from(Strided<T> m, Int row, Int depth) {
  return {m.data + row * m.row_step + depth * m.depth_step, m.row_step, m.depth_step};
}

// The patch of C from (i, j) on. Those at an edge go a column at a time, with the same arithmetic.
template <int kStrips>
void multiply_patch(const Product& p, const double* left, const double* right, Int apart, Int depth,
                    Int i, Int j, double beta) {
  constexpr int kSums = kStrips * kPatchColumns;
  const Int stride = p.stride, last_row = i + kStrips * kLanes - 1;
  double* const corner = p.c + i + j * stride;
  const auto place = [=](int n) { return corner + n / kStrips * stride + n % kStrips * kLanes; };
  V sums[kSums];
#pragma GCC unroll 32
  for (int n = 0; n < kSums; ++n) {
    sums[n] = 0;
    __builtin_prefetch(place(n), 1, 2);
  }
  sum_patch<kStrips>(left, right, apart, depth, sums);
  const V alpha = p.alpha;
  if (last_row < p.rows && j + kPatchColumns <= p.cols && last_row - j <= p.lowest_diagonal) {
#pragma GCC unroll 32
    for (int n = 0; n < kSums; ++n) {
      mul_add(alpha, sums[n], beta == 0 ? V(0) : V::load(place(n)) * beta).store(place(n));
    }
    return;
  }
  alignas(64) double spilled[kSums * kLanes];
#pragma GCC unroll 32
  for (int n = 0; n < kSums; ++n) sums[n].store(spilled + n * kLanes);
  for (int n = 0; n < kStrips * least(kPatchColumns, p.cols - j); ++n) {
    const Int end = least(p.rows, j + n / kStrips + p.lowest_diagonal + 1);
    const int count = lanes_for(end - i - n % kStrips * kLanes);
    if (count == 0) continue;
    const V old = beta == 0 ? V(0) : V::load(place(n), count) * beta;
    mul_add(alpha, V::load(spilled + n * kLanes), old).store(place(n), count);
  }
}

[[gnu::flatten]] void multiply(const Product& p, double* workspace) {
  const Int n_passes = (p.depth + kPassDepth - 1) / kPassDepth;
  const Int pass_depth = strips_for((p.depth + n_passes - 1) / n_passes) * kLanes;
  // The spare column keeps strips from falling into the same sets of the cache.
  const Int apart = (pass_depth + 1) * kLanes;
  double *left = workspace, *right = workspace + kPassRows / kLanes * apart;
  for (Int k = 0; k < p.depth; k += pass_depth) {
    const Int depth = least(pass_depth, p.depth - k);
    exchange(from(p.b, 0, k), p.cols, depth, right, apart);
    for (Int top = 0; top < least(p.rows, p.cols + p.lowest_diagonal); top += kPassRows) {
      const Int rows = least(kPassRows, p.rows - top);
      exchange(from(p.a, top, k), rows, depth, left, apart);
      for (Int j = 0; j < p.cols; j += kPatchColumns) {
        const Int wanted = least(rows, j + kPatchColumns + p.lowest_diagonal - top);
        for_patches(0, wanted > 0 ? strips_for(wanted) : 0, [&]<int kStrips>(Int strip) {
          multiply_patch<kStrips>(p, left + strip * apart, right + j / kLanes * apart, apart, depth,
                                  top + strip * kLanes, j, k == 0 ? p.beta : 1);
        });
      }
    }
  }
}

// `panel` is a strip of -U' for the columns from j on, with the reciprocals on its diagonal.
template <int kStrips>
void substitute_patch(double* x, const double* panel, Int apart, Int j) {
  constexpr int kSums = kStrips * kPatchColumns;
  const auto place = [=](int n) { return x + n % kStrips * apart + (j + n / kStrips) * kLanes; };
  V sums[kSums];
#pragma GCC unroll 32
  for (int n = 0; n < kSums; ++n) sums[n] = 0;
  sum_patch<kStrips>(x, panel, apart, j, sums);
#pragma GCC unroll 8
  for (int c = 0; c < kPatchColumns; ++c) {
    const double* row = panel + (j + c) * kLanes;
#pragma GCC unroll 4
    for (int s = 0; s < kStrips; ++s) {
      const V solved = (V::load(place(c * kStrips + s)) + sums[c * kStrips + s]) * row[c];
      solved.store(place(c * kStrips + s));
#pragma GCC unroll 8
      for (int later = c + 1; later < kPatchColumns; ++later) {
        V& sum = sums[later * kStrips + s];
        sum = mul_add(V(row[later]), solved, sum);
      }
    }
  }
}

[[gnu::flatten]] void substitute(const Substitution& s, double* workspace) {
  const Int padded = strips_for(s.order) * kLanes, apart = (padded + 1) * kLanes;
  double *panels = workspace, *x = workspace + padded / kLanes * apart;
  for (Int j = 0; j < padded; ++j) {
    double* column = panels + j / kLanes * apart + j % kLanes;
    for (Int k = 0; k < j; ++k) column[k * kLanes] = j < s.order ? -*from(s.u, k, j).data : 0;
    column[j * kLanes] = j < s.order ? 1 / *from(s.u, j, j).data : 0;
  }
  for (Int top = 0; top < s.rows; top += kPassRows) {
    const Int rows = least(kPassRows, s.rows - top);
    const Strided<double> b = from(s.b, top, 0);
    exchange<const double>({b.data, b.row_step, b.depth_step}, rows, s.order, x, apart);
    for_patches(0, strips_for(rows), [&]<int kStrips>(Int strip) {
      double* own = x + strip * apart;
      for (int n = 0; n < kStrips; ++n) {
        for (Int k = s.order; k < padded; ++k) V(0).store(own + n * apart + k * kLanes);
      }
      for (Int j = 0; j < padded; j += kPatchColumns) {
        substitute_patch<kStrips>(own, panels + j / kLanes * apart, apart, j);
      }
    });
    exchange(b, rows, s.order, x, apart);
  }
}

constexpr Kernels kKernels{multiply, substitute, multiply_thin};
#else
constexpr Kernels kKernels{};
#endif

}  // namespace

constinit const Kernels FASTELM_CATALOGUE = kKernels;

}  // namespace fastelm::simd::strips
