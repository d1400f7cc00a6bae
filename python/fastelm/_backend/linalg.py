"""Least squares on a hidden matrix: the pseudo-inverse, and one fit."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastelm import _core
from fastelm._backend.validation import (
    as_float_array,
    as_real_array,
    check_penalties,
    check_penalty,
    check_weights,
    require_all_finite,
    require_some_weight,
    user_matrix,
)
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


def _require_room(H: NDArray[Any], n_bytes: float, what: str) -> None:
    what = f"{what} of a {H.shape[0]:,} x {H.shape[1]:,} matrix"
    require_memory(n_bytes, what, "use fewer rows or neurons")


@contextmanager
def _naming_gaps(**arrays: NDArray[Any]) -> Iterator[None]:
    """The core notices a NaN or an infinity as it works, which spares a pass over the arrays."""
    try:
        yield
    except _core.NotFiniteError:
        require_all_finite(**arrays)
        raise


def check_targets(T: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    targets = as_float_array(T, "T", ndim=(1, 2))
    require_same_rows(targets, n_rows)
    return targets


def require_same_rows(T: NDArray[Any], n_rows: int) -> None:
    if len(T) != n_rows:
        raise ValueError(f"H has {n_rows} rows but T has {len(T)}; they must match")


def finite_result(result: NDArray[Any], dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        result = result.astype(dtype, copy=False)
    if not np.isfinite(result).all():
        raise ValueError(f"{what} overflows {dtype}; rescale the input")
    return result


def pinv(H: ArrayLike, rcond: float | None = None, *, n_threads: int | None = None) -> NDArray[Any]:
    """The Moore-Penrose pseudo-inverse (L, N) of H (N, L): the SVD's, to its own rounding error.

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
    H = as_real_array(H, "H", ndim=2, keep_float32=True)
    _require_room(H, _core.pinv_bytes(*H.shape), "the pseudo-inverse")
    cutoff = _relative_cutoff(H.shape, H.dtype, rcond)
    with team(n_threads) as t, _naming_gaps(H=H):
        inverse, trace = _core.pinv_of_tall(t, user_matrix(H), cutoff)
    report_trace(f"pinv of {len(H)} rows", trace)
    inverse = inverse.T if H.shape[0] < H.shape[1] else inverse
    return finite_result(inverse, H.dtype, "the pseudo-inverse of H")


def solve(
    H: ArrayLike,
    T: ArrayLike,
    alpha: float | Iterable[float] = 0.0,
    rcond: float | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> NDArray[Any]:
    """The least-norm beta that minimises `sum_i w_i |H_i beta - T_i|^2 + alpha |beta|^2`.

    H is (N, L) and T is (N, M) or (N,); beta is (L, M) or (L,), in H's precision. With `alpha=0`
    and no weights it is `pinv(H, rcond) @ T`. A list of penalties adds a first axis, and they
    share one H'H.

    Examples
    --------
    Two equal columns share the weight, and a penalty shrinks it:

    >>> import fastelm
    >>> H, t = [[1.0, 1.0], [2.0, 2.0]], [2.0, 4.0]
    >>> fastelm.solve(H, t)
    array([1., 1.])
    >>> fastelm.solve(H, t, alpha=[10, 30])
    array([[0.5 , 0.5 ],
           [0.25, 0.25]])
    """
    H = as_real_array(H, "H", ndim=2, keep_float32=True)
    T = as_real_array(T, "T", ndim=(1, 2), keep_float32=True)
    require_same_rows(T, len(H))
    (alphas, listed), targets = check_penalties(alpha), T.reshape(len(T), -1)
    require_bytes = partial(_require_room, H, what="the least-squares fit")
    weights = np.empty(0)
    if sample_weight is not None:
        require_some_weight(weights := check_weights(sample_weight, len(H)))
    # A ridge damps the noise that float32's cutoff is there to drop.
    cutoffs = {
        a: _relative_cutoff(H.shape, np.dtype(float) if a else H.dtype, rcond) for a in alphas
    }
    betas: dict[float, NDArray[Any]] = {}
    for cutoff in set(cutoffs.values()):
        some = [each for each in cutoffs if cutoffs[each] == cutoff]
        with team(n_threads) as t, _naming_gaps(H=H, T=T):
            found, trace = _core.solve(
                t, user_matrix(H), user_matrix(targets), weights, some, cutoff, require_bytes
            )
        report_trace(f"solve on {len(H)} rows", trace)
        betas |= zip(some, (beta.reshape(-1, *T.shape[1:]) for beta in found), strict=True)
    beta = np.stack([betas[each] for each in alphas]) if listed else betas[alphas[0]]
    return finite_result(beta, H.dtype, "beta")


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
