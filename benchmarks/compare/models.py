"""One model, and the activation kernels, against the alternatives."""

import os
import timeit
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.linalg import blas
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import fastelm
from benchmarks.compare.accuracy import tuned
from benchmarks.compare.resources import SPAWN, in_new_process, peak_bytes, reset_peak
from benchmarks.compare.timing import Call, best_of, seconds
from benchmarks.suite import rivals
from benchmarks.suite.axes import three_classes
from fastelm._tools.report.tables import TextTable

ALPHA = 1e-3
AVX2 = {"FASTELM_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell"}


def one_model(out: Path) -> Iterator[TextTable]:
    X, y = three_classes(100_000)
    rows = [
        [width, threads, *fit_and_predict(X, y, width, threads)]
        for width in (200, 1000)
        for threads in sorted({1, fastelm.build_info()["threads"]})
    ]
    header = ["fit", "against the faster peer", "syrk's share", "predict", "against it", "float32"]
    yield TextTable(["L", "threads", *header], rows, n_labels=0)
    rows = [[width, *one_row(X[:300], y[:300], width)] for width in (200, 1000)]
    yield TextTable(["L", "one row", "MLPClassifier"], rows, n_labels=0)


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


def against_references(out: Path) -> Iterator[TextTable]:
    """Each row is the time of one way of fitting over that of another, measured in turns."""
    rows = []
    for label, measure in COMPARISONS.items():
        ours, reference = measure()
        rows.append([label, f"{ours:.2f} s", f"{reference:.2f} s", f"{ours / reference:.2f}"])
    yield TextTable(["fit", "time", "of the reference", "ratio"], rows)
    rows = [[width, f"{in_new_process(many_classes, width):.0f} MB"] for width in (100, 1000)]
    yield TextTable(["L", "added by a fit of 500 classes"], rows, n_labels=0)


def sigmoid_model(width: int = 1000, alpha: Any = ALPHA, threads: int = 1) -> fastelm.ELMClassifier:
    return fastelm.ELMClassifier(width, "sigmoid", alpha=alpha, random_state=0, n_threads=threads)


def in_turns(ours: Call, reference: Call, rounds: int = 2) -> tuple[float, float]:
    times = best_of({"ours": ours, "reference": reference}, 0, rounds)
    return times["ours"], times["reference"]


def streaming() -> tuple[float, float]:
    """Both solve once, after the last batch."""
    import skelm

    X, y = three_classes(100_000)
    batches = np.split(np.arange(len(y)), 10)

    def ours() -> None:
        model = sigmoid_model()
        for rows in batches:
            model.partial_fit(X[rows], y[rows])
        model.predict(X[:1])

    def peer() -> None:
        model = skelm.ELMClassifier(n_neurons=1000, ufunc="sigm", alpha=ALPHA, classes=[0, 1, 2])
        for rows in batches:
            model.partial_fit(X[rows], y[rows], compute_output_weights=rows is batches[-1])

    with threadpool_limits(1):
        return in_turns(ours, peer)


def single_precision() -> tuple[float, float]:
    X, y = three_classes(100_000)
    fit = sigmoid_model().fit
    return in_turns(partial(fit, X.astype(np.float32), y), partial(fit, X, y))


def automatic_penalty() -> tuple[float, float]:
    X, y = three_classes(100_000)
    automatic, fixed = (partial(sigmoid_model(4000, a, 2).fit, X, y) for a in ("auto", ALPHA))
    return in_turns(automatic, fixed, rounds=1)


def against_peers() -> tuple[float, float]:
    X, y = three_classes(100_000)
    fits = {name: partial(fit, X, y, 1000, ALPHA) for name, fit in rivals.PEERS.items()}
    with threadpool_limits(1):
        times = best_of({"ours": partial(sigmoid_model().fit, X, y)} | fits, 0, rounds=2)
    return times.pop("ours"), min(times.values())


def with_avx2() -> tuple[float, float]:
    """The libraries choose their kernels as they load, so this takes a new process."""
    with patch.dict(os.environ, AVX2), ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(against_peers).result()


def many_folds() -> tuple[float, float]:
    X, y = three_classes(5000)
    settings = {"weight_scale": "auto", "dropout": 0, "random_state": 0}
    fifty, five = (
        partial(fastelm.ELMClassifierCV([250, 500, 1000], "mish", cv=n, **settings).fit, X, y)
        for n in (50, 5)
    )
    return in_turns(fifty, five, rounds=1)


def many_classes(width: int) -> float:
    """The growth of the peak resident memory, in MB."""
    X = three_classes(20_000)[0]
    sigmoid_model(10).fit(X[:100], np.arange(100) % 2)
    before = reset_peak()
    sigmoid_model(width, "auto").fit(X, np.arange(len(X)) % 500)
    return (peak_bytes() - before) / 1e6


COMPARISONS = {
    "`partial_fit` in batches of 10,000, against scikit-elm's": streaming,
    "float32, against float64": single_precision,
    '`alpha="auto"` against a fixed `alpha`, L = 4000, two threads': automatic_penalty,
    "on AVX2, against the faster peer on AVX2": with_avx2,
    "a search on 5,000 rows with 50 folds, against 5, two threads": many_folds,
}


def searches(out: Path) -> Iterator[TextTable]:
    """`ELMClassifierCV()` against the tuned SVC, each tested on the remaining rows."""
    tuned(SVC(), 4).fit(*fastelm.load_dataset("iris"))  # starts joblib's workers
    rows = []
    for name, n_rows in (("dna", 2230), ("musk", 4618), ("dry_bean", 4000), ("eye_state", 6000)):
        X, y = fastelm.load_dataset(name)
        X, X_test, y, y_test = train_test_split(X, y, train_size=n_rows, stratify=y, random_state=0)
        models = fastelm.ELMClassifierCV(random_state=0), tuned(SVC(), X.shape[1])
        ours, theirs = (seconds(partial(model.fit, X, y)) for model in models)
        scores = [f"{model.score(X_test, y_test):.1%}" for model in models]
        rows.append(
            [name, n_rows, f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}", *scores]
        )
    yield TextTable(["data", "rows", "search", "SVC", "ratio", "accuracy", "of the SVC"], rows)


def one_row(X: np.ndarray, y: np.ndarray, width: int) -> list[str]:
    models = fastelm.ELMClassifier(width, "sigmoid"), MLPClassifier(width, "logistic", max_iter=1)
    calls = [partial(model.fit(X, y).predict, X[:1]) for model in models]
    return [f"{1e3 * min(timeit.repeat(call, number=1000)):.0f} µs" for call in calls]


def kernels(out: Path) -> Iterator[TextTable]:
    z, rows = np.random.default_rng(0).normal(0, 3, 1_000_000), []
    for name in ("sigmoid", "mish", "gelu"):
        calls = {"ours": partial(fastelm.activate, z, name, n_threads=1)}
        ours, numpy = best_of(calls | {"numpy": partial(rivals.ACTIVATIONS[name], z)}, 1).values()
        rows.append(
            [name, *(f"{1e9 * t / len(z):.2f}" for t in (ours, numpy)), f"{numpy / ours:.1f}x"]
        )
    yield TextTable(["activation", "fastelm, ns", "NumPy, ns", "ratio"], rows)
