"""The raw rows that a stream keeps in memory, from which it can learn its columns again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastelm._backend.types import Floats, Matrix, TableLike, is_frame
from fastelm._model.record import Record, require
from fastelm._model.targets import Targets
from fastelm._tables import Encoding, Table, as_table
from fastelm._tables.column import Column
from fastelm._tables.matching import match_columns
from fastelm._tables.messages import quote
from fastelm._tables.record import are_texts

_CELL_OVERHEAD = 60  # about the bytes of a Python string beside its letters
_MOST_CHUNKS = 64  # kept batches are joined once they are more


@dataclass(frozen=True, eq=False)
class RawRows:
    """X is a float array or CSR matrix, or a table with a column for each of the model's inputs.

    `times` (N,) are on the clock of forgetting: at a later time, a row has kept the share
    exp(its time - that time) of its weight.
    """

    X: Any
    targets: Targets
    weights: Floats
    times: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: NDArray[np.intp]) -> RawRows:
        """A copy of some rows, which a caller who refills its buffers cannot change."""
        X = self.X[rows]
        X = replace(X, row_numbers=None) if isinstance(X, Table) else X
        return RawRows(X, self.targets.take(rows), self.weights[rows], self.times[rows])

    @property
    def n_bytes(self) -> int:
        beside = self.targets.values.nbytes + self.weights.nbytes + self.times.nbytes
        if isinstance(self.X, Table):
            cells = [cell for column in self.X.columns for cell in column.cells or ()]
            beside += sum(map(len, cells)) + _CELL_OVERHEAD * len(cells)
            return beside + sum(column.values.nbytes for column in self.X.columns)
        if isinstance(self.X, np.ndarray):
            return beside + self.X.nbytes
        return int(beside + self.X.data.nbytes + self.X.indices.nbytes)

    def with_classes(self, classes: np.ndarray) -> RawRows:
        """Under more classes, which are sorted."""
        places = np.searchsorted(classes, np.asarray(self.targets.classes))
        return replace(self, targets=Targets(places[self.targets.values], classes))

    def with_columns(self, encoding: Encoding) -> RawRows:
        """With gaps in the columns that the encoding has gained at its end."""
        columns = as_table(self.X).dense().columns
        columns += [_gaps(len(self))] * (len(encoding.inputs) - len(columns))
        return replace(self, X=_table(encoding, columns))

    def thinned(self, n_rows: int, random: np.random.Generator) -> RawRows:
        """At most about `n_rows` rows that stand for all, with weights raised to match.

        A row's chance goes with its weight, and is raised where its class would get too few.
        """
        classes = np.zeros(len(self), int) if self.targets.classes is None else self.targets.values
        totals = np.bincount(classes, self.weights)
        even = np.divide(1 / np.count_nonzero(totals), totals, out=0 * totals, where=totals > 0)
        within_class = self.weights * even[classes]
        chances = np.minimum(n_rows * (self.weights / totals.sum() + within_class) / 2, 1)
        chosen = np.flatnonzero(random.random(len(self)) < chances)
        return replace(self[chosen], weights=self.weights[chosen] / chances[chosen])

    def write(self, record: Record) -> None:
        assert record.keep_rows
        record.put(targets=self.targets.values, weights=self.weights, times=self.times)
        if isinstance(self.X, Table):
            record.fields["table"] = [
                {
                    "dtype": column.values.dtype.name,
                    "cells": column.cells,
                    "declared": column.declared,
                }
                for column in self.X.columns
            ]
            for at, values in enumerate(column.values for column in self.X.columns):
                is_time = values.dtype.kind in "mM"
                record.put(**{f"column.{at}": values.view(np.int64) if is_time else values})
        elif sparse.issparse(self.X):
            indices, starts = self.X.indices.astype(np.int64), self.X.indptr.astype(np.int64)
            record.put(values=self.X.data, columns=indices, starts=starts)
        else:
            record.put(matrix=self.X)

    @classmethod
    def read(
        cls, record: Record, encoding: Encoding, classes: np.ndarray | None, n_outputs: int
    ) -> RawRows:
        weights = record.take("weights", None)
        require(len(weights) and weights.min() >= 0 and weights.any(), "its rows have no weight")
        n_rows = len(weights)
        if classes is None:
            targets = record.take("targets", n_rows, n_outputs)
        else:
            targets = record.take("targets", n_rows, dtype=np.int64)
            require(targets.min() >= 0 and targets.max() < n_outputs, "a label is not a class")
        if "table" in record.fields:
            entries = enumerate(record.fields["table"])
            columns = [_read_column(record.part(entry), at, n_rows) for at, entry in entries]
            require(len(columns) == len(encoding.inputs), "its rows do not match its columns")
            X: Matrix | Table = _table(encoding, columns)
        else:
            width = encoding.n_outputs if encoding.version == 1 else len(encoding.inputs)
            X = _read_matrix(record, n_rows, width)
        times = record.take("times", n_rows) if record.has("times") else np.zeros(n_rows)
        return cls(X, Targets(targets, classes), weights, times)


class Batch(NamedTuple):
    """What `partial_fit` was given, checked. X is a float array, a CSR matrix or a table."""

    X: Any
    targets: Targets
    weights: Floats

    def timed(self, start: float, forgetting: float) -> tuple[RawRows, float]:
        """A copy of the rows that have weight, and the time after the batch."""
        (X, targets, weights), step = self, -math.log(forgetting)
        times = (
            start + step * np.arange(1, len(weights) + 1) if step else np.full(len(weights), start)
        )
        if isinstance(X, np.ndarray) and np.count_nonzero(weights) == len(weights):
            copied = Targets(targets.values.copy(), targets.classes)
            return RawRows(np.array(X, order="C"), copied, weights.copy(), times), float(times[-1])
        return RawRows(*self, times)[np.flatnonzero(weights)], float(times[-1])


Chunks = tuple[RawRows, ...]


class Kept(NamedTuple):
    """Rows in their order, in chunks, with the totals of those."""

    chunks: Chunks = ()
    n_rows: int = 0
    n_bytes: int = 0

    @classmethod
    def of(cls, *chunks: RawRows) -> Kept:
        return cls(chunks, sum(map(len, chunks)), sum(chunk.n_bytes for chunk in chunks))

    def with_rows(self, rows: RawRows) -> Kept:
        """Only chunks of like length are joined, so that a row is copied log N times."""
        chunks, first, n_joined = (*self.chunks, rows), len(self.chunks), len(rows)
        if first < _MOST_CHUNKS:
            return Kept(chunks, self.n_rows + n_joined, self.n_bytes + rows.n_bytes)
        while first and len(chunks[first - 1]) <= 2 * n_joined:
            first -= 1
            n_joined += len(chunks[first])
        return Kept.of(*chunks[:first], joined(chunks[first:]))

    def joined(self) -> RawRows:
        return joined(self.chunks)


def joined(chunks: Chunks) -> RawRows:
    if len(chunks) == 1:
        return chunks[0]
    parts = [chunk.X for chunk in chunks]
    X: Matrix | Table
    if table := next((part for part in parts if isinstance(part, Table)), None):
        columns = zip(*(as_table(part).dense().columns for part in parts), strict=True)
        X = replace(table, columns=list(map(joined_column, columns)), notes=[])
    elif not all(isinstance(part, np.ndarray) for part in parts):
        X = sparse.vstack(list(map(sparse.csr_array, parts)), format="csr")
    else:
        X = np.concatenate(parts)
    return RawRows(
        X,
        Targets(np.concatenate([c.targets.values for c in chunks]), chunks[-1].targets.classes),
        np.concatenate([chunk.weights for chunk in chunks]),
        np.concatenate([chunk.times for chunk in chunks]),
    )


def joined_column(parts: Sequence[Column]) -> Column:
    """A part that is all gaps has no kind of its own. Parts of different kinds are read as text."""
    filled = [part for part in parts if not part.gaps().all()] or list(parts[:1])
    if len({part.kind for part in filled}) > 1:
        return Column.joined([part.as_text() for part in parts])
    like = filled[0]
    gap: float | np.int32 | np.ndarray = np.nan if like.cells is None else np.int32(-1)
    if like.values.dtype.kind in "mM":
        gap = np.array("NaT", like.values.dtype)
    return Column.joined(
        [p if p.kind == like.kind else replace(like, values=np.full(len(p), gap)) for p in parts]
    )


def in_order_of(encoding: Encoding, X: TableLike) -> Matrix | Table:
    """A batch as `RawRows` holds it. X is a table, or anything else that is one."""
    if encoding.version == 1:  # it records too little to learn more, so its matrix is kept
        return encoding.apply(X)
    table = as_table(X)
    found = match_columns(
        table, encoding.names, encoding.targets, encoding.features, encoding.header
    )
    if table.sparse is not None and encoding.plain:
        return table.sparse if len(found) == len(table.names) else table.sparse[:, found]
    places: dict[str, int | None] = {}
    if encoding.header and table.has_header:
        places = {name: table.position(name) for name in encoding.inputs}
    elif len(table.names) >= len(encoding.inputs):
        layout = encoding.names if len(table.names) == len(encoding.names) else encoding.inputs
        places = {name: at for at, name in enumerate(layout)}
    places |= {f.name: at for f, at in zip(encoding.features, found, strict=True)}
    chosen = (places.get(name) for name in encoding.inputs)
    columns = [_gaps(len(table)) if at is None else table.column(at) for at in chosen]
    for name, column in zip(encoding.inputs, columns, strict=True):
        if column.values.dtype.kind == "f" and np.isinf(column.values).any():
            raise ValueError(f"X contains infinity, in {quote(name)}; make it NaN, or drop the row")
    return _table(encoding, columns)


def new_columns(encoding: Encoding, X: TableLike) -> list[str]:
    """The names that a frame has beside all of the encoding's inputs."""
    if not (encoding.header and encoding.version > 1 and is_frame(X)):
        return []
    if X.shape[1] <= len(encoding.inputs) or not (table := as_table(X)).has_header:
        return []
    if any(table.position(name) is None for name in encoding.inputs):
        return []
    known = set(map(table.position, encoding.names))
    return [name for at, name in enumerate(table.names) if at not in known]


