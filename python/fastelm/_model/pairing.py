"""The caller's Dask collections, and which row of y, the weights or the groups goes with X's.

Rows are paired by position, as in memory, wherever position means something. After a shuffle it
does so only between collections that went through the same shuffle, or if the rows ended up sorted
without ties. Otherwise the index has to settle it, or the call is refused.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import dask
import numpy as np
import pandas as pd
from dask.sizeof import sizeof
from scipy import sparse

from fastelm._backend.types import Matrix
from fastelm._model.dask_blocks import DaskBlocks, computed, stacked, task
from fastelm._model.rows import n_rows_of
from fastelm._model.shuffles import steady_tasks
from fastelm._runtime.resources import require_memory

_Pandas: TypeAlias = pd.DataFrame | pd.Series


class _Labels(NamedTuple):
    """Sums of an index's hashes, modulo 2^64: plain, and each times its row's position."""

    in_any_order: int
    in_order: int


class _Outline(NamedTuple):
    n_rows: int
    n_bytes: int
    labels: _Labels | None = None


class Partitions(DaskBlocks):
    """The rows of a Dask array, DataFrame or Series, which errors call `name`."""

    def __init__(self, collection: Any, name: str) -> None:
        is_array = hasattr(collection, "chunks")
        if collection.ndim not in (1, 2):
            raise ValueError(f"{name} has {collection.ndim} dimensions, but needs one or two")
        if is_array and collection.ndim == 2 and collection.numblocks[1] > 1:
            collection = collection.rechunk({1: -1})
        pieces, shuffles, self.rechunked = steady_tasks(collection)
        self.name, self.meta = name, collection._meta
        # The lengths of the partitions that each shuffle gives tell one shuffle from another.
        self.shuffles: list[list[int]] = []
        known = is_array and not math.isnan(collection.nbytes) and not sparse.issparse(self.meta)
        if known and not shuffles:
            row_bytes = collection.nbytes // max(len(collection), 1)
            outlines = [_Outline(n, n * row_bytes) for n in collection.chunks[0]]
        else:
            lengths = [[task(len, piece) for piece in each] for each in shuffles]
            outlines, lengths = computed(
                [task(list, [task(_outline, piece) for piece in pieces]), task(list, lengths)]
            )
            self.shuffles = sorted(lengths)
        super().__init__(pieces, [each.n_rows for each in outlines])
        if not self.pieces:
            raise ValueError(f"{name} has no rows")
        self.n_bytes = sum(each.n_bytes for each in outlines)
        self.labels = _joined_labels(outlines)

    @classmethod
    def of(cls, value: object, name: str) -> Partitions:
        return value if isinstance(value, cls) else cls(value, name)

    def whole(self) -> Any:
        """All the rows in this process, if they fit."""
        require_memory(
            2 * self.n_bytes,  # the blocks, and then the whole
            f"bringing {self.name} from Dask into this process",
            "use a sample, or else sweep or the fit of ELMClassifier or ELMRegressor, which leave "
            "X on the workers",
        )
        return stacked(computed(self.pieces))

    def beside(self, values: Any, name: str) -> list[Any]:
        """A piece for each block, of `values` for each row: Dask's, in any blocks, or local."""
        values = self._paired(values, name)
        if not isinstance(values, Partitions):
            return self.cut(values)
        if values.bounds == self.bounds:
            return values.pieces
        return [values.between(block) for block in self.bounds]

    def collected_beside(self, values: Any, name: str) -> Any:
        """The same values in this process, in the order of these rows."""
        values = self._paired(values, name)
        return values.whole() if isinstance(values, Partitions) else values

    @cached_property
    def has_own_order(self) -> bool:
        """Whether the rows' order owes nothing to how Dask happened to shuffle them."""
        if not self.shuffles:
            return True
        if sparse.issparse(self.meta):
            return False
        trends, ends = zip(*computed(self.mapped(_trends_and_ends).pieces), strict=True)
        return bool(np.all([*trends, _trends(pd.concat(ends))], axis=0).any())

    def _paired(self, values: Any, name: str) -> Any:
        """Local values or `Partitions`, whose rows are in the order of these."""
        if values is None or np.isscalar(values):
            return values
        if dask.is_dask_collection(values):
            values = Partitions(values, name)
        elif n_rows_of(values) is None:
            values = np.asarray(values)
            if not values.ndim:
                return values.item()
        if (n_rows := n_rows_of(values)) != self.shape[0]:
            raise ValueError(f"X has {self.shape[0]} rows but {name} has {n_rows}.")
        if self._is_in_step_with(values):
            return values

        own = None
        if self.labels is not None and _has_index(values):
            values = values.whole() if isinstance(values, Partitions) else values
            own = _by_labels(values, self._collected_index())
        is_sorted = bool(self.shuffles) and self.has_own_order
        if own is None and is_sorted:
            return values
        # Beside sorted rows, an index that counts from 0 may be the old one, or one that was reset.
        if own is None or (is_sorted and _only_counts(values.index)):
            raise _unpaired(name)
        return own

    def _collected_index(self) -> pd.Index:
        rows = stacked(computed(self.mapped(_index).pieces))
        if _outline(rows).labels != self.labels:
            raise ValueError(
                "X gives its rows in another order each time it is computed; give its random steps "
                "a seed, or persist() the frame before you take X and y from it"
            )
        return rows.index

    def _is_in_step_with(self, other: object) -> bool:
        if not isinstance(other, Partitions):
            return not self.shuffles
        if self.labels and other.labels:
            if self.labels == other.labels:
                return True
            permuted = self.labels.in_any_order == other.labels.in_any_order
            return not (permuted or self.shuffles or other.shuffles)
        if self.shuffles and other.shuffles and not (self.rechunked or other.rechunked):
            return self.bounds == other.bounds or self.shuffles == other.shuffles
        return self.shuffles == other.shuffles


