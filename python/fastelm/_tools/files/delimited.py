"""CSV, TSV and their relatives. The csv module tokenises them, or Arrow if they are large."""

import contextlib
import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from fastelm._tables import Column, Encoding, Table
from fastelm._tables.messages import quote
from fastelm._tables.numerals import is_number
from fastelm._tables.table import name_key
from fastelm._tools.files.blocks import BlockParser
from fastelm._tools.files.grid import Block, Grid, Row
from fastelm._tools.files.layout import usual_width
from fastelm._tools.files.options import ReadOptions
from fastelm._tools.files.source import lines_of

# In order of preference: a comma or a space is the likeliest to be part of a value.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_DECLARED = re.compile(r'"?sep=(.)"?\s*[\r\n]', re.IGNORECASE)  # a first line that Excel obeys
_QUANTITY = re.compile(r"\W?\d+([\s.]\d{3})*([.,]\d+)?([eE][+-]?\d+)?( ?[^\d,;|\s]{1,3})?")
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 400, 2**16
_LEAST_SEPARATORS = 8  # so many do not fall evenly on the lines of one cell by chance


def read_delimited(
    table: Table, blocks: Iterator[str], options: ReadOptions, known: Encoding | None
) -> Iterator[Table]:
    first_blocks = list(islice(blocks, 3))
    start = "".join(first_blocks[:2])
    declared = _DECLARED.match(start)
    separator = options.separator or (declared[1] if declared else _choose_separator(start, known))
    reader = _RowReader(chain(first_blocks, blocks), separator)
    grid = Grid(islice(reader.rows(), 1 if declared else 0, None), options, known)

    table.format = f"{SEPARATORS.get(separator, quote(separator))}-separated"
    table.format += ", decimal commas" * (grid.decimal == ",")
    table.shown_decimal = grid.decimal or "." * (separator == ",")
    table.points_may_group = separator == ";" and not grid.decimal
    if len(first_blocks) < 3:
        yield from grid.batches(table)
        return
    parser = BlockParser(table, grid, separator, known)
    reader.blocks = parser.ahead(reader.blocks, table.n_threads)
    for batch in grid.batches(table):
        yield replace(batch, columns=parser.with_numbers(batch.columns))


class _RowReader:
    """Tokenises blocks of lines into rows, unless a block comes with its columns."""

    def __init__(self, texts: Iterator[str], separator: str) -> None:
        self.blocks: Iterator[tuple[str, list[Column] | None]] = ((text, None) for text in texts)
        self._separator = separator
        self._waiting: deque[str] = deque()
        self._taken: list[str] = []  # the lines of the row in hand, and "" for the file's end

    def _next_line(self) -> str:
        """A quoted cell can run on into the next block."""
        if not self._waiting:
            self._waiting.extend(lines_of(next(self.blocks, ("", None))[0]))
        self._taken.append(text := self._waiting.popleft() if self._waiting else "")
        if not text:
            raise csv.Error
        return text.replace("\t", " ").strip() + "\n" if self._separator == " " else text

    def rows(self) -> Iterator[Row | Block]:
        line, texts = 1, iter(self._next_line, None)  # unlike a generator, it outlives an error
        reader = csv.reader(texts, delimiter=self._separator, skipinitialspace=True)
        while True:
            if not self._waiting:
                text, columns = next(self.blocks, ("", None))
                if not text:
                    return
                if columns:
                    yield Block(line + np.arange(len(columns[0])), columns)
                    line += len(columns[0])
                    continue
                self._waiting.extend(lines_of(text))
            self._taken, cells = [], None
            with contextlib.suppress(csv.Error):
                cells = next(reader)
            if cells is None or _are_rows(self._taken, self._separator, len(cells)):
                cells = self._with_stray_quote(line)
            if line == 1 and self._taken[0].startswith("# "):  # as numpy.savetxt begins a header
                cells = cells[1:] if self._separator == " " else [cells[0][2:], *cells[1:]]
            yield line, cells
            line += len(self._taken)

    def _with_stray_quote(self, line: int) -> list[str]:
        """Tab-separated text often has no quoting. In any other, the quote is damage."""
        if self._separator != "\t" or not _are_rows(self._taken, "\t", 2):
            raise ValueError(
                f"line {line} opens a quote that is never closed or that swallows whole rows, or "
                f"holds a cell of over {csv.field_size_limit():,} characters; mend that line"
            )
        self._waiting.extendleft(filter(None, reversed(self._taken[1:])))
        del self._taken[1:]
        return self._taken[0].rstrip("\r\n").split("\t")


