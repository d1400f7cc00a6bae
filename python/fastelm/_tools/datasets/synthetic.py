"""Synthetic classification data."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from fastelm._backend.layer import as_seed
from fastelm._backend.validation import check_count
from fastelm._runtime.resources import require_memory


def make_random_rbf(
    n_samples: int = 100,
    n_features: int = 50,
    n_classes: int = 2,
    *,
    n_centroids: int = 50,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Draw rows from a mixture of labelled clusters, in the manner of WEKA's RandomRBF.

    Each centroid has a uniform position in the unit cube, and a weight and a spread from
    U(0, 1). Classes are dealt to the centroids in turn. A row picks a centroid by weight,
    takes its class, and lies in a random direction from it, at a distance from N(0, spread^2).

    Returns X, (n_samples, n_features), and the classes y, (n_samples,), counted from 0.

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> X, y = fastelm.make_random_rbf(200, 5, 3, random_state=0)
    >>> X.shape, np.unique(y)
    ((200, 5), array([0, 1, 2]))
    """
    n_samples = check_count(n_samples, "n_samples")
    n_features = check_count(n_features, "n_features")
    n_classes = check_count(n_classes, "n_classes", minimum=2)
    n_centroids = check_count(n_centroids, "n_centroids", minimum=n_classes)
    require_memory(
        8 * (2 * n_samples + n_centroids) * (n_features + 3),
        "the synthetic data",
        "lower n_samples, n_features or n_centroids",
    )
    rng = np.random.default_rng(as_seed(random_state))
    centres = rng.random((n_centroids, n_features))
    weights, spreads = rng.random((2, n_centroids))

    cluster = rng.choice(n_centroids, size=n_samples, p=weights / weights.sum())
    X = rng.uniform(-1, 1, (n_samples, n_features))
    X *= (rng.normal(0, spreads[cluster]) / np.linalg.norm(X, axis=1))[:, None]
    X += centres[cluster]
    return X, cluster % n_classes
