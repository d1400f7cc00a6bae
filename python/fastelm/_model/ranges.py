"""The encoding of a matrix that is all finite numbers, which needs only each column's range.

`Encoding.learn` gives the same numbers and bounds, but sorts every column to do so. Here the core
reads X where it lies, so a large or memory-mapped X costs little, and is copied only if a cell has
to change.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fastelm import _core
from fastelm._backend.types import Floats, Matrix
from fastelm._model.scaling import ColumnStatistics
from fastelm._tables import Encoding, as_table
from fastelm._tables.features import REACH, Number
from fastelm._tables.wild import beyond_bounds, name_wild_cells, wild_columns


def encoded_numbers(
    X: Matrix, weights: Floats, names: Iterable[str] | None, team: _core.Team, quiet: bool = False
) -> tuple[Encoding, Matrix]:
    """The encoding of a float array or CSR matrix, and X under it. A warning names wild cells."""
    encoding = encoding_of_numbers(X, weights, names, team)
    wild = [(at, each) for at, each in enumerate(encoding.numbers) if each.had_wild_cells]
    if wild and not quiet:
        table = as_table(X)
        for at, feature in wild:
            values = np.where(weights > 0, table.column(at).values, np.nan)
            name_wild_cells(table, at, feature, values)
    return encoding, encoding.bounded(X) if wild or not weights.all() else X


def encoding_of_numbers(
    X: Matrix, weights: Floats, names: Iterable[str] | None, team: _core.Team
) -> Encoding:
    statistics = ColumnStatistics.of(X, weights, team)
    wild = wild_columns(X, weights, statistics.minimum, statistics.maximum, team)
    return encoding_of_ranges(statistics, names, int(np.count_nonzero(weights)), wild)


def encoding_of_ranges(
    statistics: ColumnStatistics,
    names: Iterable[str] | None,
    n_rows: int,
    wild: Iterable[_core.WildColumn] = (),
) -> Encoding:
    """`names` are those of the columns, if they have any. A later gap is filled with the mean."""
    mean, low, high = (
        a.tolist() for a in (statistics.mean, statistics.minimum, statistics.maximum)
    )
    header = names is not None
    names = [f"x{at}" for at in range(len(mean))] if names is None else list(names)
    if low == high:  # all the rows are one, which says nothing of any column's range
        return Encoding.of_numbers(names if header else len(names))
    beyond, columns = beyond_bounds(n_rows), zip(names, mean, low, high, strict=True)
    features = [Number(n, "number", m, "", a, b, **beyond) for n, m, a, b in columns]
    for each in wild:
        tame = Number(names[each.column], "number", each.median, "", each.low, each.high)
        features[each.column] = replace(tame, **beyond_bounds(n_rows, each))
    return Encoding(names, [*features], header)


def widened(encoding: Encoding, statistics: ColumnStatistics) -> Encoding:
    """A plain encoding whose ranges also cover the rows behind `statistics`."""
    numbers = encoding.numbers
    ranges = zip(numbers, statistics.minimum.tolist(), statistics.maximum.tolist(), strict=True)
    features = [
        f
        if f.low <= low and high <= f.high
        else replace(f, low=min(f.low, low), high=max(f.high, high))
        for f, low, high in ranges
    ]
    return encoding if features == numbers else replace(encoding, features=[*features])


def reach_of(ends: np.ndarray) -> np.ndarray:
    """The bounds, (2, d), beyond which values are far from ranges with these ends."""
    with np.errstate(over="ignore"):
        reach = REACH * (ends[1] - ends[0])
        return np.array([ends[0] - reach, ends[1] + reach])


def are_far(values: np.ndarray, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
    """Which values are far enough from a range, or from their column's, to be wild."""
    least, greatest = reach_of(np.array([low, high]))
    return np.asarray((values < least) | (values > greatest))
