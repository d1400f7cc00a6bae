"""Which folds can share the scaling, and so the hidden matrix, of all the rows.

An estimator learns its columns' bounds and scaling from its training rows. A fold may borrow those
of all the rows only where that cannot matter. It gets a matrix of its own if

- a column varies in that fold alone, so that the estimator would ignore it;
- the fold has a cell beyond the bounds that the other rows set, or
- without the fold, a column's scaling changes by more than chance (`Scaler.departs_from`).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._model.rows import Rows
from fastelm._model.scaling import LEARNT_SCALES, ColumnStatistics, Scaler
from fastelm._tables.features import REACH
from fastelm._tables.wild import LEAST_APART

# A few far cells cannot move the share of right answers among this many rows. They can move a
# squared error, however many rows there are.
_ROWS_THAT_DROWN_FAR_CELLS = 500
# Of many small folds, only those with a column's extremes are examined: the others hold too little
# to move a statistic.
_SMALL_FOLD = 0.02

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
    extreme_rows: Callable[[], NDArray[np.int64]] | None = None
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
    fold_ids: NDArray[np.integer],
    weights: NDArray[np.float64],
    scale: str | None,
    classifies: bool,
) -> NDArray[np.bool_]:
    """Whether each fold needs a matrix of its own, (K,). `fold_ids` partition the rows."""
    sizes = np.bincount(fold_ids, weights > 0)
    examined = sizes >= _SMALL_FOLD * sizes.sum()
    if not examined.all():
        rows = slice(None) if columns.extreme_rows is None else columns.extreme_rows()
        examined[fold_ids[rows]] = True
    # The folds that are not examined make up one last part.
    folds = np.flatnonzero(examined & (sizes > 0))
    part_of_fold = np.full(len(sizes), len(folds))
    part_of_fold[folds] = np.arange(len(folds))
    parts = np.where(weights > 0, part_of_fold[fold_ids], 0)

    # Means and deviations follow from sums, and so speak for every scaling that is learnt.
    shared = Scaler.from_statistics(columns.whole, "standard", columns.indicators)
    moves, departs, far = np.zeros((3, len(folds) + 1), bool)
    top, bottom = _Greatest(len(shared.offset)), _Greatest(len(shared.offset))
    for part, statistics in enumerate(columns.by_part(parts)):
        top.add(part, statistics.maximum)
        bottom.add(part, -statistics.minimum)
        if part < len(folds):
            others = columns.whole.without(statistics)
            own = Scaler.from_statistics(others, "standard", columns.indicators)
            # The mean of the other N - n rows differs from that of all by sqrt(n / (N - n) / N).
            n, n_rows = sizes[folds[part]], sizes.sum()
            moves[part] = own.departs_from(shared, math.sqrt(n / max(n_rows - n, 1) / n_rows))
    for side, opposite in (top, bottom), (bottom, top):
        # Halves, which cannot overflow, of the range with and without the side's outermost part.
        whole = side.first / 2 + opposite.first / 2
        rest = side.second / 2 + opposite.without(side.holder) / 2
        departs[side.holder[(rest == 0) & (whole > 0)]] = True
        far[side.holder[(side.first / 2 - side.second / 2) / REACH > rest]] = True
        if scale == "minmax":  # a part holds over half of the range
            departs[side.holder[whole / 2 > rest]] = True

    # Under a scaling that learns nothing, statistics that move only show that far cells are many.
    departs |= moves & (far | (scale in LEARNT_SCALES))
    apart, has_far_cells = np.zeros((2, len(sizes)), bool)
    apart[folds], has_far_cells[folds] = departs[:-1], far[:-1]
    for rows in columns.wild_rows:
        # The estimator replaces them in the same way only if it trains on enough of them.
        held = np.bincount(fold_ids[rows], weights[rows] > 0, len(sizes))
        has_far_cells |= (held > 0) & (held.sum() - held < LEAST_APART)
    drowned = (sizes >= _ROWS_THAT_DROWN_FAR_CELLS) & classifies
    return apart | (has_far_cells & ~drowned)


class _Greatest:
    """For each column, the greatest value, the part that holds it, and the others' greatest."""

    def __init__(self, n_columns: int) -> None:
        self.first, self.second = np.full(n_columns, -np.inf), np.full(n_columns, -np.inf)
        self.holder = np.zeros(n_columns, np.int64)

    def add(self, part: int, values: NDArray[np.float64]) -> None:
        self.holder[values > self.first] = part
        self.second = np.maximum(self.second, np.minimum(self.first, values))
        self.first = np.maximum(self.first, values)

    def without(self, parts: NDArray[np.int64]) -> NDArray[np.float64]:
        """The greatest values once each column has lost its one of these parts."""
        return np.where(self.holder == parts, self.second, self.first)
