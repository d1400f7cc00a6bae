"""`partial_fit` and `predict`, beside the same updates in NumPy."""

import copy
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import fastelm
from benchmarks.compare.backend.race import Race

Model = fastelm.ELMClassifier | fastelm.ELMRegressor
Batches = list[tuple[np.ndarray, np.ndarray]]

ALPHA = 100.0
N_TASKS, TASK_ROWS, TASK_CLASSES = 3, 1500, 10
N_SINGLE_ROWS = 512


def races() -> Iterator[Race]:
    yield from _task_races()
    yield from _row_races()


def _task_races() -> Iterator[Race]:
    rng = np.random.default_rng(0)
    centres = rng.normal(scale=0.3, size=(N_TASKS * TASK_CLASSES, 768))
    labels = [k * TASK_CLASSES + rng.integers(TASK_CLASSES, size=TASK_ROWS) for k in range(N_TASKS)]
    tasks = [(centres[y] + rng.normal(size=(TASK_ROWS, 768)), y) for y in labels]
    X_test = np.vstack([X[:100] for X, _ in tasks])
    W, b = rng.uniform(-1, 1, (768, 4000)), rng.uniform(-1, 1, 4000)

    def ours(scale: str | None, n_threads: int) -> None:
        model = fastelm.ELMClassifier(
            4000, "relu", alpha=ALPHA, scale=scale, random_state=0, n_threads=n_threads
        )
        for X, y in tasks:
            model.partial_fit(X, y).predict(X_test)

    def peer() -> None:
        G, C = np.zeros((4000, 4000)), np.zeros((4000, len(centres)))
        for X, y in tasks:
            H = np.maximum(X @ W + b, 0)
            G += H.T @ H
            C += H.T @ np.eye(len(centres))[y]
            B = cho_solve(cho_factor(G + ALPHA * np.eye(4000)), C)
            (np.maximum(X_test @ W + b, 0) @ B).argmax(axis=1)

    yield Race("3 tasks of 1,500 rows, 768 to 4,000, scale=None", partial(ours, None), peer)
    yield Race("the same, with the scaling learnt as they come", partial(ours, "standard"), peer)


def _row_races() -> Iterator[Race]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000 + N_SINGLE_ROWS, 20))
    numbers, labels = np.sin(X[:, 0]) + X[:, 1] * X[:, 2], X[:, :3].argmax(axis=1)
    starts = [
        ("after fit of 1,000", "fit", 1000, "standard", N_SINGLE_ROWS),
        ("after a batch of 3,000", "partial_fit", 3000, "standard", N_SINGLE_ROWS),
        ("after a batch of 1,000, scale=None", "partial_fit", 1000, None, N_SINGLE_ROWS),
        ("from the second row on, scale=None", "partial_fit", 1, None, N_SINGLE_ROWS),
        (
            "after a batch of 1,000, so refitted to follow the scaling",
            "partial_fit",
            1000,
            "standard",
            16,
        ),
    ]
    tasks = (
        (fastelm.ELMRegressor, numbers, numbers[:, None]),
        (fastelm.ELMClassifier, labels, np.eye(3)[labels]),
    )
    for kind, y, T in tasks:
        for name, method, n_first, scale, n_rows in starts:
            model = kind(500, "relu", alpha=ALPHA, scale=scale, random_state=0)
            getattr(model, method)(X[:n_first], y[:n_first])
            later = range(n_first, n_first + n_rows)
            yield Race(
                f"{kind.__name__}, {n_rows} single rows {name}",
                partial(_row_by_row, model, [(X[i : i + 1], y[i : i + 1]) for i in later]),
                partial(_recursive_least_squares, model.layers_[0], X[later], T[later]),
            )


def _row_by_row(first: Model, rows: Batches, n_threads: int) -> None:
    model = copy.copy(first).set_params(n_threads=n_threads)
    for X, y in rows:
        model.partial_fit(X, y).predict(X)


def _recursive_least_squares(
    layer: tuple[np.ndarray, np.ndarray], X: np.ndarray, T: np.ndarray
) -> None:
    W, b = layer
    P, B = np.eye(len(b)) / ALPHA, np.zeros((len(b), T.shape[1]))
    for x, t in zip(X, T, strict=True):
        h = np.maximum(x @ W + b, 0)
        Ph = P @ h
        gain = Ph / (1 + h @ Ph)
        P -= np.outer(gain, Ph)
        B += np.outer(gain, t - h @ B)
        np.maximum(x @ W + b, 0) @ B
