"""A sweep of a Dask collection. X stays on the workers.

The folds are drawn from all the labels at once, and `result.folds` lists them. So y, the groups and
the weights, which have one value a row, come to this process.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm._estimators.dask_inputs import (
    Survey,
    Weights,
    encoded_blocks,
    joined_fingerprints,
    learn_encoding,
    learn_scaler,
    summary_of,
    survey_of,
)
from fastelm._model.blocks import Caller
from fastelm._model.copies import Fingerprints, Related
from fastelm._model.dask_blocks import DaskBlocks, computed, task
from fastelm._model.pairing import Partitions
from fastelm._model.rows import Rows, with_absent_rows_replaced
from fastelm._model.scaling import ColumnStatistics, Scaler
from fastelm._model.targets import Targets
from fastelm._runtime.team import ONE_THREAD, team
from fastelm._selection.sharing import Columns
from fastelm._tables import Encoding
from fastelm._tables.features import Number

Indices = NDArray[np.int64]


class _Matrix(DaskBlocks):
    """Encoded blocks, with their survey under the dataset's own weights."""

    def __init__(self, blocks: DaskBlocks, weights: Weights) -> None:
        super().__init__(blocks.pieces, blocks.lengths, blocks.shape[1])
        self.survey = survey_of(blocks, weights)


class Source(NamedTuple):
    """A collection before its encoding, with its rows' weights."""

    table: Partitions
    weights: Weights

    def learnt_from(self, weights: np.ndarray, whole: Encoding) -> tuple[Encoding, DaskBlocks]:
        """All the rows, under the encoding that those with these weights give."""
        some = Weights.cut(self.table, weights)
        encoding, _ = learn_encoding(self.table, some, raw=not whole.plain, quiet=True)
        return encoding, encoded_blocks(self.table, encoding, self.weights, in_bounds=False)

    def wild_rows(self, encoding: Encoding) -> list[Indices]:
        """As `Encoding.wild_rows` gives them."""
        if not any(isinstance(f, Number) and f.had_wild_cells for f in encoding.features):
            return []
        found = self.table.mapped(
            partial(_wild_rows, encoding), self.weights.pieces, self.table.starts
        )
        return list(map(np.concatenate, zip(*filter(None, computed(found.pieces)), strict=True)))


def encoded_where_it_lies(X: Any, weights: np.ndarray | None) -> tuple[Encoding, Any, Source]:
    table = Partitions.of(X, "X")
    pieces = Weights.cut(table, np.ones(table.shape[0]) if weights is None else weights)
    encoding, _ = learn_encoding(table, pieces)
    return encoding, _Matrix(encoded_blocks(table, encoding, pieces), pieces), Source(table, pieces)


def scaler_of(
    X: Any, weights: np.ndarray, encoding: Encoding, scale: str | None, caller: Caller
) -> Scaler:
    return learn_scaler(X, Weights.cut(X, weights), encoding, scale, caller=caller.for_share(0))


def related_where_they_lie(rows: Rows, groups: Indices | None) -> Related:
    """Each block gives its rows' fingerprints, and one worker compares them all."""
    prints = rows.X.mapped(partial(_fingerprints, rows.X.survey, rows.encoding)).pieces
    return computed([task(partial(_related, rows.weights, groups, rows.targets), prints)])[0]


def columns_where_they_lie(rows: Rows, source: Source) -> Columns:
    X, weights = rows.X, source.weights

    def by_part(parts: Indices) -> list[ColumnStatistics]:
        [found] = computed([summary_of(X, _ByPart.of, weights, X.cut(parts))])
        return [found.statistics[part] for part in sorted(found.statistics)]

    def extreme_rows() -> Indices:
        return computed([summary_of(X, _Extremes.of, weights, X.starts)])[0].rows

    whole, wild_rows = X.survey.statistics, source.wild_rows(rows.encoding)
    return Columns(whole, by_part, rows.indicators, extreme_rows, wild_rows)


def _wild_rows(encoding: Encoding, X: Any, weights: np.ndarray, start: int) -> list[Indices]:
    if not weights.any():
        return []
    return [start + rows for rows in encoding.wild_rows(with_absent_rows_replaced(X, weights))]


def _fingerprints(survey: Survey, encoding: Encoding, X: Any) -> Fingerprints:
    return Fingerprints.of(X, *survey, encoding, ONE_THREAD)


def _related(
    weights: np.ndarray, groups: Indices | None, targets: Targets, prints: list[Fingerprints]
) -> Related:
    with team(None) as all_cores:  # no other task of the sweep runs
        return joined_fingerprints(prints).related(all_cores, weights, groups, targets)


class _ByPart(NamedTuple):
    statistics: dict[int, ColumnStatistics]

    @staticmethod
    def of(X: Any, weights: np.ndarray, parts: Indices) -> _ByPart:
        present = np.unique(parts[weights > 0]).tolist()
        return _ByPart(
            {k: ColumnStatistics.of(X, weights * (parts == k), ONE_THREAD) for k in present}
        )

    def merged(self, other: _ByPart) -> _ByPart:
        ours, theirs = self.statistics, other.statistics
        return _ByPart(ours | theirs | {k: ours[k].merged(theirs[k]) for k in ours if k in theirs})


class _Extremes(NamedTuple):
    """Each column's least value negated, then each one's greatest, and the first row with each."""

    values: np.ndarray
    rows: Indices

    @staticmethod
    def of(X: Any, weights: np.ndarray, start: int) -> _Extremes:
        present, ends = np.flatnonzero(weights), ColumnStatistics.of(X, weights, ONE_THREAD)
        rows = present[np.ravel([X[present].argmin(axis=0), X[present].argmax(axis=0)])]
        return _Extremes(np.concatenate([-ends.minimum, ends.maximum]), start + rows)

    def merged(self, other: _Extremes) -> _Extremes:
        further = other.values > self.values
        return _Extremes(*(np.where(further, *pair) for pair in zip(other, self, strict=True)))
