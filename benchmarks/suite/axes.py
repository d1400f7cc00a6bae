"""The axes and the data that the benchmarks share."""

import os

import numpy as np

ROWS = [500, 2000]
MANY_ROWS = [20_000, 100_000]
WIDTHS = [200, 1000]
LARGEST_WIDTHS = [1000, 3000]
THREADS = [1, 2]
DTYPES = ["float64", "float32"]
LIBRARIES = ["fastelm", "numpy"]
N_FEATURES = 50


def grid(*axes: list) -> tuple[list, ...]:
    """A benchmark's parameters. CI only checks that each one runs, so it takes the first values."""
    return tuple(axis[:1] for axis in axes) if os.environ.get("FASTELM_SMALLEST") else axes


def three_classes(n_rows: int, dtype: str = "float64") -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).standard_normal((n_rows, N_FEATURES), dtype)
    return X, np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-0.5, 0.5])
