"""`Evidence`, beside sums that are kept in NumPy."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import fastelm
from benchmarks.compare.backend.race import Race


def by_evidence(H: np.ndarray, T: np.ndarray, alphas: Sequence[float], n_threads: int) -> object:
    return fastelm.Evidence(n_threads=n_threads).add(H, T).solve(alphas)


def by_cholesky(H: np.ndarray, T: np.ndarray, alphas: Sequence[float]) -> object:
    gram, cross, solutions = (H.T @ H).T, H.T @ T, []
    for alpha in alphas:
        system = gram.copy("F")
        system[np.diag_indices_from(system)] += alpha
        factor = cho_factor(system, overwrite_a=True, check_finite=False)
        solutions.append(cho_solve(factor, cross, check_finite=False))
    return solutions


def races() -> Iterator[Race]:
    rng = np.random.default_rng(0)
    X, T = rng.normal(size=(4500, 768)), np.eye(30)[rng.integers(30, size=4500)]
    H = fastelm.hidden(X, *fastelm.random_layer(768, 4000, random_state=0), "relu")
    for name, alphas in ("one penalty", [1.0]), ("17 penalties", list(np.logspace(-8, 8, 17))):
        yield Race(
            f"`Evidence`: add 4,500 x 4,000, and solve for {name}",
            partial(by_evidence, H, T, alphas),
            partial(by_cholesky, H, T, alphas),
        )
