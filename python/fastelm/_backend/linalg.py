"""Least squares on a hidden matrix: the pseudo-inverse, and one fit."""

from __future__ import annotations

import logging
import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastelm import _core
from fastelm._backend.validation import as_float_array, check_penalty
from fastelm._runtime.resources import require_memory
from fastelm._runtime.team import team

_TRACE = logging.getLogger("fastelm.trace")


def column_major(array: NDArray[Any]) -> NDArray[np.float64]:
    return np.asfortranarray(array.reshape(len(array), -1), dtype=np.float64)


def _relative_cutoff(shape: tuple[int, ...], dtype: np.dtype[Any], rcond: float | None) -> float:
    if rcond is not None:
        return check_penalty(rcond, "rcond")
    factorisation_noise = max(shape) * float(np.finfo(np.float64).eps)
    if dtype == np.float64:
        return factorisation_noise
    # float32 data is factorised in float64, so its only larger noise is its own rounding. That
    # is at most eps/2 |H|_F however many rows there are, and in practice below eps sigma_max.
    return max(float(np.finfo(np.float32).eps), factorisation_noise)


def _require_room(H: ArrayLike, core_bytes: Callable[[int, int], float], what: str) -> None:
    """For the core and a column-major copy of H, before reading a matrix too large to use."""
    if len(shape := list(getattr(H, "shape", ()))) == 2:
        what = f"{what} of a {shape[0]:,} x {shape[1]:,} matrix"
        require_memory(core_bytes(*shape) + 8 * math.prod(shape), what, "use fewer rows or neurons")


def check_targets(T: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    targets = as_float_array(T, "T", ndim=(1, 2))
    if len(targets) != n_rows:
        raise ValueError(f"H has {n_rows} rows but T has {len(targets)}; they must match")
    return targets


def finite_result(result: NDArray[Any], dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        result = result.astype(dtype, copy=False)
    if not np.isfinite(result).all():
        raise ValueError(f"{what} overflows {dtype}; rescale the input")
    return result


def pinv(H: ArrayLike, rcond: float | None = None, *, n_threads: int | None = None) -> NDArray[Any]:
    """The Moore-Penrose pseudo-inverse (L, N) of H (N, L), by SVD.

    Singular values up to `rcond * sigma_max` count as zero. `rcond` defaults to `max(N, L) * eps`
    in float64. float32 is factorised in float64 and returned as float32, and its default is
    float32's eps, whatever the size.

    Examples
    --------
    >>> import fastelm
    >>> fastelm.pinv([[1.0, 1.0], [1.0, 1.0]])
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    _require_room(H, _core.pinv_bytes, "the SVD")
    H = as_float_array(H, "H", ndim=2, keep_float32=True)
    cutoff = _relative_cutoff(H.shape, H.dtype, rcond)
    with team(n_threads, threaded_blas=True) as t:
        inverse = _core.pinv(t, column_major(H), cutoff)
    return finite_result(inverse, H.dtype, "the pseudo-inverse of H")


def solve(
    H: ArrayLike,
    T: ArrayLike,
    alpha: float = 0.0,
    rcond: float | None = None,
    *,
    n_threads: int | None = None,
) -> NDArray[Any]:
    """The least-norm beta that minimises `|H beta - T|^2 + alpha |beta|^2`.

    H is (N, L) and T is (N, M) or (N,); beta is (L, M) or (L,), in H's precision. With
    `alpha=0` it is `pinv(H, rcond) @ T`, by Cholesky or QR where those provably give the same.

    Examples
    --------
    Two equal columns share the weight, and a penalty shrinks it:

    >>> import fastelm
    >>> H, t = [[1.0, 1.0], [2.0, 2.0]], [2.0, 4.0]
    >>> fastelm.solve(H, t)
    array([1., 1.])
    >>> fastelm.solve(H, t, alpha=10)
    array([0.5, 0.5])
    """
    _require_room(H, _core.solve_bytes, "the least-squares fit")
    H = as_float_array(H, "H", ndim=2, keep_float32=True)
    targets = check_targets(T, len(H))
    alpha = check_penalty(alpha)
    # A ridge damps the noise that float32's cutoff is there to drop.
    cutoff = _relative_cutoff(H.shape, np.dtype(float) if alpha > 0 else H.dtype, rcond)
    with team(n_threads) as t:
        beta, trace = _core.solve(t, column_major(H), column_major(targets), alpha, cutoff)
    report_trace(f"solve on {len(H)} rows", trace)
    return finite_result(beta.reshape(-1, *targets.shape[1:]), H.dtype, "beta")


def _describe(step: _core.PathStep) -> str:
    first, last, count = step.widths[0], step.widths[-1], len(step.widths)
    widths = f"width {first}" if count == 1 else f"{count} widths from {first} to {last}"
    fold = f" for fold {step.fold} alone" if step.fold >= 0 else ""
    alpha = f" at alpha={step.alpha:g}" if step.alpha > 0 else ""
    subject = widths + alpha + fold
    return f"{step.route} {step.verdict} {subject} in {step.seconds:.3f} s: {step.reason}"


def report_trace(title: str, steps: Sequence[_core.PathStep]) -> None:
    """Log a path's steps as one record, and print them if FASTELM_TRACE is set."""
    printed = os.environ.get("FASTELM_TRACE", "0") not in ("", "0")
    if printed or _TRACE.isEnabledFor(logging.DEBUG):
        text = "\n  ".join([f"{title}:", *map(_describe, steps)])
        _TRACE.debug(text, extra={"steps": steps})
        if printed:
            sys.stderr.write(text + "\n")
