"""The steps of an ELM in plain NumPy and SciPy."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import linalg, special

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "mish": lambda z: z * np.tanh(np.log1p(np.exp(z))),
    "gelu": lambda z: z * special.ndtr(z),
}


def hidden(X: np.ndarray, W: np.ndarray, b: np.ndarray, activation: str) -> np.ndarray:
    return ACTIVATIONS[activation](X @ W + b)


def pinv(H: np.ndarray) -> np.ndarray:
    """With fastelm's cutoff. NumPy's own default, 1e-15, would invert rounding noise."""
    return np.linalg.pinv(H, max(H.shape) * np.finfo(float).eps)


def penalised(gram: np.ndarray, right: np.ndarray, alpha: float) -> np.ndarray:
    """The solution of (gram + alpha I) x = right, by a Cholesky factor."""
    system = gram.copy().T  # it is symmetric, and LAPACK works on columns
    system[np.diag_indices_from(system)] += alpha
    factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right, check_finite=False)


def ridges(H: np.ndarray, T: np.ndarray, alphas: Iterable[float]) -> np.ndarray:
    """The weights at each penalty, from the normal equations."""
    gram, cross = H.T @ H, H.T @ T
    return np.array([penalised(gram, cross, alpha) for alpha in alphas])
