"""The bulk of a large delimited file, which Arrow parses a block of lines at a time.

This only saves time. A block is declined unless each of its lines is one row of data.
"""

import contextlib
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np

from fastelm._tables import Column, Encoding, Table
from fastelm._tables.categories import FEW_VALUES
from fastelm._tables.column import MISSING, PADDING
from fastelm._tables.frames import from_arrow
from fastelm._tables.numbers import read_numbers
from fastelm._tools.files.grid import Grid

_GAPS = ("", "-", ".", *MISSING)
_SWAPPED_MARKS = bytes.maketrans(b",.", b".,")
_GROUP_CELLS = 2**14
_MOST_THREADS = 4  # more would wait for the one that decodes the text


class BlockParser:
    """Parses as numbers the columns that begin with plain numbers, and leaves the others text."""

    def __init__(self, table: Table, grid: Grid, separator: str, known: Encoding | None) -> None:
        self._grid, self._separator, self._mark = grid, separator, table.shown_decimal
        fraction = rf"(?:{re.escape(self._mark)}\d+)?(?:[eE][+-]?\d+)?" if self._mark else ""
        self._plain = rf"^[+-]?\d{{1,{400 if self._mark else 18}}}{fraction}$"
        marks = {f.decimal or "." for f in known.numbers} if known and not table.decimal else ()
        rows = [row for row in grid.body if len(row) == grid.width]
        columns = enumerate(map(Column.of_text, zip(*rows, strict=True)))
        self._numeric = [at for at, column in columns if self._is_numeric(table, at, column)]
        if marks and (self._mark or ".") not in marks:
            self._numeric = []  # the model has to see how each cell is written

    def _is_numeric(self, table: Table, index: int, first_rows: Column) -> bool:
        """A label, or a code such as 3.10 or 007, keeps its spelling."""
        cells = set(first_rows.cells or ()).difference(_GAPS)
        plain = [cell for cell in cells if re.match(self._plain, cell, re.ASCII)]
        is_label = index == self._grid.width - 1 and len(cells) <= FEW_VALUES
        recur = 3 * len(cells) <= len(first_rows) and any(re.search(r"^0\d|[.,]", c) for c in plain)
        if is_label or recur or 2 * len(plain) <= len(cells):
            return False
        reading = read_numbers(table, first_rows)
        return reading.settled["decimal"] in ("", self._mark) and not reading.remarks

    def ahead(self, blocks: Iterator[tuple[str, Any]], n_threads: int) -> Iterator[tuple[str, Any]]:
        """Yield each block with its columns, or with None, while the next ones are parsed."""
        started: deque[Any] = deque()
        n_threads = min(n_threads, _MOST_THREADS)
        n_ahead = 2 * n_threads - 1 if n_threads > 1 else 0
        with ThreadPoolExecutor(n_threads) as pool:
            for block, _ in blocks:
                started.append(pool.submit(lambda text: (text, self.parse(text)), block))
                if len(started) > n_ahead:
                    yield started.popleft().result()
            yield from (each.result() for each in started)

    def parse(self, block: str) -> list[Column] | None:
        """Return the columns of a block, or None if it needs a closer look."""
        import pyarrow as pa
        from pyarrow import csv

        separator, quoted = self._separator, '"' in block
        # Arrow does not skip spaces, neither before a quote nor in a run.
        unsafe = [' "'] * quoted if separator != " " else ["  ", "\t", " \n", " \r", "\n "]
        ends_in_quote = block.count('"', block.rfind("\n", 0, -1) + 1) % 2
        if ends_in_quote or not separator.isascii() or any(mark in block for mark in unsafe):
            return None
        names = list(map(str, range(self._grid.width)))
        # Arrow is fastest on pieces that stay in the cache, but each must hold whole lines.
        size = max(2**20, 2**12 * len(names))
        reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=size)
        parsing = csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
        parsing.newlines_in_values, parsing.quote_char = quoted, quoted and '"'
        types = dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
        types |= {names[at]: pa.string() for at in self._numeric}
        texts = csv.ConvertOptions(column_types=types, check_utf8=False)
        try:
            cells = csv.read_csv(
                pa.py_buffer(block.encode(errors="replace")), reading, parsing, texts
            )
        except pa.ArrowInvalid:  # a row of another length
            return None
        if quoted and len(cells) != block.count("\n", 0, -1) + 1:  # a cell with a line break
            return None
        empty = [""] * len(names)
        if _has_any_row(cells, [empty, self._grid.header or empty]):
            return None
        numbers = self._numbers({at: cells.column(at) for at in self._numeric}, len(cells))
        return [numbers.get(at) or from_arrow(cells[at], False) for at in range(len(names))]

    def with_numbers(self, columns: list[Column]) -> list[Column]:
        """Parse the numeric columns that are still text, so that all batches are alike."""
        texts = {at: columns[at] for at in self._numeric if columns[at].cells is not None}
        cells = {
            at: _strings(np.array([*c.text()[0], ""], object)[c.values]) for at, c in texts.items()
        }
        numbers = self._numbers(cells, len(columns[0]))
        return [numbers.get(at, column) for at, column in enumerate(columns)]

    def _numbers(self, columns: dict[int, Any], n_rows: int) -> dict[int, Column]:
        """Short columns are parsed several at once, since each call of Arrow takes some time."""
        import pyarrow as pa

        found, waiting = {}, iter(columns.items())
        while group := dict(islice(waiting, max(1, _GROUP_CELLS // n_rows))):
            chunks = [chunk for cells in group.values() for chunk in cells.chunks]
            whole = self._parsed(pa.concat_arrays(chunks))
            for start, (at, cells) in zip(count(0, n_rows), group.items()):
                column = whole.take(slice(start, start + n_rows))
                found[at] = replace(column, reread=partial(from_arrow, cells))
        return found

    def _parsed(self, cells: Any) -> Column:
        """The plain numbers, and as `words` the other cells that are no gaps."""
        import pyarrow as pa
        from pyarrow import compute

        with contextlib.suppress(pa.ArrowInvalid):
            return Column(self._floats(cells), decimal=self._mark)
        values, words = np.full(len(cells), np.nan), None
        plain = present = compute.invert(compute.is_in(cells, _strings(_GAPS)))
        try:
            numbers = self._floats(cells.filter(present))
        except pa.ArrowInvalid:
            plain = compute.match_substring_regex(cells, self._plain)
            numbers, odd = self._floats(cells.filter(plain)), compute.and_not(present, plain)
            codes, text = np.full(len(cells), -1, np.int32), from_arrow(cells.filter(odd))
            codes[_mask(odd)] = text.values
            words = replace(text, values=codes)
        values[_mask(plain)] = numbers
        return Column(values, words=words, decimal=self._mark)

    def _floats(self, cells: Any) -> np.ndarray:
        import pyarrow as pa

        if self._mark == ",":  # Arrow's cast knows only the point
            valid, offsets, data = cells.buffers()
            data = pa.py_buffer(data.to_pybytes().translate(_SWAPPED_MARKS))
            cells = pa.Array.from_buffers(cells.type, len(cells), [valid, offsets, data])
        numbers = from_arrow(cells.cast("float64" if self._mark else "int64")).values
        return numbers.astype(float, copy=False)


def _strings(cells: Iterable[str]) -> Any:
    """As `pyarrow.array` would make them, which loads pandas."""
    import pyarrow as pa

    encoded = [cell.encode(errors="replace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = map(pa.py_buffer, (offsets, b"".join(encoded)))
    return pa.chunked_array([pa.StringArray.from_buffers(len(encoded), *buffers)])


def _mask(flags: Any) -> np.ndarray:
    return from_arrow(flags.cast("uint8")).values.view(bool)


def _has_any_row(table: Any, rows: list[list[str]]) -> bool:
    """Tell whether an Arrow table has one of these rows. Mostly its first column tells."""
    from pyarrow import compute

    alike = np.ones((len(rows), len(table)), bool)
    for column, *cells in zip(table.itercolumns(), *rows, strict=True):
        stripped = compute.utf8_trim(column.cast("string"), PADDING)
        alike &= [_mask(compute.equal(stripped, cell)) for cell in _strings(cells)]
        if not alike.any():
            return False
    return True
