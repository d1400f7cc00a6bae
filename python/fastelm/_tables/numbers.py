"""A column of numbers, and its decimal mark."""

import re
from dataclasses import replace

import numpy as np

from fastelm._tables import numerals
from fastelm._tables.column import MISSING, Column, Numeral, spell
from fastelm._tables.numerals import Parts
from fastelm._tables.reading import CLEAR_LEAD, Known, Reading, way_shown
from fastelm._tables.table import Table
from fastelm._tables.units import read_marked

# A number with letters after it, or a currency before it, but no bound such as <5k or 5k+.
_WITH_LETTERS = re.compile(r"(?![<>≤≥~]|.*\+$)(\W{0,3}\d.*[^\W\d].*|[^\w+-]+\d.*)")
_SHORT_WHOLE = re.compile(r"(?!999)[1-9]\d?\d?")
_FLAGS = "add --decimal comma or --decimal point, whichever marks the file's decimals"


def read_numbers(table: Table, column: Column, known: Known = None, version: int = 3) -> Reading:
    """Read every cell that is a finite number, as the feature `known` does if there is one.

    Records before version 3 have no decimal mark, so each batch settles it.
    """
    if column.kind not in ("number", "text"):
        return Reading.of_nothing(column)
    mark = table.decimal or (known.decimal if known and version > 2 else None)
    other_mark = column.decimal and mark is not None and column.decimal != (mark or ".")
    if other_mark or (known and known.style == "%" and (column.values > 1).any()):
        column = column.as_text()
    if column.cells is not None:
        reading = _read_text(table, column, known, mark, version)
    else:
        values = column.values.astype(float, copy=False)
        infinite = np.isinf(values)
        values = np.where(infinite, np.nan, values) if infinite.any() else values
        first = values[:1000]
        are_whole = column.decimal == "." and not (np.floor(first) < first).any()
        reading = Reading(values, infinite, {"decimal": mark or column.decimal * (not are_whole)})
        if column.words:
            text = _with_some_numbers(column.words, values)
            reading = _read_text(table, text, known, column.decimal or mark, version)
            reading.values = np.where(text.gaps(), values, reading.values)
            reading.unread |= infinite
    if codes := numerals.numbers_among(table.missing):
        reading.values = np.where(np.isin(reading.values, codes), np.nan, reading.values)
    return reading


def by_column(table: Table) -> Table:
    """Return a sparse table in CSC form, with NaN for the numbers that stand for a gap."""
    if table.sparse is None:
        return table
    X = table.sparse.tocsc(copy=True)
    values = read_numbers(table, Column(np.pad(X.data, (0, 1)))).values
    X.data = values[:-1]
    return replace(table, sparse=X).dense() if np.isnan(values[-1]) else replace(table, sparse=X)


def _with_some_numbers(words: Column, values: np.ndarray) -> Column:
    """A column's odd cells, and enough of its plain numbers to show how odd they are."""
    cells, codes = words.text()[0], words.values.copy()
    rows = np.flatnonzero(~np.isnan(values))[: 100 + 4 * len(cells)]
    codes[rows] = len(cells) + np.arange(len(rows))
    return Column.of_text([*cells, *map(spell, values[rows])], codes)


def _read_text(
    table: Table, column: Column, known: Known, mark: str | None, version: int
) -> Reading:
    cells = column.text()[0]
    is_typed = all(type(cell) is Numeral for cell in cells)
    has_points = mark != "," and numerals.decimal_mark(cells[:50]) == "."
    is_plain = (is_typed or has_points) and not (known and known.style == "%")
    if is_plain and (values := _as_floats(cells)) is not None:
        return Reading.of_cells(table, column, values, decimal=mark or "." * has_points)

    parts = [Parts() if cell in table.missing else numerals.parts_of(cell) for cell in cells]
    ways = numerals.marks_of(part.digits for part in parts)
    mark, doubtful = _settled_mark(table, parts, ways, known, mark, version)
    undecided = (ways == "?") & doubtful
    for at, way in enumerate(np.where(ways == "?", mark, ways).tolist()):
        digits = parts[at].digits.replace("." if way == "," else ",", "").replace(",", ".")
        parts[at] = Parts(digits, *parts[at][1:])
    reading = read_marked(table, column, parts, known, version)
    reading.settled["decimal"] = mark
    if not known and reading.unread.any():
        reading.foreign = column.rows_with(np.array([*map(_WITH_LETTERS.fullmatch, cells)], bool))
    if version < 3:  # these records take a point for a decimal point
        points = undecided & np.array(["." in cell for cell in cells], bool)
        reading.remark(column.rows_with(points), "is read with a decimal point", False, _FLAGS)
        mark, undecided = "", undecided & ~points
    reading.judge_ways(column, ways, mark, undecided, _FLAGS)
    return reading


def _settled_mark(
    table: Table, parts: list[Parts], ways: np.ndarray, known: Known, told: str | None, version: int
) -> tuple[str, np.ndarray | bool]:
    """The decimal mark, and the cells that it does not settle if they are like 1.234 or 1,234.

    The user or the model has `told` it, if only that it is open. Else the cells that read in one
    way show it, and failing those the rest of the table.
    """
    shown = way_shown(ways, ".", ",", lead=CLEAR_LEAD if version > 2 else 1)
    usual = table.shown_decimal if shown is None or (version < 3 and not shown) else shown
    if told is None:  # whole numbers say nothing for a point, which is also a mere default
        mark = usual if usual == "," or (ways != "").any() else ""
        is_settled = bool(shown) or usual == ","
    else:
        is_contradicted = told == "." and usual == "," and not shown and not table.decimal
        mark, is_settled = told, bool(told) and not is_contradicted
    if is_settled:
        return mark, False

    # A program that writes 1.353 with three decimals throughout does not also write 970.
    wholes = [part.digits for part in parts if _SHORT_WHOLE.fullmatch(part.digits)]
    is_money = any(numerals.MONEY.fullmatch(part.before or part.after) for part in parts)
    may_group = len("".join(wholes)) >= 3 if usual else bool(wholes) or is_money
    points = usual == "," or (shown != "." and (shown == "" or table.points_may_group or may_group))
    doubts = [usual != "." if "," in p.digits else points or _fits_grouped(p, known) for p in parts]
    return mark, np.array(doubts, bool)


def _fits_grouped(part: Parts, known: Known) -> bool:
    """Whether 1.234 is far below a model's range, and 1234 not far above it."""
    if not known or part.digits.count(".") != 1:
        return False
    return bool(
        10 * float(part.digits) < known.low and 1000 * float(part.digits) <= 10 * known.high
    )


def _as_floats(cells: list[str]) -> np.ndarray | None:
    """Return the cells' values if all are written as a program would write them."""
    joined = "".join(cells)
    if not joined.isascii() or "_" in joined:
        return None
    try:
        return np.array([np.nan if cell in MISSING else float(cell) for cell in cells])
    except ValueError:
        return None
