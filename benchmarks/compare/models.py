"""One model, and the activation kernels, against the alternatives."""

import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.linalg import blas
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import fastelm
from benchmarks.compare.timing import best_of
from benchmarks.suite import rivals
from benchmarks.suite.axes import three_classes
from fastelm._report.tables import Table

ALPHA = 1e-3


def one_model(out: Path) -> Iterator[Table]:
    X, y = three_classes(100_000)
    rows = [
        [width, threads, *fit_and_predict(X, y, width, threads)]
        for width in (200, 1000)
        for threads in sorted({1, fastelm.build_info()["threads"]})
    ]
    header = ["fit", "against the faster peer", "syrk's share", "predict", "against it", "float32"]
    yield Table(["L", "threads", *header], rows, n_labels=0)
    rows = [[width, *one_row(X[:300], y[:300], width)] for width in (200, 1000)]
    yield Table(["L", "one row", "MLPClassifier"], rows, n_labels=0)


def fit_and_predict(X: np.ndarray, y: np.ndarray, width: int, threads: int) -> list[str]:
    model = fastelm.ELMClassifier(width, "sigmoid", alpha=ALPHA, n_threads=threads).fit(X, y)
    H, single = np.ones((width, len(X)), order="F"), X.astype(np.float32)
    with threadpool_limits(threads):
        fits = {name: partial(fit, X, y, width, ALPHA) for name, fit in rivals.PEERS.items()}
        predicts = {name: partial(fit(), X) for name, fit in fits.items()}
        # OpenBLAS's threads spin after a call and would slow ours, so the two take no turns.
        peer_fit, peer_predict = (min(best_of(c, rounds=2).values()) for c in (fits, predicts))
        syrk = best_of({"syrk": partial(blas.dsyrk, 1.0, H)}, rounds=2)["syrk"]
    ours = {"fit": partial(model.fit, X, y)}
    ours |= {"double": partial(model.predict, X), "single": partial(model.predict, single)}
    fit, double, single = best_of(ours, rounds=3).values()
    cells = [f"{fit:.3f} s", f"{peer_fit / fit:.2f}x", f"{syrk / fit:.0%}", f"{double:.3f} s"]
    return [*cells, f"{peer_predict / double:.1f}x", f"{double / single:.1f}x"]


def one_row(X: np.ndarray, y: np.ndarray, width: int) -> list[str]:
    models = fastelm.ELMClassifier(width, "sigmoid"), MLPClassifier(width, "logistic", max_iter=1)
    calls = [partial(model.fit(X, y).predict, X[:1]) for model in models]
    return [f"{1e3 * min(timeit.repeat(call, number=1000)):.0f} µs" for call in calls]


def kernels(out: Path) -> Iterator[Table]:
    z, rows = np.random.default_rng(0).normal(0, 3, 1_000_000), []
    for name in ("sigmoid", "mish", "gelu"):
        calls = {"ours": partial(fastelm.activate, z, name, n_threads=1)}
        ours, numpy = best_of(calls | {"numpy": partial(rivals.ACTIVATIONS[name], z)}, 1).values()
        rows.append(
            [name, *(f"{1e9 * t / len(z):.2f}" for t in (ours, numpy)), f"{numpy / ours:.1f}x"]
        )
    yield Table(["activation", "fastelm, ns", "NumPy, ns", "ratio"], rows)
