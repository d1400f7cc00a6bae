"""CSV, TSV and their relatives. Arrow and the csv module tokenise; this chooses the separator."""

import contextlib
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from fastelm._tables import Encoding, Table
from fastelm._tables.messages import quote
from fastelm._tables.table import name_key
from fastelm._tools.files.blocks import BlockParser, Parse
from fastelm._tools.files.grid import FOOTER_ROWS, Block, Grid, Row
from fastelm._tools.files.layout import usual_width
from fastelm._tools.files.options import ReadOptions
from fastelm._tools.files.source import lines_of

# In order of preference: a comma or a space is the likeliest to be part of a value.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_DECLARED = re.compile(r'"?sep=(.)"?\s*[\r\n]', re.IGNORECASE)  # a first line that Excel obeys
_QUANTITY = re.compile(r"\W?\d+([\s.]\d{3})*([.,]\d+)?([eE][+-]?\d+)?( ?[^\d,;|\s]{1,3})?")
_SAMPLE_CHARACTERS = 2**16
_MOST_THREADS = 4  # more would wait for the one that decodes the text
_LEAST_BLOCK_LINES = 200  # a block of fewer is mostly the cost of its columns


def read_delimited(
    table: Table, blocks: Iterator[str], options: ReadOptions, known: Encoding | None
) -> Iterator[Table]:
    blocks = _regrouped(blocks)
    first_blocks = list(islice(blocks, 3))
    is_large = len(first_blocks) == 3
    start = "".join(first_blocks[:2])
    declared = _DECLARED.match(start)
    separator = options.separator or (declared[1] if declared else _choose_separator(start, known))
    reader = _RowReader(chain(first_blocks, blocks), separator)
    grid = Grid(islice(reader.rows(), 1 if declared else 0, None), options, known)
    parser = BlockParser(grid, separator) if is_large else None
    if parser:
        reader.hand_to(parser, min(_MOST_THREADS, table.n_threads))

    table.format = f"{SEPARATORS.get(separator, quote(separator))}-separated"
    table.format += ", decimal commas" * (grid.decimal == ",")
    table.decimal = grid.decimal or ("." if separator == "," else None)
    if table.decimal is None and separator == ";":
        sample = start[:_SAMPLE_CHARACTERS]
        if found := re.search(r"(?<![\d.])[1-9]\d{0,2}\.\d{3}(?![\d.])", sample):
            table.warn(
                f"the point in {found[0]} is read as a decimal point; "
                "if it groups thousands, add --decimal comma"
            )
    for batch in grid.batches(table):
        yield replace(batch, columns=parser.with_numbers(batch.columns)) if parser else batch


def _regrouped(blocks: Iterable[str]) -> Iterator[str]:
    """Yield blocks of many lines, and last a short one that holds any totals and remarks."""
    held = ""
    for block in blocks:
        if _start_of_last(held, _LEAST_BLOCK_LINES) and _start_of_last(block, 2 * FOOTER_ROWS):
            yield held
            held = ""
        held += block
    cut = _start_of_last(held, 2 * FOOTER_ROWS)
    yield from filter(None, [held[:cut], held[cut:]])


def _start_of_last(text: str, n_lines: int) -> int:
    """Return where the last `n_lines` lines begin, which is 0 if there are no more."""
    end = len(text) - 1
    for _ in range(n_lines):
        if (end := text.rfind("\n", 0, end)) < 0:
            break
    return end + 1


