// The matrix product X W of a hidden layer.
//
// BLAS is no faster at these shapes, and sums the edges of a matrix in another order than its
// middle, so equal rows of X could give unequal rows of H. Here every entry is the same chain of
// multiply-adds, first feature to last. It therefore depends on its own row and neuron alone, not
// on the batch, the layer's width, the storage order, the blocking or whether zeros are stored.
#pragma once

#include <cstdlib>

#include "fastelm/simd/kernel.hpp"
#include "fastelm/simd/transpose.hpp"
#include "fastelm/simd/vector.hpp"

namespace fastelm::simd {
namespace {

// A patch of the result stays in registers: 6 x 4 of 32 registers, or 6 x 2 of 16.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kPatchVectors = 4;
#else
constexpr int kPatchVectors = 2;
#endif
constexpr int kPatchLines = 6;
constexpr int kPatchBytes = kPatchVectors * kVectorBytes;

// The right factor is copied a panel at a time, one patch wide. A shallow panel stays in the
// first-level cache. Deep ones lie in the second, and spare the result its trips through memory.
// Several of those are taken side by side, or else the left factor would be read too often.
constexpr int kShallow = 24 * 1024 / kPatchBytes;
constexpr int kDeep = 768, kDeepPanels = 256 / kPatchBytes;
constexpr int kLinesForDeep = 256, kDepthForDeep = 96;  // less does not repay the slower copy
constexpr int kLinesPerTurn = 4 * kPatchLines;          // of a deep panel, before the one beside it
constexpr int kDeepest = (32 << 20) / kPatchBytes;      // of a panel beside a sparse factor

constexpr int up_to(std::int64_t n, int most) { return n < most ? static_cast<int>(n) : most; }

// Rows [first, first + depth) and columns [column, column + width) of the right factor.
template <class T>
struct Panel {
  const T* data;
  std::int64_t stride, first, column;
  int depth, width;
};

// Asks for the next deep panels a little at a time, so that they arrive while the present ones are
// used.
class Prefetcher {
 public:
  Prefetcher() = default;

  template <class T>
  Prefetcher(Factor<T> part, int depth, int width, std::int64_t n_steps)
      : first_run_(reinterpret_cast<const char*>(part.data)) {
    const bool by_rows = part.column_stride == 1;
    if (!by_rows && part.row_stride != 1) return;
    stride_ = (by_rows ? part.row_stride : part.column_stride) * std::int64_t{sizeof(T)};
    run_bytes_ = (by_rows ? width : depth) * int{sizeof(T)};
    n_runs_ = by_rows ? depth : width;
    runs_per_step_ = static_cast<int>(n_runs_ / n_steps) + 1;
  }

  void step() {
    for (const int end = up_to(done_ + runs_per_step_, n_runs_); done_ < end; ++done_) {
      const char* run = first_run_ + done_ * stride_;
      for (int offset = 0; offset < run_bytes_; offset += 64)
        __builtin_prefetch(run + offset, 0, 2);
      __builtin_prefetch(run + run_bytes_ - 1, 0, 2);
    }
  }

