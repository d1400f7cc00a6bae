"""A small table from which the same is learnt as from one that is too large to bring together.

It is a random sample of the rows and, for each column, the few other cells that could teach
something new: the outermost values, a gap, each weekday, and a handful of every category or word.
So shares and medians are the sample's, but whatever occurs at all is seen, however rare it is.
Stand-ins for blocks of rows merge into one for them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastelm._model.kept import joined_column
from fastelm._tables.categories import RARE_ROWS
from fastelm._tables.encoding import Encoding
from fastelm._tables.features import CYCLES
from fastelm._tables.learning import learn_feature, settled
from fastelm._tables.quantities import read_quantity
from fastelm._tables.table import Table

# On each side of a column. The rule for wild cells looks at some twenty tame ones next to them.
_OUTERMOST = 32
# Beside those of the sample, or a column of ids would come whole. Fewer of cells that are numbers,
# which are categories only if the other blocks hold mostly words.
_MOST_WORDS, _MOST_NUMBERS = 100_000, 400
# A cycle counts once the dates differ by a sixtieth of it, so it is cut a little finer than that.
_PHASES = 100


class StandIn(NamedTuple):
    """The sample, and a table of one column for each of its columns. All have `weights`."""

    sample: Table
    others: list[Table]

    @classmethod
    def of(cls, table: Table, sampled: np.ndarray) -> StandIn:
        """Of a table with `weights`, in which the rows that are `sampled` have some."""
        assert table.weights is not None
        rest = table[np.flatnonzero((table.weights > 0) & ~sampled)]
        others = [_telling(rest.dense([index])) for index in range(len(table.names))]
        return cls(table[np.flatnonzero(sampled)], others)

    def merged(self, other: StandIn) -> StandIn:
        others = [_telling(_joined(pair)) for pair in zip(self.others, other.others, strict=True)]
        return StandIn(_joined([self.sample, other.sample]), others)

    def column(self, index: int) -> Table:
        """All that is kept of a column, as a table of its own."""
        return _joined([self.sample.dense([index]), self.others[index]])

    def encoding(self) -> tuple[Encoding, list[str]]:
        """What `Encoding.learn` gives, and its warnings."""
        features, notes, heard = [], list(self.sample.notes), list[str]()
        for index, others in enumerate(self.others):
            # Beside the other columns, an id shows even where its records are repeated.
            table, at = (self.column(index), 0) if len(others) else (self.sample, index)
            weights = None if np.all(table.weights == 1) else table.weights
            if learnt := learn_feature(replace(table, notes=notes, heard=heard), at, weights):
                features.append(learnt[0])
        sample = replace(self.sample, notes=notes)
        return Encoding.of_features(sample, settled(sample, features, len(sample.names))), heard


def _joined(tables: Sequence[Table]) -> Table:
    parts = zip(*(table.columns for table in tables), strict=True)
    return replace(
        tables[0],
        columns=list(map(joined_column, parts)),
        weights=np.concatenate([table.weights for table in tables]),
        row_numbers=np.concatenate([table.row_numbers for table in tables]),
        notes=[],
    )


def _telling(table: Table) -> Table:
    """The rows of a table of one column that show all there is in it, but for how often."""
    if not len(table):
        return table
    column, rows = table.column(0), np.arange(len(table))
    kind, reading = read_quantity(table, column, None) or ("text", None)
    unread = rows if reading is None else np.flatnonzero(np.isnan(reading.values))
    chosen = [np.flatnonzero(column.gaps())[:1], unread[:1]]
    if column.cells is not None:
        # Words are sought apart, lest the many numbers crowd them out.
        for some, most in (rows, _MOST_NUMBERS), (unread, _MOST_WORDS):
            chosen.append(some[_some_of_each(column.values[some], most)])
    if reading is not None:
        read = np.delete(rows, unread)
        chosen.append(read[_telling_values(reading.values[read], kind)])
    return table[np.unique(np.concatenate(chosen))]


def _some_of_each(codes: np.ndarray, most: int) -> np.ndarray:
    """The first rows of the commonest codes: enough of each to tell whether it is rare."""
    order = np.argsort(codes, kind="stable")
    _, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
    commonest = np.argsort(-sizes, kind="stable")[:most, None]
    return order[(starts[commonest] + np.arange(RARE_ROWS).clip(max=sizes[commonest] - 1)).ravel()]


def _telling_values(values: np.ndarray, kind: str) -> np.ndarray:
    if len(values) <= 2 * _OUTERMOST:
        return np.arange(len(values))
    order = np.argpartition(values, [_OUTERMOST, -_OUTERMOST])
    chosen = [order[:_OUTERMOST], order[-_OUTERMOST:]]
    chosen.append(np.flatnonzero((values > 0) & (values < 1))[:1])  # then it is no indicator
    if kind == "date":
        weekdays = values // 1 % 7  # dates are counted in days
        phases = [weekdays, *(values / days % 1 * _PHASES // 1 for days in CYCLES.values())]
        chosen += [np.unique(each, return_index=True)[1] for each in phases]
    return np.concatenate(chosen)
