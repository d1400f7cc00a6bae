"""Which folds can share the scaling, and so the hidden matrix, of all the rows.

The core has the rule (selection/sharing.hpp). Here it is told about the columns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._model.rows import Rows
from fastelm._model.scaling import ColumnStatistics, core_scale
from fastelm._tables.wild import LEAST_APART

# Given a part from 0 for each row, the statistics of each part in turn.
StatisticsByPart = Callable[[NDArray[np.int64]], Iterable[ColumnStatistics]]


class Columns(NamedTuple):
    """What sharing depends on.

    `extreme_rows` finds a row with each column's least value, and one with its greatest.
    `wild_rows` are those of `Encoding.wild_rows`.
    """

    whole: ColumnStatistics
    by_part: StatisticsByPart
    indicators: NDArray[np.bool_] | None
    extreme_rows: Callable[[], NDArray[np.int64]]
    wild_rows: Sequence[NDArray[np.int64]] = ()

    @classmethod
    def of(cls, rows: Rows, team: _core.Team) -> Columns:
        """Of rows in this process."""
        X, weights = rows.X, rows.weights

        def by_part(parts: NDArray[np.int64]) -> Iterator[ColumnStatistics]:
            for part in range(parts.max() + 1):
                yield ColumnStatistics.of(X, weights * (parts == part), team)

        def extreme_rows() -> NDArray[np.int64]:
            present = np.flatnonzero(weights)
            some = X if weights.all() else X[present]
            return present[np.ravel([some.argmin(axis=0), some.argmax(axis=0)])]

        return cls(ColumnStatistics.of(X, weights, team), by_part, rows.indicators, extreme_rows)


def folds_apart(
    columns: Columns,
    fold_ids: np.ndarray,
    weights: NDArray[np.float64],
    scale: str | None,
    classifies: bool,
) -> NDArray[np.bool_]:
    """Whether each fold needs a matrix of its own, (K,). `fold_ids` partition the rows."""
    rule = LEAST_APART, fold_ids, weights, core_scale(scale), classifies
    return np.array(_core.folds_apart(*columns, *rule))
