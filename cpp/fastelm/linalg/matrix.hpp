// The one owning matrix and the one view. Storage is column-major, as in LAPACK.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace fastelm {

using Index = std::int64_t;
using Indices = std::span<const Index>;

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

template <class T>
struct BasicView {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;  // elements from one column to the next

  T& operator()(Index i, Index j) const { return data[i + j * stride]; }
  T* column(Index j) const { return data + j * stride; }
  bool empty() const { return rows == 0 || cols == 0; }

  BasicView block(Index i, Index j, Index n_rows, Index n_cols) const {
    return {n_rows > 0 && n_cols > 0 ? data + i + j * stride : data, n_rows, n_cols, stride};
  }
  BasicView row_range(Index first, Index count) const { return block(first, 0, count, cols); }
  BasicView columns(Index first, Index count) const { return block(0, first, rows, count); }
  BasicView leading(Index order) const { return block(0, 0, order, order); }

  operator BasicView<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, stride};
  }
};

using View = BasicView<double>;
using ConstView = BasicView<const double>;

// Small pages are slower to fault in, but the half of a triangle that is never written takes none.
enum class Pages { kHugeIfLarge, kSmall };

// Cache-line aligned. Throws std::bad_alloc, also on overflow.
std::shared_ptr<void> allocate(Index rows, Index cols, std::size_t element_size, Pages pages);

// Hands freed memory back to the system, where the C library would keep it. Takes milliseconds.
void release_free_memory();

// A matrix owns its elements, which start uninitialised. It is a read-only view of them, and only
// a matrix that is not const hands out writable ones.
template <class T>
class BasicMatrix : public BasicView<const T> {
  using ReadOnly = BasicView<const T>;

 public:
  BasicMatrix() = default;
  BasicMatrix(Index n_rows, Index n_cols, Pages pages = Pages::kHugeIfLarge)
      : storage_(allocate(n_rows, n_cols, sizeof(T), pages)) {
    read_only() = {elements(), n_rows, n_cols, std::max<Index>(n_rows, 1)};
  }
  BasicMatrix(BasicMatrix&& other) noexcept { *this = std::move(other); }
  BasicMatrix& operator=(BasicMatrix&& other) noexcept {
    read_only() = std::exchange(other.read_only(), {});
    storage_ = std::move(other.storage_);
    return *this;
  }

  static BasicMatrix zeros(Index n_rows, Index n_cols) {
    BasicMatrix result(n_rows, n_cols);
    std::fill_n(result.elements(), n_rows * n_cols, T{0});
    return result;
  }

  BasicView<T> view() { return {elements(), this->rows, this->cols, this->stride}; }
  operator BasicView<T>() { return view(); }

  using ReadOnly::operator(), ReadOnly::column, ReadOnly::block, ReadOnly::row_range,
      ReadOnly::columns, ReadOnly::leading;
  T& operator()(Index i, Index j) { return view()(i, j); }
  T* column(Index j) { return view().column(j); }
  BasicView<T> block(Index i, Index j, Index n_rows, Index n_cols) {
    return view().block(i, j, n_rows, n_cols);
  }
  BasicView<T> row_range(Index first, Index count) { return view().row_range(first, count); }
  BasicView<T> columns(Index first, Index count) { return view().columns(first, count); }
  BasicView<T> leading(Index order) { return view().leading(order); }

 private:
  ReadOnly& read_only() { return *this; }
  T* elements() { return static_cast<T*>(storage_.get()); }
  std::shared_ptr<void> storage_;
};

using Matrix = BasicMatrix<double>;

// 0, 1, ..., count - 1
std::vector<Index> first_indices(Index count);

// Element-wise helpers, on one thread.
void fill(View a, double value);
void copy(ConstView from, View to);
void transpose(ConstView from, View to);
void scale(View a, double factor);
void add_scaled(double factor, ConstView from, View to);  // to += factor * from
void add_to_diagonal(View a, double value);
void clear_lower(View a);   // zeros below the diagonal
void mirror_upper(View a);  // completes a symmetric matrix from its upper triangle
Matrix copy_of(ConstView a);
Matrix transposed(ConstView a);
Matrix identity(Index order);
Matrix take_rows(ConstView a, Indices rows);
void permute_columns(View a, Indices order);  // column j becomes the old column order[j]
double max_abs(ConstView a);                  // NaN if any element is
double sum_squares(ConstView a);              // unscaled: for data already brought near 1
inline double column_squares(ConstView a, Index j) { return sum_squares(a.columns(j, 1)); }

}  // namespace fastelm
