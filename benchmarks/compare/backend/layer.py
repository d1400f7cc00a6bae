"""`hidden`, on a batch of embeddings and on one row."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import fastelm
from benchmarks.compare.backend.race import Race

PEERS: dict[str, Callable[..., np.ndarray]] = {
    "relu": lambda X, W, b: np.maximum(X @ W + b, 0),
    "tanh": lambda X, W, b: np.tanh(X @ W + b),
}


def _ours(
    X: np.ndarray, W: np.ndarray, b: np.ndarray, name: str, calls: int, n_threads: int
) -> None:
    for _ in range(calls):
        fastelm.hidden(X, W, b, name, n_threads=n_threads)


def _peer(X: np.ndarray, W: np.ndarray, b: np.ndarray, name: str, calls: int) -> None:
    peer = PEERS[name]
    for _ in range(calls):
        peer(X, W, b)


def races() -> Iterator[Race]:
    for n_rows, n_features, n_hidden, calls in [(3000, 768, 4000, 1), (1, 20, 500, 2000)]:
        size = f"{calls:,} x {n_rows:,} rows, {n_features} features to {n_hidden:,} neurons"
        for dtype in ("float64", "float32"):
            X = np.random.default_rng(0).normal(size=(n_rows, n_features)).astype(dtype)
            W, b = fastelm.random_layer(n_features, n_hidden, 0, dtype=dtype)
            W *= (3 / n_features) ** 0.5
            for name in PEERS:
                yield Race(
                    f"hidden, {size}, {name}, {dtype}",
                    partial(_ours, X, W, b, name, calls),
                    partial(_peer, X, W, b, name, calls),
                )
