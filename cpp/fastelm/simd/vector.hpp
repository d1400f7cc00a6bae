// One SIMD register of floats or doubles, as wide as the compiler's flags allow.
//
// This folder is compiled once per instruction set. Everything in it has internal linkage and calls
// no inline function of the standard library: the linker keeps one copy of such a function for the
// whole program, and might keep the AVX-512 one.
#pragma once

#include <cstdint>
#include <type_traits>

#if defined(__AVX512F__) && !defined(__clang__) && __GNUC__ < 13
// These releases of GCC warn about their own AVX-512 headers.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace fastelm::simd {
namespace {

#if defined(__AVX512F__)
#define FASTELM_X86(operation, type) _mm512_##operation##_##type
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
#define FASTELM_X86(operation, type) _mm256_##operation##_##type
constexpr int kVectorBytes = 32;
#elif defined(__SSE2__)
#define FASTELM_X86(operation, type) _mm_##operation##_##type
constexpr int kVectorBytes = 16;
#else
constexpr int kVectorBytes = 16;
#endif

#if defined(__FMA__) || defined(__aarch64__)
#define FASTELM_HAS_FMA
#endif

template <class T>
struct Vector {
  static constexpr bool kDouble = sizeof(T) == 8;
  static constexpr int kLanes = kVectorBytes / sizeof(T);
  static constexpr int kFractionBits = kDouble ? 52 : 23;
  using Word = std::conditional_t<kDouble, std::uint64_t, std::uint32_t>;
  static constexpr Word kSignBit = Word{1} << (8 * sizeof(T) - 1);
  typedef T Lanes __attribute__((vector_size(kVectorBytes)));
  typedef Word Bits __attribute__((vector_size(kVectorBytes)));
  typedef std::make_signed_t<Word> Mask __attribute__((vector_size(kVectorBytes)));

  Lanes lanes;

  Vector() = default;
  Vector(Lanes values) : lanes(values) {}
  // Implicit, so that formulas can hold plain numbers. Subtracting zero keeps the sign of -0.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Vector(Number value) : lanes(static_cast<T>(value) - Lanes{}) {}

  Bits bits() const { return (Bits)lanes; }
  static Vector from_bits(Bits bits) { return (Lanes)bits; }

  static Vector load(const T* source) {
    Lanes values;
    __builtin_memcpy(&values, source, sizeof values);
    return values;
  }
  void store(T* target) const { __builtin_memcpy(target, &lanes, sizeof lanes); }

  // The first `count` lanes alone touch memory; the others load as zero.
  static Vector load(const T* source, int count) {
    if (count == kLanes) return load(source);
#if defined(__AVX512F__)
    if constexpr (kDouble) return (Lanes)_mm512_maskz_loadu_pd((1u << count) - 1, source);
    if constexpr (!kDouble) return (Lanes)_mm512_maskz_loadu_ps((1u << count) - 1, source);
#elif defined(__AVX2__)
    if constexpr (kDouble) return (Lanes)_mm256_maskload_pd(source, (__m256i)first(count));
    if constexpr (!kDouble) return (Lanes)_mm256_maskload_ps(source, (__m256i)first(count));
#else
    Lanes values{};
    for (int i = 0; i < kLanes; ++i) values[i] = i < count ? source[i] : 0;
    return values;
#endif
  }
  void store(T* target, int count) const {
    if (count == kLanes) return store(target);
#if defined(__AVX512F__)
    if constexpr (kDouble) _mm512_mask_storeu_pd(target, (1u << count) - 1, lanes);
    if constexpr (!kDouble) _mm512_mask_storeu_ps(target, (1u << count) - 1, lanes);
#else
    for (int i = 0; i < kLanes; ++i) {
      if (i < count) target[i] = lanes[i];
    }
#endif
  }
  static Mask first(int count) {
    Mask index{};
    for (int i = 0; i < kLanes; ++i) index[i] = i;
    return (Mask)(index < count);
  }

  friend Vector operator-(Vector x) { return -x.lanes; }
  friend Vector operator+(Vector x, Vector y) { return x.lanes + y.lanes; }
  friend Vector operator-(Vector x, Vector y) { return x.lanes - y.lanes; }
  friend Vector operator*(Vector x, Vector y) { return x.lanes * y.lanes; }
  friend Vector operator/(Vector x, Vector y) { return x.lanes / y.lanes; }
  friend Mask operator<(Vector x, Vector y) { return (Mask)(x.lanes < y.lanes); }
  friend Mask operator>(Vector x, Vector y) { return (Mask)(x.lanes > y.lanes); }
  friend Mask operator>=(Vector x, Vector y) { return (Mask)(x.lanes >= y.lanes); }

