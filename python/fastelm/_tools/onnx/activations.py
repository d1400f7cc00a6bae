"""The formula of each built-in activation, as in cpp/fastelm/simd/catalogue.cpp."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastelm._backend.activation import Activation, CustomActivation, canonical, takes_slopes
from fastelm._tools.onnx.functions import (
    asin,
    cos,
    exp,
    expm1_below_zero,
    normal_tail,
    sigmoid,
    sin,
    softplus,
    sqrt,
    tanh,
)
from fastelm._tools.onnx.graph import Tensor, where

_SELU_SCALE = 1.0507009873554805


def _rectify(x: Tensor, below: Tensor) -> Tensor:
    return where(x < 0, below, x)


def _leaky(x: Tensor, a: Any) -> Tensor:
    return x.at_least(0) + a * x.at_most(0)


def _elu(x: Tensor, a: float) -> Tensor:
    return x.at_least(0) + a * expm1_below_zero(x)


def _scaled_exp_minus_one(x: Tensor, a: float) -> Tensor:
    """a e^x - 1. Written with e^(x / 2) twice, it is finite wherever the result is."""
    root = exp(x.at_most(1400) * 0.5)
    return a * root * root - 1


def _gelu(x: Tensor) -> Tensor:
    t = abs(x).at_most(40)
    return x.at_least(0) - t * normal_tail(t)


def _isru(x: Tensor, a: float) -> Tensor:
    if a == 0:
        return x
    c = x.clip(-(2**30) / a**0.5, 2**30 / a**0.5)  # flat to rounding, long before a x^2 overflows
    return c / sqrt(a * c * c + 1)


def _bent_identity(x: Tensor) -> Tensor:
    c = x.clip(-(2**60), 2**60)
    return x * (0.5 * c / (sqrt(c * c + 1) + 1) + 1)


def _seslu(x: Tensor, a: float, b: float) -> Tensor:
    angle = b * x  # where this overflows, the core takes x itself
    return _rectify(x, a * sin(where(abs(angle) < np.inf, angle, x)))


def _sqnl(x: Tensor) -> Tensor:
    c = x.clip(-2, 2)
    return c * (1 - 0.25 * abs(c))


# Each takes x and the parameters a and b. An alias has no entry: `canonical` gives its original.
FORMULAS: dict[str, Callable[[Tensor, Any, Any], Tensor]] = {
    "identity": lambda x, a, b: x,
    "binary_step": lambda x, a, b: (x >= 0).cast(np.float64),
    "sigmoid": lambda x, a, b: sigmoid(x),
    "swish": lambda x, a, b: x * sigmoid(b * x),
    "elish": lambda x, a, b: _elu(x, 1) * sigmoid(x),
    "tanh": lambda x, a, b: tanh(x),
    "hard_tanh": lambda x, a, b: x.clip(-1, 1),
    "relu": lambda x, a, b: x.at_least(0),
    "tanh_re": lambda x, a, b: tanh(x) + x,
    "elu": lambda x, a, b: _elu(x, a),
    "softplus": lambda x, a, b: softplus(x),
    "leaky_relu": lambda x, a, b: _leaky(x, a),
    "scaled_elu": lambda x, a, b: _SELU_SCALE * _elu(x, a),
    "relu6": lambda x, a, b: x.clip(0, 6),
    "sine": lambda x, a, b: sin(x),
    "asin": lambda x, a, b: asin(x.clip(-1, 1)),
    "cosine": lambda x, a, b: cos(x),
    "mish": lambda x, a, b: x * tanh(softplus(x)),
    "rrelu": lambda x, a, b: _leaky(x, a),
    "gelu": lambda x, a, b: _gelu(x),
    "isru": lambda x, a, b: _isru(x, a),
    "belu": lambda x, a, b: _bent_identity(x),
    "max_elu": lambda x, a, b: x.at_least(_scaled_exp_minus_one(x, a)),
    "telu": lambda x, a, b: _rectify(x, a * expm1_below_zero(x) + (a - 1)),
    "scelu": lambda x, a, b: _rectify(x, a * exp(x.at_most(0))),
    "seslu": _seslu,
    "sqnl": lambda x, a, b: _sqnl(x),
    "sine_relu": lambda x, a, b: sin(x).at_least(0),
    "resqrt": lambda x, a, b: sqrt(x.at_least(0)),
    "gaussian": lambda x, a, b: exp(-x * x),
    "tribas": lambda x, a, b: (1 - abs(x)).at_least(0),
}


def activate(x: Tensor, activation: Activation, slopes: np.ndarray | Tensor) -> Tensor:
    if isinstance(activation, CustomActivation):
        raise ValueError(
            f"the activation {activation.name!r} is a Python function, which ONNX cannot hold; "
            "fit with a built-in activation to export"
        )
    f = canonical(activation)
    return FORMULAS[f.name](x, slopes if takes_slopes(f) else f.a, f.b)
