// Every activation: its name, parameters and formula. To add one, add an entry here.
//
// cmake/kernels.cmake compiles this file once per instruction set, which FASTELM_CATALOGUE names.
// In a formula, x is a vector of floats or doubles, and p.a and p.b are the parameters.
#include "fastelm/simd/functions.hpp"
#include "fastelm/simd/hash.hpp"
#include "fastelm/simd/loop.hpp"
#include "fastelm/simd/product.hpp"

namespace fastelm::simd {
namespace {

constexpr double kSeluScale = 1.0507009873554805, kSeluAlpha = 1.6732632423543772;
constexpr bool kSlopePerNeuron = true;

// x from zero up, and `below` under it.
template <class T>
Vector<T> rectify(Vector<T> x, Vector<T> below) {
  return select(x < 0, below, x);
}

template <class T>
Vector<T> elu(Vector<T> x, Vector<T> a) {
  return rectify(x, a * decay(x).times_minus_one(1));
}

// clang-format off
constexpr Definition kDefinitions[] = {
  define("identity", {}, [](auto x, auto) { return x; }),
  define("binary_step", {}, [](auto x, auto) { return select(x >= 0, 1, at_least(x, 0)); }),
  define("sigmoid", {}, [](auto x, auto) { return sigmoid(x); }),
  define("swish", {.b = 1}, [](auto x, auto p) { return swish(x, p.b); }),
  define("elish", {}, [](auto x, auto) { return elish(x); }),
  define("tanh", {}, [](auto x, auto) { return tanh(x); }),
  define("hard_tanh", {}, [](auto x, auto) { return clip(x, -1, 1); }),
  define("relu", {}, [](auto x, auto) { return at_least(x, 0); }),
  define("tanh_re", {}, [](auto x, auto) { return tanh(x) + x; }),
  define("elu", {.a = 1}, [](auto x, auto p) { return elu(x, p.a); }),
  define("softplus", {}, [](auto x, auto) { return softplus(x); }),
  define("leaky_relu", {.a = 0.01}, [](auto x, auto p) { return rectify(x, p.a * x); }),
  define("scaled_elu", {.a = 1}, [](auto x, auto p) { return kSeluScale * elu(x, p.a); }),
  define("relu6", {}, [](auto x, auto) { return clip(x, 0, 6); }),
  alias("htan1", "hard_tanh"),
  define("sine", {}, [](auto x, auto) { return sin(x); }),
  define("asin", {}, [](auto x, auto) { return asin(clip(x, -1, 1)); }),
  define("cosine", {}, [](auto x, auto) { return cos(x); }),
  alias("sexp", "softplus"),
  define("mish", {}, [](auto x, auto) { return mish(x); }),
  alias("isrlu", "swish", {.b = 1.5}),
  define<kSlopePerNeuron>("rrelu", {.a = (1.0 / 8 + 1.0 / 3) / 2, .fixed = true},
                          [](auto x, auto p) { return rectify(x, p.a * x); }),
  define("gelu", {}, [](auto x, auto) { return gelu(x); }),
  alias("selu", "scaled_elu", {.a = kSeluAlpha}),
  define("isru", {.a = 1, .least_a = 0}, [](auto x, auto p) { return isru(x, p.a); }),
  alias("arelu", "leaky_relu", {.a = 0.1}),
  define("belu", {}, [](auto x, auto) { return bent_identity(x); }),
  define("max_elu", {.a = 1},
         [](auto x, auto p) { return at_least(x, scaled_exp_minus_one(x, p.a)); }),
  define("telu", {.a = 1, .same_as = "elu"},
         [](auto x, auto p) { return rectify(x, decay(x).times_minus_one(p.a)); }),
  define("scelu", {.a = 1}, [](auto x, auto p) { return rectify(x, decay(x).times(p.a)); }),
  define("seslu", {.a = 1, .b = 1},
         [](auto x, auto p) { return rectify(x, p.a * sin_of_product(p.b, at_most(x, 0))); }),
  define("sqnl", {}, [](auto x, auto) {
    const auto c = clip(x, -2, 2);
    return c * mul_add(abs(c), -0.25, 1);
  }),
  alias("soft_clip", "hard_tanh"),
  define("sine_relu", {}, [](auto x, auto) { return at_least(sin(x), 0); }),
  define("resqrt", {}, [](auto x, auto) { return sqrt(at_least(x, 0)); }),
  alias("silu", "swish", {.b = 1}),
  // The paper's 36 end here. The rest are those of the first ELM papers, under MATLAB's names.
  define("gaussian", {}, [](auto x, auto) { return gaussian(x); }),
  alias("radbas", "gaussian"),
  define("tribas", {}, [](auto x, auto) { return at_least(-abs(x) + 1, 0); }),
  alias("hardlim", "binary_step"),
};
// clang-format on

}  // namespace

constinit const Catalogue FASTELM_CATALOGUE{
    kDefinitions,     sizeof kDefinitions / sizeof(Definition),
    multiply<double>, multiply<float>,
    hash_row<double>, hash_row<float>};

}  // namespace fastelm::simd
