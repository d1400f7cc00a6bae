// A product of small matrices for predicting and explaining, which call no BLAS.
#pragma once

#include "fastelm/linalg/matrix.hpp"
#include "fastelm/runtime/instruction_set.hpp"

namespace fastelm {

// a b, on the calling thread.
inline Matrix small_product(ConstView a, ConstView b) {
  Matrix result(a.rows, b.cols);
  catalogue().multiply64({.left = {b.data, b.stride, 1},
                          .right = {a.data, a.stride, 1},
                          .out = result.column(0),
                          .out_stride = result.stride,
                          .lines = b.cols,
                          .length = a.rows,
                          .depth = a.cols});
  return result;
}

}  // namespace fastelm
