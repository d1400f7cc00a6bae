"""The array functions."""

import numpy as np

import fastelm
from fastelm._tools.bench.jobs import plain
from fastelm._tools.bench.jobs.job import (
    SEED,
    WELL,
    Job,
    Peer,
    features,
    least_squares,
    relative_difference,
)

_ROUNDING = {"float64": 1e-12, "float32": 1e-4}
# The weights of an ill-conditioned H are far less certain than its fitted values, so those count.
_FITTED_TOLERANCE = 1e-6
_ALPHA = 100.0


def activate(activation: str, n_values: int, dtype: str = "float64") -> Job:
    z = features(n_values, 1, dtype)[:, 0]
    return Job(
        f"activate, {activation}{_precision(dtype)}",
        (n_values,),
        lambda threads: fastelm.activate(z, activation, n_threads=threads),
        Peer("NumPy", lambda: plain.ACTIVATIONS[activation](z), _ROUNDING[dtype]),
    )


def hidden(n_rows: int, n_features: int, width: int, dtype: str = "float64") -> Job:
    X = features(n_rows, n_features, dtype)
    W, b = fastelm.random_layer(n_features, width, SEED, dtype=dtype)
    return Job(
        f"hidden{', one row' * (n_rows == 1)}{_precision(dtype)}",
        (n_rows, n_features, width),
        lambda threads: fastelm.hidden(X, W, b, "relu", n_threads=threads),
        Peer("NumPy", lambda: plain.hidden(X, W, b, "relu"), _ROUNDING[dtype]),
        flops=2 * n_rows * n_features * width * (dtype == "float64" and n_rows > 1),
    )


def pinv(n_rows: int, width: int, kind: str) -> Job:
    H, T = least_squares(n_rows, width, kind)
    return Job(
        f"pinv, {kind}",
        H.shape,
        lambda threads: fastelm.pinv(H, n_threads=threads),
        Peer(
            "numpy.linalg.pinv",
            lambda: plain.pinv(H),
            _FITTED_TOLERANCE,
            lambda ours, theirs: relative_difference(H @ (ours @ T), H @ (theirs @ T)),
        ),
        # H'H, its inverse, and the product of that with H'.
        flops=(3 * n_rows * width**2 + width**3) * (kind == WELL),
    )


def solve(n_rows: int, width: int, kind: str) -> Job:
    H, T = least_squares(n_rows, width, kind)
    return Job(
        f"solve, {kind}",
        H.shape,
        lambda threads: fastelm.solve(H, T, n_threads=threads),
        Peer(
            "numpy.linalg.lstsq",
            lambda: np.linalg.lstsq(H, T)[0],
            _FITTED_TOLERANCE,
            lambda ours, theirs: relative_difference(H @ ours, H @ theirs),
        ),
        flops=normal_equations_flops(*H.shape) * (kind == WELL),
    )


def ridge(n_rows: int, width: int, dtype: str = "float64") -> Job:
    H, T = least_squares(n_rows, width, WELL, dtype)
    return Job(
        f"solve, ridge{_precision(dtype)}",
        H.shape,
        lambda threads: fastelm.solve(H, T, _ALPHA, n_threads=threads),
        # The normal equations lose digits that we keep.
        Peer("SciPy's Cholesky", lambda: plain.ridges(H, T, [_ALPHA])[0], 100 * _ROUNDING[dtype]),
        flops=normal_equations_flops(*H.shape) * (dtype == "float64"),
    )


def evidence(n_rows: int, width: int) -> Job:
    H, T = least_squares(n_rows, width, WELL)
    alphas, sums = np.logspace(-4, 4, 17), fastelm.Evidence
    return Job(
        f"Evidence, {len(alphas)} penalties",
        H.shape,
        lambda threads: sums(n_threads=threads).add(H, T).solve(alphas)[0],
        Peer("SciPy's Cholesky", lambda: plain.ridges(H, T, alphas), 1e-8),
    )


def normal_equations_flops(n_rows: int, width: int) -> float:
    """Those of H'H and its Cholesky factor."""
    return n_rows * width**2 + width**3 / 3


def _precision(dtype: str) -> str:
    return "" if dtype == "float64" else f", {dtype}"
