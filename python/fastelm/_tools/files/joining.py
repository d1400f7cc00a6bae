"""Batches of rows, joined into one table without the text behind their numbers."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastelm._tables import Column, Table
from fastelm._tools.files import limits

_SPARE_ROOM = 1.5  # times the rows that are expected; what stays unused is never touched
_SAMPLED_ROWS, _FEW_VALUES = 2000, 500


def joined(
    batches: Iterable[Table], share_read: Callable[[], float], again: Callable[[], Iterable[Table]]
) -> Table:
    """Plain numbers go side by side into one matrix, which may then serve as X.

    `again` reads the batches anew, for the text of such a column.
    """
    parts: dict[int, list[Column | slice]] = defaultdict(list)  # a slice is of `numbers`
    lines, weights, numbers, rows, n_bytes, checked = [], [], np.empty((0, 0)), slice(0), 0, 0
    for batch in batches:
        rows = slice(rows.stop, rows.stop + len(batch))
        if rows.stop > len(numbers):
            shape = int(_SPARE_ROOM * rows.stop / share_read()), len(batch.columns)
            numbers = _with_room(numbers[: rows.start], shape, parts)
        for index, column in enumerate(batch.columns):
            if column.values.dtype == np.float64 and not (column.words or column.declared):
                numbers[rows, index] = column.values
                parts[index].append(rows)
            else:  # a copy lets go of the memory that Arrow holds
                parts[index].append(replace(column, values=column.values.copy(), reread=None))
            n_bytes += column.values.nbytes + 64 * len(column.cells or ())
        lines.append(batch.lines)
        weights.append(batch.weights)
        if n_bytes > 1.1 * checked:  # asking the system is slow
            limits.check_memory(checked := n_bytes)  # X may need as much again

    columns: list[Column] = []
    text_of = partial(_text_of, columns, {}, again)
    for index, last in enumerate(batch.columns):
        column = Column(numbers[: rows.stop, index])
        if Column in map(type, own := parts.pop(index)):
            column = Column.joined([column.take(p) if isinstance(p, slice) else p for p in own])
        if column.kind == "number" and (last.reread or batch.lines is not None):
            column = replace(column, reread=partial(text_of, index), decimal=last.decimal)
        columns.append(column)
    return replace(batch, columns=columns, lines=_joined(lines), weights=_joined(weights))


def _joined(parts: list[Any]) -> np.ndarray | None:
    return None if parts[0] is None else np.concatenate(parts)


def _with_room(
    numbers: np.ndarray, shape: tuple[int, int], parts: dict[int, list[Column | slice]]
) -> np.ndarray:
    larger = np.empty(shape, order="F")
    for index in (at for at, own in parts.items() if slice in map(type, own)):
        larger[: len(numbers), index] = numbers[:, index]
    return larger


def _text_of(
    columns: list[Column],
    texts: dict[int, Column],
    again: Callable[[], Iterable[Table]],
    index: int,
) -> Column:
    """One more pass reads it, and every other column of few values, which may be codes too."""
    if index not in texts:
        starts = (np.unique(column.values[:_SAMPLED_ROWS]) for column in columns)
        few = (at for at, values in enumerate(starts) if len(values) <= _FEW_VALUES)
        wanted = [at for at in {index, *few} if columns[at].reread and at not in texts]
        pieces = [[batch.columns[at].as_text() for at in wanted] for batch in again()]
        texts.update(zip(wanted, map(Column.joined, zip(*pieces, strict=True)), strict=True))
    return texts[index]
