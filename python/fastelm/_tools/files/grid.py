"""From rows of text cells, as a CSV file or a worksheet gives them, to batches of a table."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastelm._tables import Column, Encoding, Table
from fastelm._tables.column import PADDING
from fastelm._tables.messages import count, listing, quote
from fastelm._tables.numerals import decimal_mark, looks_numeric
from fastelm._tools.files import limits
from fastelm._tools.files.layout import Layout, filled_width
from fastelm._tools.files.options import ReadOptions

Row: TypeAlias = tuple[int, list[str]]  # a line number and its cells

_BATCH_CELLS = 50_000
_SAMPLE_ROWS = 400
_LEAST_SAMPLE_ROWS = 12


class Block(NamedTuple):
    """Rows that are all data, and are already parted into columns."""

    lines: np.ndarray
    columns: list[Column]


class Grid:
    """Finds the header in the first rows, and then tells data from the rest.

    With `known`, the columns of a model, the rows are to be predicted. Each row below the header
    then needs an answer, so none is taken for units, a total or a remark, and empty ones stay.
    """

    def __init__(self, rows: Iterator[Any], options: ReadOptions, known: Encoding | None) -> None:
        self._predicting = known is not None
        head = list(self._first_rows(rows))
        filled = list(filter(_is_filled, head))
        if not filled:
            raise ValueError("the file is empty")
        layout = Layout([[cell.strip(PADDING) for cell in cells] for _, cells in filled])
        header_at, start = layout.split(options.header, known)

        header = [] if header_at is None else layout.sample[header_at]
        self.body = body = layout.sample[start:]
        body_width = max((filled_width(row) for row in body if len(row) == layout.width), default=0)
        has_row_names = len({row[0] for row in body}) == len(body)
        if header and len(header) == layout.width - 1 == body_width - 1 and has_row_names:
            header = ["", *header]
        self.width = max(layout.width, filled_width(header))
        self.header = header and (header + [""] * self.width)[: self.width]
        self.decimal = options.decimal or decimal_mark(chain.from_iterable(body))

        self._layout = layout
        self._skipped = [row for index, row in enumerate(filled[:start]) if index != header_at]
        last_above = filled[start - 1][0] if start else 0
        self._rows = chain((row for row in head if row[0] > last_above), rows)

    def _first_rows(self, rows: Iterator[Row]) -> Iterator[Row]:
        n_filled = n_cells = 0
        for row in rows:
            limits.check_columns(len(row[1]))
            if is_filled := _is_filled(row):
                n_filled, n_cells = n_filled + 1, n_cells + len(row[1])
            if is_filled or self._predicting:
                yield row
            if n_filled >= (_SAMPLE_ROWS if n_cells <= _BATCH_CELLS else _LEAST_SAMPLE_ROWS):
                return

    def batches(self, table: Table) -> Iterator[Table]:
        """Yield the rows of data. Columns without a name have an empty one."""
        names = self.header or [""] * self.width
        table = replace(table, names=names, has_header=bool(self.header))
        n_rows = max(64, _BATCH_CELLS // self.width)
        for is_block, items in groupby(self._data(table), lambda item: isinstance(item, Block)):
            for block in items if is_block else _as_blocks(items, n_rows):
                yield replace(table, lines=block.lines, columns=block.columns)
        note_skipped(table, self._skipped)

    def _data(self, table: Table) -> Iterator[Any]:
        """Yield blocks, and rows of data with `width` cells each."""
        width, header, short = self.width, self.header, []
        least = min(self._layout.width, filled_width(header) or width)
        # A header such as 0,1,2 could also be a row to predict.
        may_recur = header and not (self._predicting and all(map(looks_numeric, header)))
        for row in self._with_empty_rows():
            if isinstance(row, Block):
                yield row
                continue
            line, cells = row
            if len(cells) != width:
                is_remark = not self._predicting and self._layout.is_remark(cells)
                if is_remark or cells[0].startswith(("#", "```")):
                    self._skipped.append(row)
                    continue
                if filled_width(cells) > width:
                    raise ValueError(
                        f"{table.line_word} {line} has {filled_width(cells)} cells where the other "
                        f"rows have {width}: {_excerpt(cells)}. Put quotes around a value that "
                        "holds the separator, or name the separator with --separator"
                    )
                short += [line] * (len(cells) < least)
                cells = (cells + [""] * width)[:width]
            if may_recur and cells[0].strip() == header[0] and [*map(str.strip, cells)] == header:
                self._skipped.append(row)
            else:
                yield line, cells
        if short:
            table.warn(
                f"{count(len(short), 'row')} with fewer than {width} cells ({table.line_word} "
                f"{listing(short, show=str)}); the last cells are taken to be the missing ones"
            )

    def _with_empty_rows(self) -> Iterator[Any]:
        """To predict, a blank line is a row in a table of one column, but not at the file's end."""
        blank: list[Row] = []
        # pandas writes a gap in a lone column as "", which is one empty cell and no blank line.
        least = (self.width > 1) + 1 if self._predicting else np.inf
        for row in self._rows:
            if isinstance(row, Block) or len(row[1]) >= least or _is_filled(row):
                yield from (*blank, row)
                blank.clear()
            elif self.width == 1 and self._predicting:
                blank.append((row[0], [""]))


def note_skipped(table: Table, rows: list[Row]) -> None:
    if rows:
        shown = listing(sorted(rows), 4, lambda row: f"{row[0]} {_excerpt(row[1])}")
        table.notes.append(f"skipped as not data: {table.line_word} {shown}")


def _as_blocks(rows: Iterable[Row], n_rows: int) -> Iterator[Block]:
    while batch := list(islice(rows, n_rows)):
        lines, cells = zip(*batch, strict=True)
        yield Block(np.array(lines), [Column.of_text(c) for c in zip(*cells, strict=True)])


def _is_filled(row: Row) -> bool:
    return any(cell.strip(PADDING) for cell in row[1])


def _excerpt(cells: list[str]) -> str:
    return quote(" ".join(" ".join(cells).split()))
