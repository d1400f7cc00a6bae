// The elementary functions that activations are made of. Each gives NaN for NaN, and its limit at
// an infinity if it has one. docs/activations.md lists the measured errors.
#pragma once

#include "fastelm/simd/coefficients.hpp"
#include "fastelm/simd/vector.hpp"

namespace fastelm::simd {
namespace {

// Horner's rule on the even and the odd terms apart, which halves the chain of dependent steps.
template <class T, int kTerms>
Vector<T> polynomial(Vector<T> x, const T (&c)[kTerms]) {
  const Vector<T> square = x * x;
  Vector<T> chain[2] = {c[kTerms - 1 - (kTerms - 1) % 2], c[kTerms - 1 - kTerms % 2]};
#pragma GCC unroll 32
  for (int i = kTerms - 3; i >= 0; --i) chain[i % 2] = mul_add(chain[i % 2], square, c[i]);
  return mul_add(chain[1], x, chain[0]);
}

// e^x = 2^k (1 + q), with |q| < 0.42. The power of two is applied last, so a product with e^x keeps
// its digits where e^x alone would underflow or overflow.
template <class T>
struct Exponential {
  using V = Vector<T>;
  // Arguments must be clipped to this: far past where e^x leaves the range of T, within ldexp's.
  static constexpr T kReach = V::kDouble ? 1400 : 170;

  V k, q;

  // `correction` holds digits of the argument beyond those of x.
  explicit Exponential(V x, V correction = -0.0) {
    using C = Coefficients<T>;
    k = mul_add(x, 1.4426950408889634, V::kRounder) - V::kRounder;
    const V r = mul_add(k, -C::kLn2[1], mul_add(k, -C::kLn2[0], x)) + correction;
    q = mul_add(r * r, polynomial(r, C::kExp), r);
  }

