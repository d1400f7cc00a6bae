// What each instruction set's build of gram_kernels.cpp hands to the rest of the library.
#pragma once

#include <cstdint>

namespace fastelm::simd::gram {

// A matrix cut into strips of one vector's height, each of which holds its `depth` columns in a
// run.
template <class T>
struct Strips {
  T* data;
  std::int64_t stride, depth;
};

// Contiguous columns, each of which stands for factors[k] (column - origin).
struct Columns {
  const double *data, *origin, *factors;
  std::int64_t rows;  // whole strips
};

// A block of the column-major `sum`, counted in strips. What lies under the diagonal is skipped.
struct Tile {
  double* sum;
  std::int64_t stride, first_row, end_row, first_column, end_column;
};

// The products are taken in T and summed in double. Both functions are null where BLAS serves.
template <class T>
struct Kernel {
  int strip_rows = 8;
  void (*pack)(const Columns&, const Strips<T>&) = nullptr;
  void (*add_tile)(const Strips<T>& a, const Tile&) = nullptr;  // sum += A A'
};

struct Kernels {
  Kernel<double> doubles;
  Kernel<float> floats;
};

extern const Kernels baseline, avx2, avx512;

}  // namespace fastelm::simd::gram
