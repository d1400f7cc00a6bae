// The Gram matrix of a stream of hidden outputs, for AVX2 and AVX-512.
//
// BLAS's syrk copies its operand twice more after the rows are centred and weighted. Here that one
// pass leaves them in strips, from which both factors of the product are read.
#include "fastelm/simd/gram_kernels.hpp"

#include "fastelm/simd/patch.hpp"

namespace fastelm::simd::gram {
namespace {

#if defined(__AVX2__)
// As many values of type T as one register holds doubles.
template <class T>
struct Part {
  typedef T Lanes __attribute__((vector_size(Vector<double>::kLanes * sizeof(T))));
};

template <class T>
void pack_strips(const Columns& from, const Strips<T>& to) {
  using Wide = Vector<double>;
  constexpr int kRows = Vector<T>::kLanes;
  for (std::int64_t i = 0; i < from.rows; i += Wide::kLanes) {
    const Wide origin = Wide::load(from.origin + i);
    T* strip = to.data + i / kRows * to.stride + i % kRows;
    for (std::int64_t k = 0; k < to.depth; ++k) {
      const Wide value = (Wide::load(from.data + k * from.rows + i) - origin) * from.factors[k];
      const auto rounded = __builtin_convertvector(value.lanes, typename Part<T>::Lanes);
      __builtin_memcpy(strip + k * kRows, &rounded, sizeof rounded);
    }
  }
}

void add_to(double* target, Vector<double> values) {
  (Vector<double>::load(target) + values).store(target);
}

// Reading the halves through memory would make the compiler keep a patch's sums there.
void add_to(double* target, Vector<float> values) {
  using Wide = Vector<double>;
#if defined(__AVX512F__)
  add_to(target, Wide(_mm512_cvtps_pd(_mm512_extractf32x8_ps(values.lanes, 0))));
  add_to(target + 8, Wide(_mm512_cvtps_pd(_mm512_extractf32x8_ps(values.lanes, 1))));
#else
  add_to(target, Wide(_mm256_cvtps_pd(_mm256_extractf128_ps(values.lanes, 0))));
  add_to(target + 4, Wide(_mm256_cvtps_pd(_mm256_extractf128_ps(values.lanes, 1))));
#endif
}

// The patch of `kStrips` strips from strip i down, and of the columns from `column` on.
template <int kStrips, class T>
void add_patch(const Strips<T>& a, std::int64_t i, std::int64_t column, const Tile& tile) {
  using V = Vector<T>;
  constexpr int kRows = V::kLanes, kSums = kStrips * kPatchColumns;
  const std::int64_t depth = a.depth, apart = a.stride, stride = tile.stride;
  const T *left = a.data + i * apart, *right = a.data + column / kRows * apart + column % kRows;
  double* const corner = tile.sum + i * kRows + column * stride;
  const auto place = [=](int n) { return corner + n / kStrips * stride + n % kStrips * kRows; };
  V sums[kSums];
#pragma GCC unroll 32
  for (int n = 0; n < kSums; ++n) {
    sums[n] = 0;
    __builtin_prefetch(place(n), 1, 2);
    if constexpr (kRows > 8) __builtin_prefetch(place(n) + 8, 1, 2);
  }
  sum_patch<kStrips>(left, right, apart, depth, sums);
#pragma GCC unroll 32
  for (int n = 0; n < kSums; ++n) add_to(place(n), sums[n]);
}

template <class T>
[[gnu::flatten]] void add_gram_tile(const Strips<T>& a, const Tile& tile) {
  constexpr int kRows = Vector<T>::kLanes;
  for (std::int64_t j = tile.first_column * kRows; j < tile.end_column * kRows;
       j += kPatchColumns) {
    const std::int64_t end = tile.end_row <= j / kRows ? tile.end_row : j / kRows + 1;
    for_patches(tile.first_row, end,
                [&]<int kStrips>(std::int64_t i) { add_patch<kStrips>(a, i, j, tile); });
  }
}

constexpr Kernels kKernels{{Vector<double>::kLanes, pack_strips<double>, add_gram_tile<double>},
                           {Vector<float>::kLanes, pack_strips<float>, add_gram_tile<float>}};
#else
constexpr Kernels kKernels{};
#endif

}  // namespace

constinit const Kernels FASTELM_CATALOGUE = kKernels;

}  // namespace fastelm::simd::gram