 private:
  const char* first_run_ = nullptr;
  std::int64_t stride_ = 0;
  int run_bytes_ = 0, n_runs_ = 0, runs_per_step_ = 0, done_ = 0;
};

template <int kLines, int kVectors, class T>
void multiply_patch(const Product<T>& product, const Panel<T>& panel, std::int64_t line) {
  using V = Vector<T>;
  const Factor<T> left = product.left;
  const std::int64_t out_stride = product.out_stride;
  const T* factors = left.data + line * left.row_stride + panel.first * left.column_stride;
  T* out = product.out + line * out_stride + panel.column;
  const int last_count = panel.width - (kVectors - 1) * V::kLanes;
  const auto count = [&](int v) { return v + 1 < kVectors ? V::kLanes : last_count; };

  V sums[kLines][kVectors];
#pragma GCC unroll 32
  for (int n = 0; n < kLines * kVectors; ++n) {
    const int l = n / kVectors, v = n % kVectors;
    sums[l][v] = panel.first ? V::load(out + l * out_stride + v * V::kLanes, count(v)) : V(0);
  }
#pragma GCC unroll 2
  for (int k = 0; k < panel.depth; ++k) {
#pragma GCC unroll 32
    for (int n = 0; n < kLines * kVectors; ++n) {
      const int l = n / kVectors, v = n % kVectors;
      sums[l][v] = mul_add(V(factors[l * left.row_stride + k * left.column_stride]),
                           V::load(panel.data + k * panel.stride + v * V::kLanes), sums[l][v]);
    }
  }
#pragma GCC unroll 32
  for (int n = 0; n < kLines * kVectors; ++n) {
    const int l = n / kVectors, v = n % kVectors;
    sums[l][v].store(out + l * out_stride + v * V::kLanes, count(v));
  }
}

template <int kVectors, class T>
[[gnu::flatten]] void multiply_panel(const Product<T> product, const Panel<T> panel,
                                     std::int64_t line, std::int64_t end, Prefetcher& next) {
  if constexpr (kVectors > 1) {
    if (panel.width <= (kVectors - 1) * Vector<T>::kLanes) {
      return multiply_panel<kVectors - 1>(product, panel, line, end, next);
    }
  }
  for (; line + kPatchLines <= end; line += kPatchLines) {
    next.step();
    multiply_patch<kPatchLines, kVectors>(product, panel, line);
  }
  for (; line + 2 <= end; line += 2) multiply_patch<2, kVectors>(product, panel, line);
  if (line < end) multiply_patch<1, kVectors>(product, panel, line);
}

// `count` values that lie `stride` apart, and then zeros.
template <class T>
Vector<T> gather(const T* source, std::int64_t stride, int count) {
  if (stride == 1) return Vector<T>::load(source, count);
  T values[Vector<T>::kLanes] = {};
  for (int i = 0; i < count; ++i) values[i] = source[i * stride];
  return Vector<T>::load(values);
}

// Moves a panel into `buffer`, padded with zeros to whole vectors.
template <class T>
void pack(Panel<T>& panel, std::int64_t column_stride, T* buffer) {
  using V = Vector<T>;
  constexpr int kLanes = V::kLanes, kWidth = kPatchVectors * kLanes;
  const Panel<T> from = panel;
  panel.data = buffer;
  panel.stride = kWidth;
  if (from.stride == 1 && column_stride != 1) {  // each column is a run
    for (int i = 0; i < from.width; i += kLanes) {
      for (int k = 0; k < from.depth; k += kLanes) {
        const int count = up_to(from.depth - k, kLanes);
        V square[kLanes];
#pragma GCC unroll 16
        for (int n = 0; n < kLanes; ++n) {
          square[n] =
              i + n < from.width ? V::load(from.data + (i + n) * column_stride + k, count) : 0;
        }
        transpose(square);
#pragma GCC unroll 16
        for (int n = 0; n < kLanes; ++n) square[n].store(buffer + (k + n) * kWidth + i);
      }
    }
    return;
  }
  for (int k = 0; k < from.depth; ++k) {
    const T* source = from.data + k * from.stride;
    T* target = buffer + k * kWidth;
    if (column_stride == 1 && from.width == kWidth) {
      for (int i = 0; i < kWidth; i += kLanes) V::load(source + i).store(target + i);
      continue;
    }
    for (int i = 0; i < from.width; i += kLanes) {
      gather(source + i * column_stride, column_stride, up_to(from.width - i, kLanes))
          .store(target + i);
    }
  }
}

// `buffer` has room for the deep panels, or for a shallow one.
template <bool kIsDeep, class T>
[[gnu::flatten]] void multiply_dense(const Product<T>& product, T* buffer) {
  constexpr int kDepth = kIsDeep ? kDeep : kShallow, kPanels = kIsDeep ? kDeepPanels : 1;
  constexpr int kWidth = kPatchVectors * Vector<T>::kLanes, kSpan = kPanels * kWidth;
  static_assert(kDepth % Vector<T>::kLanes == 0, "`pack` writes whole squares");
  const Factor<T> right = product.right;
  const std::int64_t lines = product.lines, turn = kPanels > 1 ? kLinesPerTurn : lines;
  const auto corner = [&](std::int64_t row, std::int64_t column) {
    return right.data + row * right.row_stride + column * right.column_stride;
  };
  for (std::int64_t first = 0; first < product.depth; first += kDepth) {
    for (std::int64_t column = 0; column < product.length; column += kSpan) {
      Panel<T> panels[kPanels];
      int count = 0;
      for (std::int64_t j = column; count < kPanels && j < product.length; j += kWidth, ++count) {
        Panel<T>& panel = panels[count];
        panel = {corner(first, j),
                 right.row_stride,
                 first,
                 j,
                 up_to(product.depth - first, kDepth),
                 up_to(product.length - j, kWidth)};
        const bool readable_in_place = right.column_stride == 1 && panel.width == kWidth;
        if (lines > kPatchLines || !readable_in_place) {
          pack(panel, right.column_stride, buffer + count * kDepth * kWidth);
        }
      }
      Prefetcher next;
      const std::int64_t j = column + kSpan < product.length ? column + kSpan : 0;
      const std::int64_t i = j ? first : first + kDepth;
      if (kIsDeep && i < product.depth) {
        next = {Factor<T>{corner(i, j), right.row_stride, right.column_stride},
                up_to(product.depth - i, kDepth), up_to(product.length - j, kSpan),
                lines / kPatchLines * count};
      }
      for (std::int64_t line = 0; line < lines; line += turn) {
        const std::int64_t end = line + turn < lines ? line + turn : lines;
        for (int n = 0; n < count; ++n) {
          multiply_panel<kPatchVectors>(product, panels[n], line, end, next);
        }
      }
    }
  }
}

// Columns from `column` on, in runs of `kVectors` vectors while there are that many.
template <int kVectors, class T>
[[gnu::flatten]] void multiply_sparse(const Product<T>& product, std::int64_t column) {
  using V = Vector<T>;
  const Factor<T> right = product.right;
  const std::int64_t step = right.column_stride, least = kVectors > 1 ? kVectors * V::kLanes : 1;
  for (; column + least <= product.length && (kVectors == 1 || step == 1);
       column += kVectors * V::kLanes) {
    const int count = kVectors > 1 ? V::kLanes : up_to(product.length - column, V::kLanes);
    for (std::int64_t line = 0; line < product.lines; ++line) {
      V sums[kVectors] = {};
      for (std::int64_t k = product.starts[line]; k < product.starts[line + 1]; ++k) {
        const T* row = right.data + product.columns[k] * right.row_stride + column * step;
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) {
          sums[v] =
              mul_add(V(product.left.data[k]), gather(row + v * V::kLanes, step, count), sums[v]);
        }
      }
      T* out = product.out + line * product.out_stride + column;
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sums[v].store(out + v * V::kLanes, count);
    }
  }
  if constexpr (kVectors > 1) multiply_sparse<kVectors / 2>(product, column);
}

// Room for panels that the stack of some threads could not hold. If there is none, a slower way
// gives the same bits.
template <class T>
class Room {
 public:
  explicit Room(std::int64_t n_rows) : memory_(std::malloc(n_rows * kPatchBytes + 64)) {}
  Room(const Room&) = delete;
  ~Room() { std::free(memory_); }

