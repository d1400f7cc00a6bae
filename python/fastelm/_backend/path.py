"""The cross-validated path: held-out outputs for nested widths, from a hidden matrix."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastelm import _core
from fastelm._backend.linalg import check_targets, column_major, finite_result, report_trace
from fastelm._backend.validation import (
    as_float_array,
    as_widths,
    check_flag,
    check_penalties,
    check_weights,
    shared_array,
    user_matrix,
)
from fastelm._runtime.resources import require_memory, resolve_threads
from fastelm._runtime.team import team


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
    T, request = column_major(T), _core.Request(sizes, alphas, fit_intercept, False, routes)
    shape = _core.Shape(len(H), np.bincount(fold_ids + 1)[1:].tolist(), sizes[-1], T.shape[1])
    require_memory(
        _core.footprint(shape, request, resolve_threads(n_threads))[0]
        + T.nbytes * len(sizes) * len(alphas),
        f"a path over {len(sizes):,} widths up to {sizes[-1]:,} on {len(H):,} rows",
        "use fewer rows, or fewer or smaller sizes",
    )
    with team(n_threads) as t:
        rows = user_matrix(H[:, : sizes[-1]])
        outputs, trace = _core.cv_path(t, rows, T, weights, fold_ids, request)
    report_trace(f"cv_path on {len(T)} rows", trace)
    return outputs.T.reshape(len(alphas), len(sizes), len(T), -1)


def _number_folds(fold_ids: ArrayLike, n_rows: int) -> NDArray[np.int64]:
    labels = np.asarray(shared_array(fold_ids, "fold_ids"))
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
    alpha: ArrayLike = 0.0,
    *,
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> NDArray[Any]:
    """Out-of-fold outputs (len(sizes), N, M) of the models on the first `size` columns of H.

    H is (N, L), T is (N, M) or (N,), and `fold_ids` (N,) names each row's fold. For every size
    and fold the result is `H_test @ solve(H_train, T_train, alpha)`, at a small fraction of
    the cost of those refits. float32 is computed as float64, and returned as float32.

    A list of penalties adds a first axis. With `fit_intercept` each model has an intercept, which
    is not penalised. `sample_weight` (N,) weighs the rows in training; a row of weight zero trains
    nothing, and still gets its outputs.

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
    targets = check_targets(T, len(H))
    alphas, listed = check_penalties(alpha)
    fit_intercept = check_flag(fit_intercept, "fit_intercept")
    folds = _number_folds(fold_ids, len(H))
    weights = None if sample_weight is None else check_weights(sample_weight, len(H))
    if weights is not None and len(np.unique(folds[weights > 0])) < 2:
        raise ValueError(
            "sample_weight leaves a fold with no weight to train on; give a positive weight to "
            "rows of at least two folds"
        )
    widths, order = np.unique(as_widths(sizes, "sizes"), return_inverse=True)
    if widths[-1] > H.shape[1]:
        raise ValueError(f"sizes go up to {widths[-1]}, but H has only {H.shape[1]} columns")
    outputs = held_out_outputs(
        H,
        targets,
        widths.tolist(),
        folds,
        alphas,
        n_threads,
        fit_intercept=fit_intercept,
        weights=weights,
    )
    if not np.array_equal(order, np.arange(len(widths))):
        outputs = outputs[:, order]
    return finite_result(outputs if listed else outputs[0], H.dtype, "an output")