def _gaps(n_rows: int) -> Column:
    return Column(np.full(n_rows, np.nan))


def _table(encoding: Encoding, columns: list[Column]) -> Table:
    names, header, missing = encoding.inputs, encoding.header, encoding.missing
    return Table("", "", names, columns, header, shown_decimal=".", missing=missing, typed=True)


def _read_column(record: Record, at: int, n_rows: int) -> Column:
    dtype, cells = np.dtype(str(record.fields["dtype"])), record.fields["cells"]
    require(dtype.kind in "biufmM", "a column of its rows is of an unknown type")
    stored = np.int64 if dtype.kind in "mM" else dtype
    values = record.take(f"column.{at}", n_rows, dtype=stored, finite=False).view(dtype)
    if cells is not None:
        inside = dtype.kind == "i" and values.min() >= -1 and values.max() < len(cells)
        require(are_texts(cells) and inside, "an index of its rows is out of range")
    return Column(values, cells, bool(record.fields["declared"]))


def _read_matrix(record: Record, n_rows: int, n_columns: int) -> Matrix:
    name = "matrix" if record.has("matrix") else "values"
    dtype = np.float32 if record.tensors[record.prefix + name].dtype == np.float32 else np.float64
    if name == "matrix":
        return record.take(name, n_rows, n_columns, dtype=dtype)
    values = record.take(name, None, dtype=dtype)
    columns = record.take("columns", len(values), dtype=np.int64)
    starts = record.take("starts", n_rows + 1, dtype=np.int64)
    ordered = starts[0] == 0 and starts[-1] == len(values) and (starts[:-1] <= starts[1:]).all()
    inside = ((columns >= 0) & (columns < n_columns)).all()
    require(ordered and inside, "an index of its rows is out of range")
    return sparse.csr_array((values, columns, starts), shape=(n_rows, n_columns))
