"""The sweep's time against its floor, on one thread, and `cv_path`'s against the sweep's.

No exact method that is built on H'H can do without making H, one `syrk`, and a Cholesky factor for
each fold and penalty. The floor is the time of those, with SciPy's BLAS and LAPACK.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.linalg import blas, lapack
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import fastelm
from benchmarks.compare.timing import best_of
from fastelm._tools.report.tables import TextTable

SHAPES = [
    (1000, 500),
    (2000, 1000),
    (5000, 500),
    (5000, 2000),
    (10_000, 500),
    (10_000, 2000),
    (15_000, 2500),
]
KINDS = {  # features, activation and penalties
    "well conditioned": (50, "mish", [0.0]),
    "smooth": (4, "sigmoid", [0.0]),
    "kinked": (4, "relu", [0.0]),
    "8 penalties": (50, "mish", np.logspace(-3, 4, 8).tolist()),
}
N_FOLDS, N_WIDTHS = 10, 20


def ratios(n_rows: int, width: int, kind: str, with_path: bool) -> list[float]:
    """The sweep over the floor, and perhaps `cv_path` over the sweep."""
    (n_features, activation, alphas), rng = KINDS[kind], np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=n_rows), [-0.5, 0.5])
    widths = np.arange(1, N_WIDTHS + 1) * width // N_WIDTHS
    hidden = partial(fastelm.hidden, X, *fastelm.random_layer(n_features, width, 0), activation)
    H, sweep = hidden(), partial(fastelm.sweep, X, y, activation, widths, cv=N_FOLDS, alpha=alphas)
    gram = blas.dsyrk(1.0, H.T) + n_rows * np.eye(width, order="F")
    calls = {
        "hidden": partial(hidden, n_threads=1),
        "syrk": partial(blas.dsyrk, 1.0, H.T),
        "factor": partial(lapack.dpotrf, gram, clean=0),
        "sweep": partial(sweep, random_state=0, n_threads=1),
    }
    if with_path:
        folds = np.arange(n_rows) % N_FOLDS
        calls["path"] = partial(fastelm.cv_path, H, np.eye(3)[y], widths, folds, n_threads=1)
    with threadpool_limits(1):
        times = best_of(calls, budget=1.5)
    floor = times["hidden"] + times["syrk"] + N_FOLDS * len(alphas) * times["factor"]
    return [times["sweep"] / floor, *([times["path"] / times["sweep"]] if with_path else [])]


def against_floor(out: Path) -> Iterator[TextTable]:
    rows, cells = [], []
    for shape in SHAPES:
        (first, path), *others = (ratios(*shape, kind, k == 0) for k, kind in enumerate(KINDS))
        cells += [first, *np.ravel(others)]
        rows.append(
            ["{:,} x {:,}".format(*shape), *(f"{x:.2f}" for x in [*cells[-len(KINDS) :], path])]
        )
    yield TextTable(["rows x width", *KINDS, "cv_path against the sweep"], rows)
    yield TextTable(["geometric mean", "worst"], [[f"{gmean(cells):.2f}", f"{max(cells):.2f}"]])
