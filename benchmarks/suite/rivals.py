"""What users would run without fastelm: NumPy and SciPy, and the other two ELM packages."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, special

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "mish": lambda z: z * np.tanh(np.log1p(np.exp(z))),
    "gelu": lambda z: 0.5 * z * special.erfc(-z / 2**0.5),
    "relu": lambda z: np.maximum(z, 0),
    "binary_step": lambda z: (z >= 0).astype(z.dtype),
}

Predictor = Callable[[np.ndarray], np.ndarray]


def by_pinv(H: np.ndarray, T: np.ndarray) -> np.ndarray:
    return np.linalg.pinv(H, max(H.shape) * np.finfo(float).eps) @ T


def by_cholesky(H: np.ndarray, T: np.ndarray) -> np.ndarray:
    """The smaller normal equations, with the least ridge that keeps them positive definite."""
    tall = H.shape[0] >= H.shape[1]
    gram = H.T @ H if tall else H @ H.T
    gram.flat[:: len(gram) + 1] += 1e-13 * gram.trace()
    factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, H.T @ T) if tall else H.T @ linalg.cho_solve(factor, T)


def fit_numpy(
    X: np.ndarray, y: np.ndarray, n_hidden: int, activation: str, solver: Callable[..., np.ndarray]
) -> Predictor:
    """y holds class numbers, here and below."""
    W, b = np.split(np.random.default_rng(0).uniform(-1, 1, (X.shape[1] + 1, n_hidden)), [-1])
    f = ACTIVATIONS[activation]
    beta = solver(f(X @ W + b), np.eye(y.max() + 1)[y])
    return lambda rows: (f(rows @ W + b) @ beta).argmax(axis=1)


def fit_hpelm(X: np.ndarray, y: np.ndarray, n_hidden: int, alpha: float = 1e-3) -> Predictor:
    import hpelm

    model = hpelm.ELM(X.shape[1], int(y.max()) + 1, norm=alpha, tprint=10**9)
    model.add_neurons(n_hidden, "sigm")
    model.train(X, np.eye(y.max() + 1)[y], "c")
    return lambda rows: model.predict(rows).argmax(axis=1)


def fit_scikit_elm(X: np.ndarray, y: np.ndarray, n_hidden: int, alpha: float = 1e-3) -> Predictor:
    import skelm

    return skelm.ELMClassifier(n_neurons=n_hidden, ufunc="sigm", alpha=alpha).fit(X, y).predict


PEERS = {"hpelm": fit_hpelm, "scikit-elm": fit_scikit_elm}
