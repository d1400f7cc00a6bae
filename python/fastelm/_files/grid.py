"""From rows of text cells, as a CSV file or a worksheet gives them, to a table."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from fastelm._files import limits
from fastelm._files.layout import Layout, filled_width
from fastelm._files.table import ReadOptions
from fastelm._tables import Column
from fastelm._tables.frames import from_arrow
from fastelm._tables.messages import count, listing, quote
from fastelm._tables.numbers import decimal_mark
from fastelm._tables.table import Table, distinct_names

Row: TypeAlias = tuple[int, list[str]]  # a line number and its cells

_PADDING = " \t\r\n\0\u00a0\u200b\u3000\ufeff"
_BATCH_CELLS = 50_000
_SAMPLE_ROWS = 400
_LEAST_SAMPLE_ROWS = 12
_FOOTER_ROWS = 8


def fill_table(
    table: Table, rows: Iterable[Row], options: ReadOptions, known: Collection[str] | None
) -> Table:
    """Give an empty table the names and columns that are found in `rows`."""
    filled = (row for row in rows if any(cell.strip(_PADDING) for cell in row[1]))
    head: list[Row] = []
    n_cells = 0
    for row in islice(filled, _SAMPLE_ROWS):
        limits.check_columns(len(row[1]))
        head.append(row)
        n_cells += len(row[1])
        if n_cells > _BATCH_CELLS and len(head) >= _LEAST_SAMPLE_ROWS:
            break
    if not head:
        raise ValueError("the file is empty")
    layout = Layout([[cell.strip(_PADDING) for cell in cells] for _, cells in head])
    header_at, start = layout.split(options.header, known)

    header = [] if header_at is None else layout.sample[header_at]
    body = layout.sample[start:]
    body_width = max((filled_width(row) for row in body if len(row) == layout.width), default=0)
    if header and len(header) == layout.width - 1 == body_width - 1 and _has_row_names(body):
        header = ["", *header]
    width = max(layout.width, filled_width(header))
    header = header and (header + [""] * width)[:width]

    skipped = [row for index, row in enumerate(head[:start]) if index != header_at]
    data = _data_rows(table, chain(head[start:], filled), layout, header, width, skipped)
    table.lines, columns = to_columns(data, width)
    if skipped:
        shown = listing(sorted(skipped), 4, lambda row: f"{row[0]} {_excerpt(row[1])}")
        table.notes.append(f"skipped as not data: {table.line_word} {shown}")

    # Separators at the start or end of every row make columns with neither name nor content.
    cells = header or [""] * width
    used = [j for j in range(width) if cells[j] or columns[j].cells]
    if not len(table.lines) or not used:
        raise ValueError("it has a header but no rows of data")
    kept = range(width) if not header and known is not None else range(used[0], used[-1] + 1)
    table.names = distinct_names([cells[j] for j in kept])
    table.columns = [columns[j] for j in kept]
    table.has_header = bool(header)
    table.decimal = options.decimal or decimal_mark(chain.from_iterable(body))
    return table


def _has_row_names(body: list[list[str]]) -> bool:
    return len({row[0] for row in body}) == len(body)


def _excerpt(cells: list[str]) -> str:
    return quote(" ".join(" ".join(cells).split()))


def _data_rows(
    table: Table,
    rows: Iterable[Row],
    layout: Layout,
    header: list[str],
    width: int,
    skipped: list[Row],
) -> Iterator[Row]:
    """Yield the rows of data, `width` cells each, and add the others to `skipped`."""
    short = []
    for line, cells in _without_footer(rows, layout, skipped):
        if len(cells) != width:
            if cells[0].startswith(("#", "```")):
                skipped.append((line, cells))
                continue
            if filled_width(cells) > width:
                raise ValueError(
                    f"{table.line_word} {line} has {filled_width(cells)} cells where the other "
                    f"rows have {width}: {_excerpt(cells)}. Put quotes around a value that holds "
                    "the separator, or name the separator with --separator"
                )
            if len(cells) < min(layout.width, filled_width(header) or width):
                short.append(line)
            cells = (cells + [""] * width)[:width]
        if header and cells[0].strip() == header[0] and [c.strip() for c in cells] == header:
            skipped.append((line, cells))
        else:
            yield line, cells
    if short:
        table.warn(
            f"{count(len(short), 'row')} with fewer than {width} cells ({table.line_word} "
            f"{listing(short, show=str)}); the last cells are taken to be the missing ones"
        )


def _without_footer(rows: Iterable[Row], layout: Layout, skipped: list[Row]) -> Iterator[Row]:
    last: deque[Row] = deque()
    for row in rows:
        last.append(row)
        if len(last) > _FOOTER_ROWS:
            yield last.popleft()
    while len(last) > 1 and layout.is_footer(last[-1][1]):
        skipped.append(last.pop())
    yield from last


def to_columns(rows: Iterable[Row], width: int) -> tuple[np.ndarray, list[Column]]:
    """Return the line numbers and the columns of rows that all have `width` cells.

    Cells move into Arrow a batch at a time: as Python strings they take ten times the room.
    """
    rows = iter(rows)
    lines, batches = [np.empty(0, np.int64)], [pa.array([], pa.large_string())]
    n_bytes = 0
    while batch := list(islice(rows, max(1, _BATCH_CELLS // width))):
        lines.append(np.array([line for line, _ in batch]))
        cells = list(chain.from_iterable(cells for _, cells in batch))
        batches.append(pa.array(cells, pa.large_string()))
        n_bytes += batches[-1].nbytes
        limits.check_memory(n_bytes)  # joining the batches needs as much again
    flat = pa.concat_arrays(batches)
    batches.clear()
    starts = np.arange(0, len(flat), width)
    return np.concatenate(lines), [from_arrow(flat.take(starts + j)) for j in range(width)]
