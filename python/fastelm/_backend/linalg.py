"""Least squares on a hidden matrix: the pseudo-inverse, one fit, and the cross-validated path."""

from __future__ import annotations

import logging
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastelm import _core
from fastelm._backend.validation import as_float_array, as_widths, check_penalty
from fastelm._runtime.resources import require_memory, resolve_threads
from fastelm._runtime.team import team

_TRACE = logging.getLogger("fastelm.trace")


def _column_major(array: NDArray[Any]) -> NDArray[np.float64]:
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


def _check_targets(T: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    targets = as_float_array(T, "T", ndim=(1, 2))
    if len(targets) != n_rows:
        raise ValueError(f"H has {n_rows} rows but T has {len(targets)}; they must match")
    return targets


def _finite_result(result: NDArray[Any], dtype: np.dtype[Any], what: str) -> NDArray[Any]:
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
        inverse = _core.pinv(t, _column_major(H), cutoff)
    return _finite_result(inverse, H.dtype, "the pseudo-inverse of H")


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
    targets = _check_targets(T, len(H))
    alpha = check_penalty(alpha)
    # A ridge damps the noise that float32's cutoff is there to drop.
    cutoff = _relative_cutoff(H.shape, np.dtype(float) if alpha > 0 else H.dtype, rcond)
    with team(n_threads) as t:
        beta, trace = _core.solve(t, _column_major(H), _column_major(targets), alpha, cutoff)
    report_trace(f"solve on {len(H)} rows", trace)
    return _finite_result(beta.reshape(-1, *targets.shape[1:]), H.dtype, "beta")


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


def held_out_outputs(
    H: NDArray[np.floating],
    T: NDArray[np.float64],
    sizes: Sequence[int],
    fold_ids: NDArray[np.int64],
    alphas: Sequence[float],
    n_threads: int | None = None,
    *,
    fit_intercept: bool = False,
    weights: NDArray[np.float64] | None = None,
    routes: _core.Routes = _core.Routes.any,
) -> NDArray[np.float64]:
    """`cv_path` for ascending sizes and folds numbered from 0: (alphas, sizes, N, M).

    Each fold's model minimises `sum_i weights_i |H_i B + c - T_i|^2 + alpha |B|^2` on its training
    rows, with B of least norm, and c = 0 unless `fit_intercept`. Rows of fold -1 always train, and
    their outputs are NaN.
    """
    T, request = _column_major(T), _core.Request(sizes, alphas, fit_intercept, False, routes)
    shape = _core.Shape(len(H), np.bincount(fold_ids + 1)[1:].tolist(), sizes[-1], T.shape[1])
    require_memory(
        _core.footprint(shape, request, resolve_threads(n_threads))[0]
        + T.nbytes * len(sizes) * len(alphas),
        f"a path over {len(sizes):,} widths up to {sizes[-1]:,} on {len(H):,} rows",
        "use fewer rows, or fewer or smaller sizes",
    )
    by_rows = not H.flags.f_contiguous  # the core reads H in the order in which it lies
    H = H if H.dtype == np.float64 and H.flags.forc else H[:, : sizes[-1]]
    with team(n_threads) as t:
        H = _column_major(H.T if by_rows else H)
        outputs, trace = _core.cv_path(t, H, by_rows, T, weights, fold_ids, request)
    report_trace(f"cv_path on {len(T)} rows", trace)
    return outputs.T.reshape(len(alphas), len(sizes), len(T), -1)


def _number_folds(fold_ids: ArrayLike, n_rows: int) -> NDArray[np.int64]:
    labels = np.asarray(fold_ids)
    if labels.shape != (n_rows,):
        raise ValueError(
            f"fold_ids must give one fold for each of the {n_rows} rows of H, "
            f"but has shape {labels.shape}"
        )
    if labels.dtype.kind not in "US":
        values = as_float_array(labels, "fold_ids")
        if (values < 0).any() or (values % 1).any():
            raise ValueError("fold_ids must be whole numbers from 0 up, or names")
    names, numbered = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        raise ValueError("fold_ids names one fold, which leaves no training rows; use at least two")
    return numbered.astype(np.int64)


def cv_path(
    H: ArrayLike,
    T: ArrayLike,
    sizes: int | Iterable[int],
    fold_ids: ArrayLike,
    alpha: float = 0.0,
    *,
    n_threads: int | None = None,
) -> NDArray[Any]:
    """Out-of-fold outputs (len(sizes), N, M) of the models on the first `size` columns of H.

    H is (N, L), T is (N, M) or (N,), and `fold_ids` (N,) names each row's fold. For every size
    and fold the result is `H_test @ solve(H_train, T_train, alpha)`, at a small fraction of
    the cost of those refits. float32 is computed as float64, and returned as float32.

    Examples
    --------
    The held-out error of a model of 2 neurons and one of 20, over five folds:

    >>> import numpy as np
    >>> import fastelm
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> t = np.sin(X[:, 0])
    >>> H = fastelm.hidden(X, *fastelm.random_layer(1, 20, random_state=0), "tanh")
    >>> outputs = fastelm.cv_path(H, t, [2, 20], fold_ids=np.arange(100) % 5)
    >>> ((outputs.reshape(2, 100) - t) ** 2).mean(axis=1).round(2)
    array([0.08, 0.  ])
    """
    H = as_float_array(H, "H", ndim=2, keep_float32=True)
    targets = _check_targets(T, len(H))
    alpha = check_penalty(alpha)
    folds = _number_folds(fold_ids, len(H))
    widths, order = np.unique(as_widths(sizes, "sizes"), return_inverse=True)
    if widths[-1] > H.shape[1]:
        raise ValueError(f"sizes go up to {widths[-1]}, but H has only {H.shape[1]} columns")
    [outputs] = held_out_outputs(H, targets, widths.tolist(), folds, [alpha], n_threads)
    if not np.array_equal(order, np.arange(len(widths))):
        outputs = outputs[order]
    return _finite_result(outputs, H.dtype, "an output")
