"""Running a user's activation function, and telling one such function from another."""

import hashlib
import math
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastelm import _core

Function = Callable[[NDArray[np.float64]], Any]

# The points at which a function is examined: closely where neurons work, and sparsely elsewhere.
# They are part of the file format. The far ones get a call of their own, since they may overflow.
_NEAR = np.concatenate([np.arange(-2000, 2001) / 199, np.arange(-10.0, 11.0)])
_FAR = np.ldexp(np.arange(-31, 32, 2) / 17, np.arange(-20, 21)[:, None]).ravel()
# Results are rounded to this many bits, so that the last digits of a machine's `exp` do not count.
# A far smaller change in the function still moves some of the thousands of values across a step.
_KEPT_BITS, _LEAST_EXPONENT = 16, -4

# A few NumPy operations take 5 to 30 ns a value, and a Python loop takes 100 ns or more.
_SLOW_SECONDS_PER_VALUE = 60e-9
_NOTICEABLE_SECONDS = 0.5


class ActivationError(_core.HiddenOverflowError):
    """A user's function failed. Like an overflow, it fails one candidate and not a whole search."""


def fingerprint_of(function: Function) -> str:
    """A digest of what the function computes. Its source text and its name play no part."""
    digest = hashlib.sha256()
    for points in (_NEAR, _FAR):
        try:
            values = _evaluate(function, points.copy())
        except Exception as error:
            digest.update(type(error).__name__.encode())
            continue
        values = np.nan_to_num(values, nan=-math.pi * 1e300, posinf=1e301, neginf=-1e301)
        shift = _KEPT_BITS - np.maximum(np.frexp(values)[1], _LEAST_EXPONENT)
        with np.errstate(over="ignore"):
            rounded = np.ldexp(np.rint(np.ldexp(values, shift)), -shift) + 0.0  # -0.0 becomes 0.0
        digest.update(rounded.astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def _evaluate(function: Function, z: NDArray[np.float64]) -> NDArray[np.float64]:
    shape = z.shape
    with np.errstate(all="ignore"):  # 1 / (1 + exp(-z)) overflows on its way to the right result
        values = np.asarray(function(z))
    if values.dtype.kind not in "biuf" or values.shape != shape:
        raise ValueError(
            f"it returned {values.dtype} of shape {values.shape} for an array of shape {shape}, "
            "where a real number for each element is needed"
        )
    return values.astype(np.float64, copy=False)


class Runner:
    """Calls a user's function for the core, from any thread, and reports how it misbehaves."""

    def __init__(self, name: str, function: Function | None) -> None:
        self.name, self.function = name, function
        self.seconds = 0.0  # spent in the function, summed over threads
        self._best_pace = math.inf  # a busy machine slows some calls, but not the best one
        self._examined = self._warned = False

    def __call__(self, z: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.function is None:
            raise ActivationError(
                f"the custom activation {self.name!r} is code, which a file does not hold; pass it "
                f"in Python, as fastelm.load(path, activations={{{self.name!r}: function}})"
            )
        start = time.perf_counter()
        try:
            values = _evaluate(self.function, z)
        except MemoryError:
            raise
        except Exception as error:
            raise ActivationError(
                f"the activation {self.name!r} failed with {type(error).__name__}: {error}"
            ) from error
        self._note_time(time.perf_counter() - start, len(values))
        return values

    def for_layer(self, z: NDArray[np.float64]) -> NDArray[np.float64]:
        """The same for finite `z`, where the results must be finite too."""
        values = self(z)
        if not np.isfinite(values).all():
            kind = "NaN" if np.isnan(values).any() else "an infinity"
            raise ActivationError(
                f"the activation {self.name!r} failed: it gave {kind} for a finite input; define "
                "it for every real number, scale the features or lower weight_scale"
            )
        return values

    def require_elementwise(self) -> None:
        """The core passes values in blocks of its own choosing, which must not change a result."""
        if self._examined:
            return
        some = np.arange(len(_NEAR) // 3, len(_NEAR) // 2 + 300)[::-1]
        whole = self(_NEAR.copy())[some]
        if not np.allclose(self(_NEAR[some]), whole, rtol=1e-5, atol=1e-7, equal_nan=True):
            raise ActivationError(
                f"the activation {self.name!r} failed: its result for an element depends on the "
                "other elements, or on chance; it must be a function of one number, as np.tanh is"
            )
        self._examined = True

    def _note_time(self, seconds: float, n_values: int) -> None:
        self.seconds += seconds
        self._best_pace = min(self._best_pace, seconds / max(n_values, 1))
        slow = self._best_pace > _SLOW_SECONDS_PER_VALUE and self.seconds > _NOTICEABLE_SECONDS
        if slow and self._examined and not self._warned:
            self._warned = True
            warnings.warn(
                f"the activation {self.name!r} is slow: it takes {self._best_pace * 1e9:,.0f} ns a "
                "value, where a built-in one takes about 2; write it with operations on whole "
                "NumPy arrays, without a Python loop or np.vectorize",
                RuntimeWarning,
                stacklevel=1,
            )