  friend Vector select(Mask mask, Vector yes, Vector no) {
    if constexpr (kVectorBytes > 16) return mask ? yes.lanes : no.lanes;
    // SSE2 cannot test 64-bit lanes, so there the conditional operator would go lane by lane.
    return from_bits((yes.bits() & (Bits)mask) | (no.bits() & ~(Bits)mask));
  }

  // A NaN in x passes through these three.
  friend Vector at_least(Vector x, Vector low) {
#if defined(FASTELM_X86)
    if constexpr (kDouble) return (Lanes)FASTELM_X86(max, pd)(low.lanes, x.lanes);
    if constexpr (!kDouble) return (Lanes)FASTELM_X86(max, ps)(low.lanes, x.lanes);
#else
    return select(x < low, low, x);
#endif
  }
  friend Vector at_most(Vector x, Vector high) {
#if defined(FASTELM_X86)
    if constexpr (kDouble) return (Lanes)FASTELM_X86(min, pd)(high.lanes, x.lanes);
    if constexpr (!kDouble) return (Lanes)FASTELM_X86(min, ps)(high.lanes, x.lanes);
#else
    return select(x > high, high, x);
#endif
  }
  friend Vector clip(Vector x, Vector low, Vector high) { return at_most(at_least(x, low), high); }

  friend Vector abs(Vector x) { return from_bits(x.bits() & ~kSignBit); }
  friend Vector with_sign_of(Vector x, Vector magnitude) {
    return from_bits(abs(magnitude).bits() | (x.bits() & kSignBit));
  }

  friend Vector sqrt(Vector x) {
#if defined(FASTELM_X86)
    if constexpr (kDouble) return (Lanes)FASTELM_X86(sqrt, pd)(x.lanes);
    if constexpr (!kDouble) return (Lanes)FASTELM_X86(sqrt, ps)(x.lanes);
#else
    for (int i = 0; i < kLanes; ++i) {
      x.lanes[i] = kDouble ? __builtin_sqrt(x.lanes[i]) : __builtin_sqrtf(x.lanes[i]);
    }
    return x;
#endif
  }

  // x y + z, in one rounding where the CPU can. The compiler is told to fuse nothing by itself, so
  // a value never depends on where in an array its argument lay.
  friend Vector mul_add(Vector x, Vector y, Vector z) {
#if defined(__FMA__)
    if constexpr (kDouble) return (Lanes)FASTELM_X86(fmadd, pd)(x.lanes, y.lanes, z.lanes);
    if constexpr (!kDouble) return (Lanes)FASTELM_X86(fmadd, ps)(x.lanes, y.lanes, z.lanes);
#elif defined(__aarch64__)
    if constexpr (kDouble) return (Lanes)vfmaq_f64(z.lanes, x.lanes, y.lanes);
    if constexpr (!kDouble) return (Lanes)vfmaq_f32(z.lanes, x.lanes, y.lanes);
#else
    return x * y + z;
#endif
  }

  // What rounding took from the product x y.
  friend Vector product_error(Vector x, Vector y) {
#if defined(FASTELM_HAS_FMA)
    return mul_add(x, y, -(x * y));
#else
    // Dekker's product, of halves split by a mask, which cannot overflow.
    constexpr Word kUpperHalf = ~Word{0} << (kFractionBits / 2 + 1);
    const Vector x1 = from_bits(x.bits() & kUpperHalf), x2 = x - x1;
    const Vector y1 = from_bits(y.bits() & kUpperHalf), y2 = y - y1;
    return (x1 * y1 - x * y) + x1 * y2 + x2 * y1 + x2 * y2;
#endif
  }

  // Adding this rounds to a whole number, and leaves that number in the lowest bits.
  static constexpr T kRounder = T(Word{3} << (kFractionBits - 1));

  // x 2^k for whole k, up to twice the range of exponents. Underflow is gradual.
  friend Vector ldexp(Vector x, Vector k) {
#if defined(__AVX512F__)
    if constexpr (kDouble) return (Lanes)_mm512_scalef_pd(x.lanes, k.lanes);
    if constexpr (!kDouble) return (Lanes)_mm512_scalef_ps(x.lanes, k.lanes);
#else
    constexpr T kBiased = kRounder + (kDouble ? 1023 : 127);
    const Vector half = mul_add(k, 0.5, kBiased), rest = k - (half - kBiased) + kBiased;
    return x * from_bits(half.bits() << kFractionBits) * from_bits(rest.bits() << kFractionBits);
#endif
  }

  static bool any(Mask mask) {
#if defined(__AVX512F__)
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(__AVX2__)
    return _mm256_movemask_epi8((__m256i)mask) != 0;
#else
    Word found = 0;
    for (int i = 0; i < kLanes; ++i) found |= mask[i];
    return found != 0;
#endif
  }
};

}  // namespace
}  // namespace fastelm::simd
