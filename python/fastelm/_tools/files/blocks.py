"""The bulk of a large delimited file, which Arrow parses a block of lines at a time.

This only saves time. A block is declined unless each of its lines is one plain row of data, and
then the `csv` module reads it, row by row.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from fastelm._tables import Column
from fastelm._tables.column import MISSING
from fastelm._tables.frames import fixed_width, from_arrow
from fastelm._tables.learning import FEW_VALUES
from fastelm._tools.files.grid import FOOTER_ROWS, Grid

Parse: TypeAlias = Callable[[], list[Column] | None]

_FLOAT = np.dtype(np.float64)
_GAPS = ("", *MISSING)


class BlockParser:
    """Parses as numbers the columns that begin with plain numbers, and the others as text."""

    def __init__(self, grid: Grid, separator: str) -> None:
        self._grid, self._separator, self._mark = grid, separator, grid.decimal or "."
        mark = re.escape(self._mark)
        self._plain = re.compile(rf"(?a)[+-]?\d+(?:{mark}\d+)?(?:[eE][+-]?\d+)?").fullmatch
        self._numeric = set()
        rows = [row for row in grid.body[:-FOOTER_ROWS] if len(row) == grid.width]
        for index, cells in enumerate(zip(*rows, strict=True)):
            present = set(cells).difference(_GAPS)
            labels = index == grid.width - 1 and len(present) <= FEW_VALUES
            if not labels and 2 * sum(map(bool, map(self._plain, present))) > len(present):
                self._numeric.add(index)
        self._wordy: set[int] = set()  # numeric columns that had other cells in the last block

    def with_numbers(self, columns: list[Column]) -> list[Column]:
        """Parse the numeric columns that are still text, so that all batches are alike."""
        return [
            self._numbers(column) if index in self._numeric and column.kind == "text" else column
            for index, column in enumerate(columns)
        ]

    def _numbers(self, text: Column) -> Column:
        cells, codes = text.text()
        numbers = [float(cell.replace(",", ".")) if self._plain(cell) else np.nan for cell in cells]
        values = np.array([*numbers, np.nan])
        others = [at for at in np.flatnonzero(np.isnan(values[:-1])) if cells[at] not in _GAPS]
        words = Column(np.where(np.isin(codes, others), codes, -1), cells) if others else None
        return Column(values[codes], reread=lambda: text, words=words and words.compact())

    def ahead(self, blocks: Iterable[str], n_threads: int) -> Iterator[tuple[str, Parse]]:
        """Yield each block with a function that gives its columns, while the next are parsed."""
        if n_threads == 1:
            yield from ((block, partial(self.parse, block)) for block in blocks)
            return
        started: deque[tuple[str, Parse]] = deque()
        with ThreadPoolExecutor(n_threads) as pool:
            for block in blocks:
                started.append((block, pool.submit(self.parse, block).result))
                if len(started) > n_threads + 1:
                    yield started.popleft()
            yield from started

    def parse(self, block: str) -> list[Column] | None:
        """Return the columns of a block, or None if it needs a closer look."""
        separator, quoted = self._separator, '"' in block
        # Arrow does not skip spaces, neither before a quote nor in a run.
        unsafe = [' "'] * quoted if separator != " " else ["  ", "\t", " \n", " \r", "\n "]
        odd_quotes = quoted and block.count('"') % 2
        if odd_quotes or not separator.isascii() or any(mark in block for mark in unsafe):
            return None
        data, wordy = block.encode(errors="replace"), set(self._wordy)
        while True:
            try:
                parsed = self._read(data, self._numeric - wordy, range(self._grid.width))
                break
            except ValueError as error:
                found = re.match(r"In CSV column #(\d+)", str(error))
                if not found or int(found[1]) in wordy:
                    return None
                wordy.add(int(found[1]))
        columns = self.with_numbers(parsed)
        self._wordy = {index for index in wordy if columns[index].words}
        n_rows = len(columns[0])
        if n_rows <= 2 * FOOTER_ROWS or (quoted and n_rows != block.count("\n")):
            return None  # the file's last lines, or a cell with a line break
        return None if _has_empty_row(columns) or self._has_header(columns) else columns

    def _text(self, data: bytes, index: int) -> Column:
        return self._read(data, set(), [index])[0]

    def _read(self, data: bytes, numeric: set[int], wanted: Iterable[int]) -> list[Column]:
        import pyarrow as pa
        from pyarrow import csv

        names = [str(index) for index in range(self._grid.width)]
        text = pa.dictionary(pa.int32(), pa.string())
        types = {names[at]: pa.float64() if at in numeric else text for at in wanted}
        # Arrow is fastest on pieces that stay in the cache, but each must hold whole lines.
        block_size = max(2**18, 2**10 * len(names))
        quoted = b'"' in data
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
            csv.ParseOptions(
                delimiter=self._separator,
                quote_char=quoted and '"',
                newlines_in_values=quoted,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_GAPS,
                decimal_point=self._mark,
            ),
        )
        return [
            Column(
                fixed_width(column.chunk(0), _FLOAT, np.nan), reread=partial(self._text, data, at)
            )
            if at in numeric
            else replace(from_arrow(column), declared=False)
            for at, column in zip(wanted, table.combine_chunks().columns, strict=True)
        ]

    def _has_header(self, columns: list[Column]) -> bool:
        """Tell whether each column holds its own name, as it would if the header came again."""

        def holds(column: Column, name: str) -> bool:
            if column.cells is None and self._plain(name):
                return float(name.replace(",", ".")) in column.values
            return name in _GAPS or name in ((column.words or column).cells or ())

        return bool(self._grid.header) and all(map(holds, columns, self._grid.header))


def _has_empty_row(columns: list[Column]) -> bool:
    empty = accumulate((column.gaps() for column in columns), np.logical_and)
    return all(rows.any() for rows in empty)
