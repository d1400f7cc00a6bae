"""ReadoutClassifier beside RidgeClassifierCV, on features like ROCKET's."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import RidgeClassifierCV

from benchmarks.compare.backend.race import Race
from fastelm import ReadoutClassifier

PENALTIES = np.logspace(-3, 3, 10)


def series_features(n_rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised, saturating and kinked responses of random filters to five kinds of walks."""
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=n_rows)
    walks = (rng.normal(size=(n_rows, 150)) + 0.15 * rng.normal(size=(5, 150))[y]).cumsum(axis=1)
    walks = (walks - walks.mean(axis=1, keepdims=True)) / walks.std(axis=1, keepdims=True)
    X = walks @ rng.normal(size=(150, width)) / 12 + rng.uniform(-1, 1, width)
    X[:, ::2], X[:, 1::2] = np.tanh(2 * X[:, ::2]), np.abs(X[:, 1::2])
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def fit_race(n_rows: int, width: int, automatic: bool = False) -> Race:
    X, y = series_features(n_rows, width)
    alpha = "auto" if automatic else PENALTIES.tolist()
    return Race(
        f"ReadoutClassifier, {n_rows:,} x {width:,}, {'auto' if automatic else 'ten penalties'}",
        lambda n_threads: ReadoutClassifier(alpha, n_threads=n_threads).fit(X, y),
        lambda: RidgeClassifierCV(alphas=PENALTIES).fit(X, y),
    )


def races() -> Iterator[Race]:
    yield fit_race(3000, 10_000)
    yield fit_race(3000, 10_000, automatic=True)
    yield fit_race(20_000, 2000)