def collected_beside_local(X: Any, values: Any, name: str) -> Any:
    """A Dask collection's values in this process, in the order of the rows of a local X."""
    partitions = Partitions(values, name)
    whole = partitions.whole()
    if not partitions.shuffles or n_rows_of(X) != partitions.shape[0]:
        return whole
    own = _by_labels(whole, X.index) if isinstance(X, _Pandas) and partitions.labels else None
    if own is None and not partitions.has_own_order:
        raise _unpaired(name)
    return whole if own is None else own


def _unpaired(name: str) -> ValueError:
    return ValueError(
        f"the rows of X and {name} cannot be paired: Dask has shuffled them apart, as a merge, "
        "sort_values, set_index or groupby does, and no index tells which belong together. Pass "
        "both as columns of one Dask DataFrame, or persist() that frame before you take them "
        "from it"
    )


def _has_index(values: object) -> bool:
    if isinstance(values, Partitions):
        return values.labels is not None
    return isinstance(values, _Pandas)


def _by_labels(values: _Pandas, labels: pd.Index) -> _Pandas | None:
    """A Series' or DataFrame's rows in the order of `labels`, or None if those do not name them."""
    if _only_counts(labels) or not (labels.is_unique and values.index.is_unique):
        return None
    places = values.index.get_indexer(labels)
    return values.take(places) if places.min() >= 0 else None


def _only_counts(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _index(piece: _Pandas) -> pd.DataFrame:
    return pd.DataFrame(index=piece.index)


def _outline(piece: Matrix | _Pandas) -> _Outline:
    n_rows, labels = piece.shape[0], None
    if isinstance(piece, _Pandas):
        hashes = pd.util.hash_pandas_object(piece.index).to_numpy()
        labels = _Labels(int(hashes.sum()), int(hashes @ np.arange(n_rows, dtype=np.uint64)))
    return _Outline(n_rows, sizeof(piece), labels)


def _joined_labels(outlines: Sequence[_Outline]) -> _Labels | None:
    in_any_order = in_order = start = 0
    for n_rows, _, labels in outlines:
        if labels is None:
            return None
        in_any_order += labels.in_any_order
        in_order += labels.in_order + start * labels.in_any_order
        start += n_rows
    return _Labels(in_any_order % 2**64, in_order % 2**64)


def _trends_and_ends(piece: np.ndarray | _Pandas) -> tuple[np.ndarray, pd.DataFrame]:
    """The trends of a block's columns, a named index among them, and its first and last row."""
    frame = pd.DataFrame(piece)
    frame = frame.reset_index(drop=frame.index.name is None, allow_duplicates=True)
    return _trends(frame), frame.iloc[sorted({0, len(frame) - 1})]


def _trends(frame: pd.DataFrame) -> np.ndarray:
    """Whether each column rises throughout, and whether it falls, without ties: (columns, 2)."""
    columns = [column for _, column in frame.items()]
    sorts = [(each.is_monotonic_increasing, each.is_monotonic_decreasing) for each in columns]
    untied = [any(sort) and each.is_unique for sort, each in zip(sorts, columns, strict=True)]
    return np.array(sorts) & np.array(untied)[:, None]
