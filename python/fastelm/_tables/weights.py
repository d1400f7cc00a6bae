"""How many rows a weight stands for."""

import numpy as np

# Weights such as 2, 3 and 4 are counts too. But a finer unit would make counts of any weights that
# were rounded, and each row would seem to have been seen hundreds of times.
_MOST_LIGHTEST_COUNT = 4
_ROUNDING = 1e-6


def row_counts(weights: np.ndarray) -> np.ndarray:
    """The number of observations behind each row, (N,), for rules that count rows.

    Weights are counts if all are whole multiples of the lightest, or of a half, third or quarter of
    it. So a weight of 2 beside weights of 1 is a repeated row. Under any others each row is one
    observation, or none at weight zero. A factor on all the weights changes nothing.
    """
    present = weights > 0
    with np.errstate(over="ignore", invalid="ignore"):
        multiples = weights / weights.min(where=present, initial=np.inf)
        for lightest in range(1, _MOST_LIGHTEST_COUNT + 1):
            counts = np.round(lightest * multiples)
            if (np.abs(lightest * multiples - counts) <= _ROUNDING).all():
                return counts
    return present * 1.0
