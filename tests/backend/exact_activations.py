"""The activations in mpmath, and the kernels' errors against them in units in the last place.

Run as a script, it prints the largest error of each on a denser sample than the tests take.
"""

from functools import cache

import mpmath as mp
import numpy as np

from fastelm import Activation, _core

LEVELS = _core.supported_instruction_sets()
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
FAR = 10_000  # e^-FAR is nothing even beside the smallest float, and mpmath is slow further out


def clip(x, low=-1, high=1):
    return min(max(x, low), high)


def exp(x):
    return mp.exp(clip(x, -FAR, FAR))


def expm1(x):
    return mp.expm1(clip(x, -FAR, FAR))


def sigmoid(x):
    return 1 / (1 + exp(-x))


def softplus(x):
    return max(x, 0) + mp.log1p(exp(-abs(x)))


def elu(x, a=1):
    return x if x >= 0 else a * expm1(x)


def scaled_exp_minus_one(x, a):
    return expm1(x) if a == 1 else a * exp(x) - 1


EXACT = {
    "identity": lambda x: x,
    "binary_step": lambda x: int(x >= 0),
    "sigmoid": sigmoid,
    "swish": lambda x, b: x * sigmoid(b * x),
    "elish": lambda x: elu(x) * sigmoid(x),
    "tanh": lambda x: mp.tanh(clip(x, -FAR, FAR)),
    "hard_tanh": clip,
    "relu": lambda x: max(x, 0),
    "tanh_re": lambda x: mp.tanh(clip(x, -FAR, FAR)) + x,
    "elu": elu,
    "softplus": softplus,
    "leaky_relu": lambda x, a: x if x >= 0 else a * x,
    "scaled_elu": lambda x, a: SELU_SCALE * elu(x, a),
    "relu6": lambda x: clip(x, 0, 6),
    "htan1": clip,
    "sine": mp.sin,
    "asin": lambda x: mp.asin(clip(x)),
    "cosine": mp.cos,
    "sexp": softplus,
    "mish": lambda x: x * mp.tanh(min(softplus(x), FAR)),
    "isrlu": lambda x: x * sigmoid(1.5 * x),
    "rrelu": lambda x: x if x >= 0 else x * 11 / 48,
    "gelu": lambda x: x * mp.ncdf(clip(x, -100, 100)),
    "selu": lambda x: SELU_SCALE * elu(x, SELU_ALPHA),
    "isru": lambda x, a: x / mp.sqrt(1 + a * x * x),
    "arelu": lambda x: x if x >= 0 else x / 10,
    "belu": lambda x: (mp.hypot(x, 1) - 1) / 2 + x,
    "max_elu": lambda x, a: max(x, scaled_exp_minus_one(x, a)),
    "telu": lambda x, a: x if x >= 0 else scaled_exp_minus_one(x, a),
    "scelu": lambda x, a: x if x >= 0 else a * exp(x),
    "seslu": lambda x, a, b: x if x >= 0 else a * mp.sin(b * x),
    "sqnl": lambda x: clip(x, -2, 2) * (1 - min(abs(x), mp.mpf(2)) / 4),
    "soft_clip": clip,
    "sine_relu": lambda x: max(mp.sin(x), 0),
    "resqrt": lambda x: mp.sqrt(max(x, 0)),
    "silu": lambda x: x * sigmoid(x),
    "gaussian": lambda x: exp(-x * x),
    "radbas": lambda x: exp(-x * x),
    "tribas": lambda x: max(1 - abs(x), 0),
    "hardlim": lambda x: int(x >= 0),
}


def run_kernel(activation, z, level):
    out = np.empty_like(z)
    function = _core.Activation(activation.name, activation.a, activation.b, level)
    _core.activate(_core.Team(1, False), function, z, out)
    return out


@cache
def sample(dtype, n=100):
    """About 12 n arguments over the whole finite range, crowded where kernels go wrong."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    underflow, overflow = -np.log(float(info.smallest_subnormal)), np.log(float(info.max))
    seams = [0.5, 1, 2, 6, 15, 20, 40, 170, 1400, 2.5e4, 1.3e7, np.log(2) / 2, np.pi / 4]
    seams = np.array([*seams, overflow, underflow, info.tiny], dtype)
    # The float64 and the float32 that lie closest to a multiple of pi / 2.
    hardest_angle = 6381956970095103 * 2.0**797 if dtype == np.float64 else 16367173 * 2.0**72
    magnitudes = [
        rng.uniform(0, 4, 2 * n),
        rng.uniform(0, 1.03 * np.sqrt(2 * underflow), n),  # to the end of gelu's tail
        np.exp(rng.uniform(-underflow, overflow, n // 2)),
        np.exp(rng.uniform(-20, 20, n // 2)),
        rng.uniform(0.6, 1.03, n) * underflow,
        np.round(np.exp(rng.uniform(0, 17, n))) * (np.pi / 2),
        [0, info.smallest_subnormal, info.max, info.max / 1.6, hardest_angle, 29 * np.pi / 2],
        *(seams, np.nextafter(seams, 0), np.nextafter(seams, np.inf)),
    ]
    positive = np.concatenate(magnitudes).astype(dtype)
    return np.concatenate([positive, -positive])


def in_ulps(amount, beside, dtype):
    info = np.finfo(dtype)
    exponent = max(mp.frexp(beside)[1] - 1, info.minexp) if beside else info.minexp
    return float(mp.ldexp(amount, info.nmant - exponent))


def ulp_errors(activation, z, allowance=lambda x: 0):
    """Errors (level, argument), less an absolute `allowance`. Infinity must be an overflow."""
    dtype, largest = z.dtype.type, float(np.finfo(z.dtype).max)
    parameters = [float(dtype(p)) for p in (activation.a, activation.b) if p is not None]
    results = np.array([run_kernel(activation, z, level) for level in LEVELS])
    errors = np.empty(results.shape)
    with mp.workprec(120):
        for i, x in enumerate(map(mp.mpf, z.tolist())):
            exact = mp.mpf(EXACT[activation.name](x, *parameters))
            for value in np.unique(results[:, i]).tolist():
                if np.isinf(value):
                    error = 0 if abs(exact) > largest and exact * value > 0 else np.inf
                else:
                    error = in_ulps(max(abs(value - exact) - allowance(x), 0), exact, dtype)
                errors[results[:, i] == value, i] = error
    return np.where(np.isnan(results), np.inf, errors)


if __name__ == "__main__":
    for name in EXACT:
        worst = [
            ulp_errors(Activation(name), sample(dtype, 400)).max()
            for dtype in (np.float64, np.float32)
        ]
        print(f"{name:12} float64 {worst[0]:.1f}  float32 {worst[1]:.1f}")
