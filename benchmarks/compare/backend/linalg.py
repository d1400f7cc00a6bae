"""`pinv` and `solve`, on hidden matrices of the papers' datasets and on simulated ones."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import fastelm
from benchmarks.compare.backend.race import Race

MATRICES = [  # the dataset, a factor on its standardised features, the activation and the width
    ("breast_cancer", 1, "mish", 2000),
    ("dna", 1, "mish", 1000),
    ("musk", 1, "sigmoid", 1500),
    ("dry_bean", 1, "sigmoid", 1000),
    ("eye_state", 1, "sigmoid", 1000),
    ("vehicle", 1, "tanh", 800),
    ("wine_red", 1, "relu", 1500),
    ("dna", 1, "identity", 1000),
    ("dry_bean", 0.05, "sigmoid", 1000),
]
RIDGES = {  # rows, features, activation, width, targets, penalty and precision
    "well conditioned": (10_000, 200, "relu", 1500, 10, 1.0, np.float64),
    "ill conditioned": (10_000, 8, "sigmoid", 1500, 10, 1e-5, np.float64),
    "narrow": (100_000, 50, "relu", 300, 1, 1.0, np.float64),
    "wide": (2000, 200, "relu", 8000, 10, 1.0, np.float64),
    "wide and ill conditioned": (2000, 8, "sigmoid", 8000, 10, 1e-5, np.float64),
    "float32": (10_000, 200, "relu", 1500, 10, 1.0, np.float32),
    "1,000 targets": (10_000, 200, "relu", 1500, 1000, 1.0, np.float64),
}


def problem(name: str, factor: float, activation: str, width: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = map(np.asarray, fastelm.load_dataset(name))
    X = factor * (X - X.mean(axis=0)) / X.std(axis=0)
    H = fastelm.hidden(X, *fastelm.random_layer(X.shape[1], width, 0), activation)
    return H, (y[:, None] == np.unique(y)).astype(float)


def normal_equations(H: np.ndarray, T: np.ndarray, alpha: float) -> np.ndarray:
    wide = H.shape[0] < H.shape[1]
    gram = H @ H.T if wide else H.T @ H
    gram[np.diag_indices_from(gram)] += alpha
    factor = cho_factor(gram)
    return H.T @ cho_solve(factor, T) if wide else cho_solve(factor, H.T @ T)


def plain_races() -> Iterator[Race]:
    for matrix in MATRICES:
        H, T = problem(*matrix)
        name = "{} x {}, {}, {:,}".format(*matrix)
        # NumPy's own default, 1e-15, would invert rounding noise.
        peer = partial(np.linalg.pinv, H, max(H.shape) * np.finfo(float).eps)
        yield Race(f"pinv: {name}", partial(fastelm.pinv, H), peer)
        yield Race(f"solve: {name}", partial(fastelm.solve, H, T), partial(np.linalg.lstsq, H, T))


def ridge_races() -> Iterator[Race]:
    for name, (n_rows, n_features, activation, width, n_targets, alpha, dtype) in RIDGES.items():
        random = np.random.default_rng(0)
        X = random.standard_normal((n_rows, n_features), dtype)
        H = fastelm.hidden(X, *fastelm.random_layer(n_features, width, 0, dtype=dtype), activation)
        T = np.sin(X @ random.standard_normal((n_features, n_targets), dtype) / n_features**0.5)
        ours, peer = (partial(call, H, T, alpha) for call in (fastelm.solve, normal_equations))
        yield Race(f"ridge: {name}", ours, peer)


def races() -> Iterator[Race]:
    yield from plain_races()
    yield from ridge_races()
