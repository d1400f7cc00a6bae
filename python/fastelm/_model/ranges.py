"""The encoding of a matrix that is all finite numbers, which needs only each column's range.

`Encoding.learn` gives the same numbers and bounds, but sorts every column to do so. Here the core
reads X where it lies, so a large or memory-mapped X costs little.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._model.scaling import ColumnStatistics
from fastelm._tables import Encoding, as_table
from fastelm._tables.features import Number


def encoding_of_ranges(statistics: ColumnStatistics, names: Any = None) -> Encoding:
    """`names` are those of the columns, if they have any. A later gap is filled with the mean."""
    header, mean, _, low, high = names is not None, *(each.tolist() for each in statistics)
    names = list(names) if header else [f"x{at}" for at in range(len(mean))]
    if low == high:  # all the rows are one, which says nothing of any column's range
        return Encoding.of_numbers(names if header else len(names))
    columns = zip(names, mean, low, high, strict=True)
    return Encoding(names, [Number(n, "number", m, "", a, b) for n, m, a, b in columns], header)


def widened(encoding: Encoding, statistics: ColumnStatistics) -> Encoding:
    """A plain encoding whose ranges also cover the rows behind `statistics`."""
    numbers: list[Any] = encoding.features
    ranges = zip(numbers, statistics.minimum.tolist(), statistics.maximum.tolist(), strict=True)
    features = [
        f
        if f.low <= low and high <= f.high
        else replace(f, low=min(f.low, low), high=max(f.high, high))
        for f, low, high in ranges
    ]
    return encoding if features == numbers else replace(encoding, features=features)


def warn_of_wild_cells(
    X: np.ndarray, weights: np.ndarray, statistics: ColumnStatistics, encoding: Encoding
) -> None:
    """Have the encoder look at the columns where one cell holds a tenth of the variance or more."""
    mean, std, low, high = statistics
    with np.errstate(over="ignore"):
        farthest = np.maximum(high - mean, mean - low)
        suspect = farthest > std * max(np.sqrt(np.count_nonzero(weights) / 10), 4)
    suspect &= (low != 0) | (high != 1)  # a rare tick is no outlier
    if suspect.any():
        names = [name for name, chosen in zip(encoding.names, suspect, strict=True) if chosen]
        Encoding.learn(replace(as_table(X[:, suspect]), names=names), weights)
