"""The rows of a sheet that only sum up others, and the remarks at its end."""

import re
from collections import deque
from dataclasses import replace
from functools import reduce

import numpy as np

from fastelm._tables import Column, Table
from fastelm._tables.numbers import read_numbers
from fastelm._tables.numerals import looks_numeric, parts_of
from fastelm._tools.files.grid import note_skipped
from fastelm._tools.files.layout import MEAN, TOTAL

_FOOTER_ROWS, _MANY_ROWS = 8, 5
_LEAST_SPREAD = 1.1  # a column that varies less, as years do, is near its mean in every row
_STANDING_OUT = 1.5  # times the median, as a sum of several rows does
_ROUNDING = 1e-3  # of a total in a sheet that was saved as text
# These bound the time.
_LONGEST_LABEL, _MOST_COLUMNS, _MOST_ROWS, _MOST_MISSES, _MOST_GROUPS = 80, 16, 20_000, 500, 64


def without_totals(table: Table) -> Table:
    """A total is known by its sums, or by its label if it ends the table."""
    end = len(table)
    while end > max(1, len(table) - _FOOTER_ROWS) and _is_footer(table, end - 1):
        end -= 1
    totals, means = _rows_with(TOTAL, table, end), _rows_with(MEAN, table, end)
    # Where a column is mostly empty anyway, an empty cell is no sign of a total.
    gaps = (rows for column in table.columns if 2 * (rows := column.gaps()).sum() <= len(table))
    tried = reduce(np.logical_or, gaps, totals | means)
    skipped = np.arange(len(table)) >= end
    for way in slice(None), slice(end - 1, None, -1):  # a pivot table has them above their rows
        if tried[way].any() and not skipped[:end].any():
            skipped[way] |= _adding_up(table, way, tried[way], totals[way], means[way], end)
    # A row without a label may add up by chance, unless its empty cell is one that totals have.
    marks = (rows for c in table.columns if 2 * ((rows := c.gaps()) & skipped).sum() > rows.sum())
    if skipped[:end].any():
        skipped[:end] &= reduce(np.logical_or, marks, totals | means)[:end]
    kept = totals & ~skipped
    if kept.any() and any(np.array_equal(column.gaps(), totals) for column in table.columns):
        where = table.place(int(kept.argmax()))
        table.warn(f"{where} looks like a total, but does not add up, and is read as data")
    if table.lines is None or not len(rows := np.flatnonzero(skipped)):
        return table
    note_skipped(table, [(table.lines[at], [c.cell(at) for c in table.columns[:9]]) for at in rows])
    return replace(table[~skipped], notes=table.notes, row_numbers=None)


def _rows_with(label: re.Pattern[str], table: Table, end: int) -> np.ndarray:
    """A label that stands in one row after another is a category, as Total loss is."""
    rows = np.zeros(len(table), bool)
    for text in (column.words or column for column in table.columns):
        found = np.array(
            [len(c) < _LONGEST_LABEL and label.search(c) for c in text.cells or ()], bool
        )
        if found.any():
            codes = text.values[: end - 1]
            found[codes[1:][(codes[1:] == codes[:-1]) & (codes[1:] >= 0)]] = False
            rows |= text.rows_with(found)
    return rows


def _adding_up(
    table: Table, way: slice, tried: np.ndarray, totals: np.ndarray, means: np.ndarray, end: int
) -> np.ndarray:
    """The rows whose numbers are the sums, or the means, of all the rows since an earlier such row.

    The rows `tried` have a label or an empty cell. A few can add up by chance. So over a third of
    those found must be large, and they must close the table at `end` or be most labelled rows.
    """
    found, rows = np.zeros(len(tried), bool), np.flatnonzero(tried)[:_MOST_ROWS]
    own, above, typical = _amounts(table, way, rows)
    in_totals, closes, n_large, n_summed, last = np.zeros(len(typical)), False, 0, 0, 0
    starts, large = deque([in_totals], _MOST_GROUPS), _STANDING_OUT * typical
    for at, (cells, sums) in enumerate(zip(own, above, strict=True)):
        if at > last + _MOST_MISSES and not totals[rows[at]]:
            continue
        row, sums, is_filled = rows[at], sums - in_totals, np.append(False, cells[1:] != 0)
        groups = np.array([sums, *(sums - start for start in starts)])
        groups = groups[groups[:, 0] > 0]
        expected = groups / groups[:, :1] if means[row] else groups
        # A row that is called a total may have coarser sums, and rates beside them.
        rounding, share = (10 * _ROUNDING, 0.5) if totals[row] > means[row] else (_ROUNDING, 1)
        fits = is_filled & np.isclose(expected, cells, rounding, 0)
        fits = fits[fits.sum(axis=1) >= max(1, share * is_filled.sum())]
        if len(fits):
            found[row], in_totals, n_summed, last = True, in_totals + cells, sums[0], at
            starts.append(sums)
            n_large += bool(means[row] or (fits & (np.abs(cells) > large)).any())
            closes |= row >= end - 1 and len(starts) + fits.sum(axis=1).max() + totals[row] > 3
    are_most = 2 * np.count_nonzero(found & totals) > totals.sum()
    return found & (n_summed >= _MANY_ROWS and 3 * n_large > found.sum() and (closes or are_most))


def _amounts(
    table: Table, way: slice, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The numbers in `rows`, the sums of all rows above each, and each column's usual size.

    The table is taken in the order `way`. A first column of ones counts the rows.
    The others are those that vary enough to tell a total.
    """
    own, above, typical = [np.ones(len(rows))], [rows], [np.inf]
    for column in list(filter(_holds_numbers, table.columns))[-_MOST_COLUMNS:]:
        values = np.nan_to_num(read_numbers(table, column.take(way)).values[: rows[-1] + 1])
        sizes = np.abs(values[values != 0])
        if len(sizes) and sizes.max() > _LEAST_SPREAD * sizes.min():
            own.append(values[rows])
            above.append(values.cumsum()[rows] - values[rows])
            typical.append(np.median(sizes))
    return np.transpose(own), np.transpose(above), np.array(typical)


def _holds_numbers(column: Column) -> bool:
    return column.cells is None or any(parts_of(cell).digits for cell in column.cells[:3])


def _is_footer(table: Table, row: int) -> bool:
    """Tell whether a row is named as a total, or is one remark, and as no other row is."""
    filled = [column.words or column for column in table.columns if column.cell(row)]
    if not filled or filled[0].cells is None:
        return False
    first, codes = filled[0].cell(row), filled[0].values
    is_remark = (
        len(filled) == 1 < len(table.columns) - 1 and " " in first and not looks_numeric(first)
    )
    is_named = is_remark or TOTAL.fullmatch(first) or MEAN.fullmatch(first)
    return bool(is_named) and np.count_nonzero(codes == codes[row]) == 1