  explicit operator bool() const { return memory_ != nullptr; }
  T* aligned() const {
    return reinterpret_cast<T*>((reinterpret_cast<std::uintptr_t>(memory_) | 63) + 1);
  }

 private:
  void* memory_;
};

// Where a row of the right factor is no run, it is better transposed once than gathered each time.
template <class T>
void multiply_sparse_by_panels(const Product<T>& product, T* buffer) {
  constexpr int kWidth = kPatchVectors * Vector<T>::kLanes;
  const Factor<T> right = product.right;
  for (std::int64_t column = 0; column < product.length; column += kWidth) {
    Panel<T> panel{right.data + column * right.column_stride,
                   right.row_stride,
                   0,
                   column,
                   static_cast<int>(product.depth),
                   up_to(product.length - column, kWidth)};
    pack(panel, right.column_stride, buffer);
    Product<T> part = product;
    part.right = {buffer, kWidth, 1};
    part.out += column;
    part.length = panel.width;
    multiply_sparse<kPatchVectors>(part, 0);
  }
}

template <class T>
void multiply(const Product<T>& product) {
  if (product.starts) {
    const std::int64_t n_entries = product.starts[product.lines] - product.starts[0];
    if (product.right.column_stride != 1 && product.depth <= up_to(4 * n_entries, kDeepest)) {
      if (const Room<T> room{product.depth + Vector<T>::kLanes}) {
        return multiply_sparse_by_panels(product, room.aligned());
      }
    }
    return multiply_sparse<8>(product, 0);
  }
  if (product.lines >= kLinesForDeep && product.depth > kDepthForDeep) {
    if (const Room<T> room{kDeep * kDeepPanels})
      return multiply_dense<true>(product, room.aligned());
  }
  alignas(64) T buffer[kShallow * kPatchBytes / sizeof(T)];
  multiply_dense<false>(product, buffer);
}

}  // namespace
}  // namespace fastelm::simd
