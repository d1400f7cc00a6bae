// What each instruction set's build of this folder hands to the rest of the library: plain data.
#pragma once

#include <cstdint>

namespace fastelm::simd {

// out = f(in + bias) over `lines` runs of `length` consecutive values. `in` may equal `out`.
template <class T>
struct Tile {
  const T* in = nullptr;
  T* out = nullptr;
  std::int64_t length = 0, lines = 1;
  std::int64_t stride = 0;       // From one line to the next, in both `in` and `out`.
  const T* bias = nullptr;       // One per neuron, if any.
  const T* slopes = nullptr;     // One per neuron, if any, in place of `a`.
  bool neuron_per_line = false;  // Otherwise each line runs across the neurons.
  T a = 0, b = 0;
};

// Returns whether every in + bias and every result was finite.
template <class T>
using Kernel = bool (*)(const Tile<T>&);

template <class T>
struct Factor {
  const T* data;
  std::int64_t row_stride, column_stride;
};

// out (lines x length, rows contiguous) = left (lines x depth) right (depth x length), depth > 0.
template <class T>
struct Product {
  Factor<T> left, right;
  T* out;
  std::int64_t out_stride, lines, length, depth;
  // If these are given, `left` is compressed rows: its data are the stored entries, without
  // strides.
  const std::int64_t *starts = nullptr, *columns = nullptr;
};

constexpr double kNoParameter = __builtin_nan("");

struct Traits {
  double a = kNoParameter, b = kNoParameter;  // The defaults.
  double least_a = -__builtin_inf();
  bool fixed = false;             // The name fixes a and b, so users cannot set them.
  bool per_neuron = false;        // A layer's slopes take the place of a.
  const char* same_as = nullptr;  // The function that this one equals at its default a and b.
};

struct Definition {
  const char* name;
  Traits traits;
  Kernel<double> kernel64;  // Both null for an alias, which runs those of `same_as`.
  Kernel<float> kernel32;
};

struct Catalogue {
  const Definition* definitions;
  int size;
  void (*multiply64)(const Product<double>&);
  void (*multiply32)(const Product<float>&);
  std::uint64_t (*hash_row64)(const double*, std::int64_t);
  std::uint64_t (*hash_row32)(const float*, std::int64_t);
};

extern const Catalogue baseline, avx2, avx512;

}  // namespace fastelm::simd
