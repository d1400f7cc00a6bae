"""How often prediction intervals hold their targets, from the lowest predictions to the highest."""

import numpy as np
from numpy.typing import ArrayLike

from fastelm._backend.types import Floats


def coverage_by_tenths(
    y: ArrayLike, predictions: ArrayLike, intervals: Floats, weights: Floats | None = None
) -> Floats:
    """The share of y inside its `intervals`, (N, 2), in each tenth of the predictions, (10,).

    The tenths have equally many rows. One that has no weight gets NaN.
    """
    y, (low, high) = np.ravel(y), intervals.T
    weights = np.ones(len(y)) if weights is None else weights
    tenths = np.empty(len(y), np.intp)
    tenths[np.argsort(np.ravel(predictions), kind="stable")] = np.arange(len(y)) * 10 // len(y)
    inside = np.bincount(tenths, weights * ((low <= y) & (y <= high)), 10)
    with np.errstate(invalid="ignore"):
        return inside / np.bincount(tenths, weights, 10)