  V value() const { return ldexp(q + 1, k); }
  V times(V a) const { return ldexp(mul_add(a, q, a), k); }
  // a e^x - 1, with no cancellation near x = 0 for a = 1. Needs a finite a 2^k.
  V times_minus_one(V a) const {
    const V scale = ldexp(a, k);
    return mul_add(scale, q, scale - 1);
  }
};

// e^-|x|
template <class T>
Exponential<T> decay(Vector<T> x) {
  return Exponential<T>(-at_most(abs(x), Exponential<T>::kReach));
}

// a e^x - 1 for any x.
template <class T>
Vector<T> scaled_exp_minus_one(Vector<T> x, Vector<T> a) {
  const Exponential<T> e(clip(x, -Exponential<T>::kReach, Exponential<T>::kReach));
  return select(x > 1, e.times(a) - 1, e.times_minus_one(a));
}

// 1 / (1 + e^-x), as e^x / (1 + e^x) below zero so that nothing overflows.
template <class T>
Vector<T> sigmoid(Vector<T> x) {
  const Vector<T> e = decay(x).value();
  return select(x < 0, e, 1) / (e + 1);
}

// x sigmoid(b x). Rounding b x would cost |b x| / 2 ULP in the tail, so its error is carried along.
template <class T>
Vector<T> swish(Vector<T> x, Vector<T> b) {
  using V = Vector<T>;
  constexpr T kReach = Exponential<T>::kReach;
  const V t = b * x, error = select(abs(t) < kReach, product_error(b, x), 0);
  const Exponential<T> e(-at_most(abs(t), kReach), select(t < 0, error, -error));
  const V ratio = select(t < -kReach, 0, x) / (e.value() + 1);
  return select(t < 0, e.times(ratio), ratio);
}

// elu(x) sigmoid(x), from one exponential.
template <class T>
Vector<T> elish(Vector<T> x) {
  const Exponential<T> e = decay(x);
  return select(x < 0, e.times(e.times_minus_one(1)), x) / (e.value() + 1);
}

// tanh |x| = -m / (m + 2) with m = e^(-2 |x|) - 1.
template <class T>
Vector<T> tanh(Vector<T> x) {
  const Vector<T> m = decay(x + x).times_minus_one(1);
  return with_sign_of(x, m / (m + 2));
}

// log(1 + e) = 2 atanh(e / (2 + e)), for e from 0 to 1.
template <class T>
Vector<T> log_of_one_plus(Vector<T> e) {
  const Vector<T> u = e / mul_add(e, 0.5, 1), square = u * u;
  return mul_add(u * square, polynomial(square, Coefficients<T>::kLog), u);
}

// log(1 + e^x) = max(x, 0) + log(1 + e^-|x|)
template <class T>
Vector<T> softplus(Vector<T> x) {
  return at_least(x, 0) + log_of_one_plus(decay(x).value());
}

// x tanh(softplus x) = x n / (n + 2) with n = e^x (e^x + 2). From zero up that is taken as
// x - 2 x / (n + 2), whose second term is lost to rounding beyond 20.
template <class T>
Vector<T> mish(Vector<T> x) {
  const Vector<T> clipped = clip(x, -Exponential<T>::kReach, 20);
  const Exponential<T> exponential(clipped);
  const Vector<T> e = exponential.value(), denominator = mul_add(e, e + 2, 2);
  const Vector<T> ratio = select(x < 0, e + 2, -2) * clipped / denominator;
  return select(x < 0, exponential.times(ratio), x + ratio);
}

// x Phi(x) = max(x, 0) - t Phi(-t) with t = |x|. The Gaussian factor of the tail is taken out, with
// t^2 carried exactly; the rest is nearly flat in u. Past the fitted range the tail underflows.
template <class T>
Vector<T> gelu(Vector<T> x) {
  using V = Vector<T>;
  const V t = at_most(abs(x), V::kDouble ? 40 : 15), minus_half = t * -0.5;
  const Exponential<T> bell(minus_half * t, product_error(minus_half, t));
  const V u = t / mul_add(t, 0.25, 1);
  return at_least(x, 0) - bell.times(u * polynomial(u - 2, Coefficients<T>::kNormalTail));
}

// e^(-x^2), with x^2 carried exactly.
template <class T>
Vector<T> gaussian(Vector<T> x) {
  const Vector<T> t = at_most(abs(x), Vector<T>::kDouble ? 30 : 12);
  return Exponential<T>(-t * t, product_error(-t, t)).value();
}

// The C library reduces huge arguments (Payne and Hanek), one at a time.
template <class T>
[[gnu::noinline, gnu::cold]] Vector<T> mend_huge_angles(Vector<T> x, Vector<T> result, T limit,
                                                        bool cosine) {
  for (int i = 0; i < Vector<T>::kLanes; ++i) {
    const double angle = x.lanes[i];
    if (!(__builtin_fabs(angle) > limit)) continue;
    double value = cosine ? __builtin_cos(angle) : __builtin_sin(angle);
    // Closest to a root, glibc's double version is 8 ULP out; its slower long one is not.
    if (__builtin_fabs(value) < 1e-12) {
      value = static_cast<double>(cosine ? __builtin_cosl(angle) : __builtin_sinl(angle));
    }
    result.lanes[i] = static_cast<T>(value);
  }
  return result;
}

// x = n pi/2 + r by Cody and Waite's reduction. Up to kLimit, n times each short piece of pi/2 is
// exact, so r keeps its relative accuracy next to every root.
template <bool kCosine, class T>
Vector<T> sine_or_cosine(Vector<T> x) {
  using V = Vector<T>;
  using C = Coefficients<T>;
  constexpr T kLimit = V::kDouble ? 1.3e7 : 2.5e4;
  const V rounded = mul_add(x, 0.6366197723675814, V::kRounder), n = rounded - V::kRounder;
  V r = x;
#pragma GCC unroll 8
  for (const T piece : C::kHalfPi) r = mul_add(n, -piece, r);
  const V square = r * r;
  const V sine = mul_add(r * square, polynomial(square, C::kSin), r);
  const V cosine = mul_add(square, polynomial(square, C::kCos), 1);

  const auto quadrant = rounded.bits() + (kCosine ? 1 : 0);
  const V unsigned_result = select((typename V::Mask)(-(quadrant & 1)), cosine, sine);
  const V result = V::from_bits(unsigned_result.bits() ^ ((quadrant >> 1) << (8 * sizeof(T) - 1)));
  return V::any(abs(x) > kLimit) ? mend_huge_angles(x, result, kLimit, kCosine) : result;
}

template <class T>
Vector<T> sin(Vector<T> x) {
  return sine_or_cosine<false>(x);
}

template <class T>
Vector<T> cos(Vector<T> x) {
  return sine_or_cosine<true>(x);
}

// sin(b x). Where b x overflows, its rounding has long since lost the phase, and x's does as well.
template <class T>
Vector<T> sin_of_product(Vector<T> b, Vector<T> x) {
  return sin(select(abs(b * x) < __builtin_inf(), b * x, x));
}

// For |x| <= 1. Above 1/2, asin t = pi/2 - 2 asin sqrt((1 - t) / 2).
template <class T>
Vector<T> asin(Vector<T> x) {
  const Vector<T> t = abs(x), square = select(t > 0.5, mul_add(t, -0.5, 0.5), t * t);
  const Vector<T> s = select(t > 0.5, sqrt(square), t);
  const Vector<T> angle = mul_add(s * square, polynomial(square, Coefficients<T>::kAsin), s);
  return with_sign_of(x, select(t > 0.5, mul_add(angle, -2, 1.5707963267948966), angle));
}

// x / sqrt(1 + a x^2) for a >= 0. It is flat to rounding long before a x^2 overflows.
template <class T>
Vector<T> isru(Vector<T> x, Vector<T> a) {
  const Vector<T> flat = 0x1p30 / sqrt(abs(a)), c = clip(x, -flat, flat);
  return c / sqrt(mul_add(a * c, c, 1));
}

// (h - 1) / 2 + x with h = sqrt(x^2 + 1), as x (1 + x / (2 h + 2)), which does not cancel.
template <class T>
Vector<T> bent_identity(Vector<T> x) {
  const Vector<T> c = clip(x, -0x1p60, 0x1p60);
  return x * mul_add(c / (sqrt(mul_add(c, c, 1)) + 1), 0.5, 1);
}

}  // namespace
}  // namespace fastelm::simd
