// Reading a stretch of a dense X's columns.
#pragma once

#include "fastelm/features/user_matrix.hpp"

namespace fastelm {

// As `UserMatrix::load`, but from the column `first` on.
inline void load_columns(UserMatrix x, Indices rows, Index first, View out) {
  if (x.floats) x.floats += first * x.column_stride;
  if (x.doubles) x.doubles += first * x.column_stride;
  x.load(rows, out);
}

}  // namespace fastelm