def _are_rows(lines: list[str], separator: str, least_width: int) -> bool:
    """Tell whether the lines that a quoted cell joins are nearly all alike, as rows are."""
    if len(lines) == 1:
        return False
    rows = [line.split(None if separator == " " else separator) for line in lines if line.strip()]
    width = usual_width(rows)
    alike = [row for row in rows if len(row) == width]
    is_too_wide = separator == " " and width > least_width  # any text has spaces
    if width < max(2, least_width) or is_too_wide or len(alike) < 0.9 * len(rows):
        return False
    numbers = np.mean(
        [[is_number(cell.strip('" \r\n')) for cell in row] for row in alike], axis=0
    ).max()
    is_long = len(alike) * (width - 1) >= _LEAST_SEPARATORS and lines[0].count('"') == 1
    return bool(separator == "\t" or numbers > 0.5 or (is_long and not numbers))


def _choose_separator(text: str, known: Encoding | None) -> str:
    """Return the separator that gives rows of one length, and explains the other marks too.

    In `1,5;2,5` the comma and the semicolon both give even rows, but the comma leaves `5;2`.
    """
    lines = list(islice(filter(str.strip, lines_of(text)), _SAMPLE_LINES))
    n_lines = max(5, int(np.cumsum(list(map(len, lines))).searchsorted(_SAMPLE_CHARACTERS)))
    lines = [line[: 4 * _SAMPLE_CHARACTERS] for line in lines if line[0] != "#"][:n_lines] or lines
    names = [feature.name for feature in known.features] if known and known.header else []
    if lines and name_key(lines[0].replace('"', "")) in map(name_key, names):
        return "\t"  # one column, which nothing should split

    splits = {separator: _split(lines, separator) for separator in SEPARATORS}
    # Titles come first, so the later rows tell whether a separator is possible at all.
    even = {s: _evenness(rows[len(rows) // 2 :]) for s, rows in splits.items()}
    least = max(even.values()) - max(0.1, 2 / max(len(lines), 1))
    possible = [s for s in SEPARATORS if even[s] > 0 and even[s] >= least]
    if possible == ["\t", " "] and usual_width(splits["\t"]) == usual_width(splits[" "]):
        return "\t"  # which counts as a space too

    def merit(separator: str) -> tuple[bool, float, int]:
        rows = splits[separator][-20:]
        cells = [cell.strip() for row in rows for cell in row[:200]]
        words = "".join(cell for cell in cells if not _QUANTITY.fullmatch(cell))
        unexplained = any(2 * words.count(s) >= len(rows) for s in possible if s != " ")
        return not unexplained, _evenness(splits[separator]), -sum(map(str.isdigit, words))

    return max(possible, key=merit, default=",")


def _split(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[Any] = []
    with contextlib.suppress(ValueError):  # the sample can end inside a quoted cell
        rows.extend(cells for _, cells in _RowReader(iter(lines), separator).rows() if cells)
    return rows


def _evenness(rows: list[list[str]]) -> float:
    """Return the share of rows that have the usual length, or 0 if most are not split at all."""
    lengths = [len(row) for row in rows]
    if not rows or lengths.count(1) > max(2, len(rows) / 2) or (width := usual_width(rows)) == 1:
        return 0.0
    return lengths.count(width) / len(rows)
