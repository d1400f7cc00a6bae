"""How many rows a weight stands for."""

import numpy as np


def row_counts(weights: np.ndarray) -> np.ndarray:
    """The number of observations behind each row, (N,), for rules that count rows.

    Weights that are all whole multiples of the lightest are counts, so a weight of 2 beside weights
    of 1 is a repeated row. Under any others each row is one observation, or none at weight zero.
    A factor on all the weights changes nothing.
    """
    present = weights > 0
    if not present.any():
        return np.zeros(len(weights))
    with np.errstate(over="ignore", invalid="ignore"):
        multiples = weights / weights[present].min()
        whole = np.round(multiples)
        return whole if (np.abs(multiples - whole) <= 1e-6).all() else present * 1.0
