"""Elementary functions in float64, for any finite argument.

ONNX Runtime has Erf, Asin, Asinh, Softplus, Elu and others in float32 alone, as older versions have
Cos. So everything here is made of Exp, Log, Sin, Sqrt and Tanh.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx

from fastelm._tools.onnx.graph import Tensor, where

_DEGREE = 22  # enough for float64, in both of the functions that are approximated


def exp(x: Tensor) -> Tensor:
    return x.op("Exp")


def sqrt(x: Tensor) -> Tensor:
    return x.op("Sqrt")


def sin(x: Tensor) -> Tensor:
    return x.op("Sin")


def tanh(x: Tensor) -> Tensor:
    return x.op("Tanh")


def cos(x: Tensor) -> Tensor:
    """Halving x is exact, where adding pi / 2 to a large x would lose its phase."""
    half = sin(x * 0.5)
    return 1 - 2 * half * half


def expm1_below_zero(x: Tensor) -> Tensor:
    """e^min(x, 0) - 1, as 2 t / (1 - t) with t = tanh(x / 2), which does not cancel near zero."""
    t = tanh(x.at_most(0) * 0.5)
    return 2 * t / (1 - t)


def log1p(x: Tensor) -> Tensor:
    """log(1 + x) for x >= 0. The second term puts back what rounding 1 + x has lost."""
    rounded = x + 1
    return rounded.op("Log") + (x - (rounded - 1)) / rounded


def _decay(x: Tensor) -> Tensor:
    """e^-|x|. Exp in ONNX Runtime 1.20 stops falling at 6e-309, which a huge factor would show."""
    return where(abs(x) > 708, 0, exp(-abs(x)))


def sigmoid(x: Tensor) -> Tensor:
    """The numerator is e or 1. Where would miss a branch at every other value, and Max has none."""
    e = _decay(x)
    return e.at_least((x >= 0).cast(np.float64)) / (e + 1)


def softplus(x: Tensor) -> Tensor:
    return x.at_least(0) + log1p(_decay(x))


def asinh(x: Tensor) -> Tensor:
    """log(|x| + sqrt(x^2 + 1)) with the sign of x. Taking out max(|x|, 1) prevents overflow."""
    large, small = abs(x).at_least(1), abs(x).at_most(1)
    rest = small + sqrt(small * small + 1 / (large * large))
    return x.op("Sign") * (large.op("Log") + rest.op("Log"))


def asin(x: Tensor) -> Tensor:
    """For |x| <= 1: 2 atan(u) with u = x / (1 + sqrt(1 - x^2)). atan(u) / u is smooth in u^2."""
    u = x / (1 + sqrt((1 - x) * (1 + x)))
    return u * _polynomial(lambda s: 2 * np.arctan(np.sqrt(s)) / np.sqrt(s), u * u)


def normal_tail(t: Tensor) -> Tensor:
    """Phi(-t) for 0 <= t <= 40. Without its Gaussian factor it is smooth in u = t / (t + 4)."""
    return exp(-0.5 * t * t) * _polynomial(lambda u: erfcx(8**0.5 * u / (1 - u)) / 2, t / (t + 4))


def unit_rows(x: Tensor) -> Tensor:
    """Dividing by a row's largest entry first keeps the squares from overflowing or vanishing."""
    largest = abs(x).per_row("ReduceMax")
    x = x / where(largest > 0, largest, 1)
    return x / sqrt((x * x).per_row("ReduceSum").at_least(1))


def _polynomial(function: Callable[[np.ndarray], np.ndarray], x: Tensor) -> Tensor:
    """The polynomial that equals `function` at the Chebyshev points of [0, 1], by Horner's rule."""
    series = np.polynomial.Chebyshev.interpolate(function, _DEGREE, domain=[0, 1])
    first, second, *rest = np.polynomial.chebyshev.cheb2poly(series.coef)[::-1]
    centred = 2 * x - 1
    result = centred * first + second
    for coefficient in rest:
        result = result * centred + coefficient
    return result
