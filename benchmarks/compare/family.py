"""RVFL, stacked layers and kernel ELM against the packages that fit the same models."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

import fastelm
from benchmarks.compare.timing import Call, best_of
from benchmarks.suite.axes import three_classes
from fastelm._tools.report.tables import TextTable

# Rows, neurons a layer, layers and the penalty. A penalty of 0 is the pseudo-inverse.
NETWORKS = [
    (1_000, 200, 1, 1.0),
    (20_000, 500, 1, 1.0),
    (5_000, 500, 1, 0.0),
    (20_000, 200, 3, 1.0),
    (5_000, 500, 3, 1.0),
]
KERNEL_ROWS = [500, 2000]
PENALTIES = np.logspace(-4, 2, 7)


def against_peers(out: Path) -> Iterator[TextTable]:
    rows = [[*network, *rvfl(*network)] for network in NETWORKS]
    header = ["rows", "L", "depth", "alpha", "fit", "gfdl", "ratio", "predict", "gfdl", "ratio"]
    yield TextTable(header, rows, n_labels=0)
    header = ["rows", "fit", "GridSearchCV", "ratio", "R²", "its R²"]
    yield TextTable(header, [[n_rows, *kernel(n_rows)] for n_rows in KERNEL_ROWS], n_labels=0)


def compared(ours: Call, theirs: Call, rounds: int) -> list[str]:
    # OpenBLAS's threads spin after a call and would slow ours, so the two take no turns.
    [peer], [own] = (best_of({"": call}, 0.3, rounds).values() for call in (theirs, ours))
    return [f"{own:.3g} s", f"{peer:.3g} s", f"{peer / own:.1f}x"]


def rvfl(n_rows: int, width: int, depth: int, alpha: float) -> list[str]:
    from gfdl.model import GFDLClassifier  # it needs Python 3.12, which the other parts do not

    X, y = three_classes(n_rows)
    ours = fastelm.ELMClassifier(
        width, "sigmoid", alpha=alpha, fit_intercept=False, direct_links=True, depth=depth
    )
    theirs = GFDLClassifier((width,) * depth, "sigmoid", "lecun_uniform", reg_alpha=alpha or None)
    fits = compared(partial(ours.fit, X, y), partial(theirs.fit, X, y), rounds=2)
    return fits + compared(partial(ours.predict, X), partial(theirs.predict, X), rounds=2)


def kernel(n_rows: int) -> list[str]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows + 2000, 10))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.standard_normal(len(X))
    train, test = (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:])
    ours = fastelm.KernelELMRegressor(gamma=0.05, fit_intercept=False, scale=None)
    theirs = GridSearchCV(KernelRidge(kernel="rbf", gamma=0.05), {"alpha": PENALTIES})
    fits = compared(partial(ours.fit, *train), partial(theirs.fit, *train), rounds=2)
    return fits + [f"{model.score(*test):.3f}" for model in (ours, theirs)]
