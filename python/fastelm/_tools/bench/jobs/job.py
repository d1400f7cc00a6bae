"""A job, the peer that does the same without fastelm, and the data that they work on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import fastelm

SEED = 0
N_CLASSES = 3
# The features and the activation that give each kind of hidden matrix. Smooth neurons on few
# features make it too ill-conditioned for the normal equations. Of kinked ones, some are linear on
# all the rows, and so depend on each other.
WELL = "well conditioned"
KINDS = {WELL: (50, "mish"), "smooth": (3, "sigmoid"), "kinked": (3, "relu")}


def relative_difference(ours: Any, theirs: Any) -> float:
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


@dataclass(frozen=True)
class Peer:
    """What a user would write instead. Its answer is also the check on ours."""

    name: str
    call: Callable[[], Any]
    tolerance: float
    difference: Callable[[Any, Any], float] = relative_difference  # of our answer from the peer's
    calls_needed: int = 1  # above 1, the whole job would take too long, and a call does a sample


@dataclass(frozen=True)
class Job:
    name: str
    shape: tuple[int, ...]
    ours: Callable[[int], Any]  # takes the number of threads
    peer: Peer
    flops: float = 0  # of the cheapest textbook method, for a job in float64 that they dominate
    floor: Callable[[], object] | None = None  # the steps that no method of its kind leaves out

    def check(self, answer: Any, peers_answer: Any) -> float:
        """Return their difference, in the peer's measure, or raise if it is too large."""
        difference = self.peer.difference(answer, peers_answer)
        if not difference <= self.peer.tolerance:  # NaN fails too
            raise ValueError(
                f"{self.name} gave a wrong answer: it differs from that of {self.peer.name} by "
                f"{difference:.2g}, where {self.peer.tolerance:.2g} is allowed; please report "
                "this, with the output of `fastelm info`"
            )
        return difference


def features(n_rows: int, n_features: int, dtype: str = "float64") -> np.ndarray:
    X = np.random.default_rng(SEED).standard_normal((n_rows, n_features))
    return X.astype(dtype, copy=False)


def numbers(X: np.ndarray) -> np.ndarray:
    """A target with a trend, an interaction and noise."""
    noise = np.random.default_rng(SEED + 1).normal(0, 0.3, len(X))
    return X[:, 0] + X[:, 1] * X[:, 2] + noise


def classes(X: np.ndarray) -> np.ndarray:
    return np.digitize(numbers(X), [-0.5, 0.5])


def one_hot(y: np.ndarray, dtype: str = "float64") -> np.ndarray:
    return np.eye(N_CLASSES, dtype=dtype)[y]


def least_squares(
    n_rows: int, width: int, kind: str, dtype: str = "float64"
) -> tuple[np.ndarray, np.ndarray]:
    """A hidden matrix H of that kind, and the targets T."""
    n_features, activation = KINDS[kind]
    X = features(n_rows, n_features, dtype)
    layer = fastelm.random_layer(n_features, width, SEED, dtype=dtype)
    return fastelm.hidden(X, *layer, activation), one_hot(classes(X), dtype)
