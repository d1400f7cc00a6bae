// What each instruction set's build of strip_kernels.cpp hands to the rest of the library.
//
// BLAS rounds an element of a product differently in tiles of different sizes, so with BLAS the
// tiles must not follow the number of threads. Here each element is the same chain of multiply-adds
// in any tile. One thread can then take large tiles, and many threads small ones.
#pragma once

#include <cstdint>

namespace fastelm::simd::strips {

// Element (i, k) lies at data[i * row_step + k * depth_step]. One of the steps is 1 or -1.
template <class T>
struct Strided {
  T* data;
  std::int64_t row_step, depth_step;
};

// C = alpha A B' + beta C, for A (rows x depth) and B (cols x depth). Only the elements (i, j) with
// i - j <= `lowest_diagonal` are read and written, and none is read if beta is zero.
struct Product {
  Strided<const double> a, b;
  double* c;
  std::int64_t stride, rows, cols, depth, lowest_diagonal;
  double alpha, beta;
};

// C = alpha op(A) B + beta C, for column-major matrices (thin_product.hpp).
struct ThinProduct {
  const double *a, *b;
  double* c;
  std::int64_t a_stride, b_stride, c_stride, rows, cols, depth;
  bool transposes_a;
  double alpha, beta;
};

// X U = B in place, for B (rows x order) and the upper triangular U (order x order).
struct Substitution {
  Strided<const double> u;
  Strided<double> b;
  std::int64_t rows, order;
};

// The most columns of a product, and the largest order of a substitution.
inline constexpr std::int64_t kMostColumns = 768, kMostOrder = 128;
// The depth that one pass over C takes, and the rows of A that stay in the second-level cache.
inline constexpr std::int64_t kPassDepth = 256, kPassRows = 192;
// In doubles, aligned to a cache line.
inline constexpr std::int64_t kWorkspace = (kMostColumns + kPassRows + 8) * (kPassDepth + 1);

// The functions are null where BLAS serves.
struct Kernels {
  void (*multiply)(const Product&, double* workspace) = nullptr;
  void (*substitute)(const Substitution&, double* workspace) = nullptr;
  void (*multiply_thin)(ThinProduct, std::int64_t first_column) = nullptr;
};

extern const Kernels baseline, avx2, avx512;

}  // namespace fastelm::simd::strips