class _RowReader:
    """Tokenises blocks of lines: into rows or, where a `BlockParser` accepts one, into columns."""

    def __init__(self, blocks: Iterator[str], separator: str) -> None:
        self._texts, self._separator = blocks, separator
        self._blocks: Iterator[tuple[str, Parse | None]] = ((text, None) for text in blocks)
        self._waiting: deque[str] = deque()
        self._n_read = 0  # lines
        self._ended = False

    def hand_to(self, parser: BlockParser, n_threads: int) -> None:
        self._blocks = parser.ahead(self._texts, n_threads)

    def _lines(self) -> Iterator[str]:
        """A quoted cell can run on into the next block."""
        while self._waiting or (block := next(self._blocks, ("", None))[0]):
            if not self._waiting:
                self._waiting.extend(lines_of(block))
            self._n_read += 1
            line = self._waiting.popleft()
            yield line.replace("\t", " ").strip() + "\n" if self._separator == " " else line
        self._ended = True

    def rows(self) -> Iterator[Row | Block]:
        reader = csv.reader(self._lines(), delimiter=self._separator, skipinitialspace=True)
        while True:
            first = self._n_read + 1
            if not self._waiting:
                block, parse = next(self._blocks, ("", None))
                if parse and (columns := parse()):
                    self._n_read += len(columns[0])
                    yield Block(np.arange(first, self._n_read + 1), columns)
                    continue
                self._waiting.extend(lines_of(block))
            try:
                if (cells := next(reader, None)) is None:
                    return
                if self._ended:  # the reader had to look past the last line to finish this row
                    raise csv.Error
            except csv.Error:
                raise ValueError(
                    f"line {first} opens a quote that is never closed, or holds a cell of over "
                    f"{csv.field_size_limit():,} characters; mend or remove that line"
                ) from None
            if first == 1 and cells and cells[0].startswith("#"):
                cells = _without_hash(cells, self._separator)
            yield first, cells


def _without_hash(cells: list[str], separator: str) -> list[str]:
    """Undo the `# ` that numpy.savetxt puts before a header."""
    if separator == " " and cells[0] == "#":
        return cells[1:]
    return [cells[0].removeprefix("# "), *cells[1:]]


def _choose_separator(text: str, known: Encoding | None) -> str:
    """Return the separator that gives rows of one length, and explains the other marks too.

    In `1,5;2,5` both the comma and the semicolon give even rows. The semicolon wins because it
    leaves the commas inside numbers, whereas the comma leaves a semicolon inside `5;2`.
    """
    sample, size = [], 0
    for line in filter(str.strip, lines_of(text)):
        sample.append(line[: 4 * _SAMPLE_CHARACTERS])
        size += len(line)
        if len(sample) >= 400 or (size > _SAMPLE_CHARACTERS and len(sample) >= 5):
            break
    names = [feature.name for feature in known.features] if known and known.header else []
    if sample and name_key(sample[0].replace('"', "")) in map(name_key, names):
        return "\t"  # one column, which nothing should split
    splits = {separator: _split(sample, separator) for separator in SEPARATORS}
    # Titles come first, so the later rows tell whether a separator is possible at all.
    even = {s: _evenness(rows[len(rows) // 2 :]) for s, rows in splits.items()}
    least = max(even.values()) - max(0.1, 2 / max(len(sample), 1))
    possible = [s for s in SEPARATORS if even[s] > 0 and even[s] >= least]

    def merit(separator: str) -> tuple[bool, float, int]:
        rows = splits[separator][-20:]
        cells = [cell.strip() for row in rows for cell in row[:200]]
        words = "".join(cell for cell in cells if not _QUANTITY.fullmatch(cell))
        unexplained = any(2 * words.count(s) >= len(rows) for s in possible if s != " ")
        return not unexplained, _evenness(splits[separator]), -sum(map(str.isdigit, words))

    return max(possible, key=merit, default=",")


def _split(sample: list[str], separator: str) -> list[list[str]]:
    rows: list[Any] = []
    with contextlib.suppress(ValueError):  # the sample can end inside a quoted cell
        for _, cells in _RowReader(iter(sample), separator).rows():
            rows += [cells] * bool(cells)
    return [row for row in rows if not row[0].startswith("#")] or rows


def _evenness(rows: list[list[str]]) -> float:
    """Return the share of rows that have the usual length, or 0 if most are not split at all."""
    lengths = [len(row) for row in rows]
    if not rows or lengths.count(1) > max(2, len(rows) / 2) or (width := usual_width(rows)) == 1:
        return 0.0
    return lengths.count(width) / len(rows)
