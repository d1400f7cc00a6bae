"""A column of numbers: its decimal mark, its unit, and whether its letters multiply."""

import re
from collections import Counter

import numpy as np

from fastelm._tables.column import MISSING, Column, Numeral, spell
from fastelm._tables.numerals import (
    MONEY,
    TRUTH,
    Parts,
    decimal_mark,
    is_number,
    looks_numeric,
    marks_of,
    parts_of,
)
from fastelm._tables.reading import Known, Reading, way_shown
from fastelm._tables.table import Table

_NO_UNIT = re.compile(r"(?i)\d{3,}x|\d+([xyz])\1+|.*\d ?[ap]m")  # masked digits, and clock times
_POWERS = {"k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}
_ORDINALS = ("st", "nd", "rd", "th")
_VOID = 1e4  # amounts do not grow so much from one to the next, as from 14 to 12B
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
        reading = Reading(values, infinite, {"decimal": mark or column.decimal})
        if column.words:
            text = _with_some_numbers(column.words, values)
            reading = _read_text(table, text, known, column.decimal or mark, version)
            reading.values = np.where(text.gaps(), values, reading.values)
            reading.unread |= infinite
    if codes := [float(cell) for cell in table.missing if is_number(cell) and "," not in cell]:
        reading.values = np.where(np.isin(reading.values, codes), np.nan, reading.values)
    return reading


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
    is_typed = column.declared or all(type(c) is Numeral or not looks_numeric(c) for c in cells)
    mark = "" if mark is None and is_typed else mark  # such numbers say nothing of a mark
    is_plain = is_typed or (mark or decimal_mark(cells[:50])) == "."
    if (
        is_plain
        and not (known and known.style == "%")
        and (values := _as_floats(cells)) is not None
    ):
        return Reading.of_cells(table, column, values, decimal="." if mark is None else mark)

    parts = [Parts() if cell in table.missing else parts_of(cell) for cell in cells]
    ways = marks_of(part.digits for part in parts)
    mark, undecided = _settled_mark(table, parts, ways, mark, version)
    for at, way in enumerate(np.where(ways == "?", mark, ways).tolist()):
        digits = parts[at].digits.replace("." if way == "," else ",", "").replace(",", ".")
        parts[at] = Parts(digits, *parts[at][1:])
    if known:
        unit, multiplies = known.style, known.multiplies
    else:
        multiplies = _letters_multiply(parts)
        unit = _usual_unit(table, cells, parts, multiplies)
        multiplies &= not unit[-1:].isalpha()

    same = {"", unit, *_ORDINALS * (unit in _ORDINALS and version > 2)}
    if version > 1 and len(unit) > 3:  # 1 year, 2 years
        same |= {unit.removesuffix("s"), f"{unit}s"}
    powers = np.array([_power(part, multiplies, unit, version) for part in parts], int)
    units = [p.before + p.after * (not power) for p, power in zip(parts, powers, strict=True)]
    # A worksheet only shows a currency, and writes it out when it is saved as CSV.
    money = (
        set(filter(MONEY.fullmatch, set(units))) if known and version > 1 and not unit else set()
    )
    values = np.array([TRUTH.get(cell.lower(), np.nan) for cell in cells])
    for at, (part, power, written) in enumerate(zip(parts, powers.tolist(), units, strict=True)):
        if part.digits and (written in same or written in money):
            # The power goes into the text, so that 7% is exactly the float that 0.07 is.
            values[at] = float(f"{part.digits}e{power}" if power else part.digits)

    reading = Reading.of_cells(
        table, column, values, style=unit, decimal=mark, multiplies=multiplies
    )
    reading.foreign = column.rows_with(np.isnan(values) & [bool(part.digits) for part in parts])
    if letters := sorted({parts[at].after for at in np.flatnonzero(powers > 0)}):
        reading.note = "read " + ", ".join(
            f"1{each} as {10 ** _POWERS[each]:,}" for each in letters
        )
    reading.judge_ways(column, ways, mark * (version > 2), undecided, _FLAGS)
    text = "has a currency, where training had none, and is read without it"
    reading.remark(column, np.isin(units, list(money)), text)
    # 0.8 is how other formats hold 80%, but 80 may be a percentage, and 500 beside 12 kg grams.
    marked = (np.array(units) != "") | (powers < 0)
    bare = ~marked & (np.abs(values) > (unit in ("", "%")))
    if not known:
        reading.judge_bare(
            column, bare, values, values[marked], not MONEY.search(unit), "as it stands"
        )
    elif unit == "%" and version > 2:
        reading.judge_bare(column, bare, values, [known.low, known.high], True, "as it stands")
    return reading


def _as_floats(cells: list[str]) -> np.ndarray | None:
    """Return the cells' values if all are written as a program would write them."""
    joined = "".join(cells)
    if not joined.isascii() or "_" in joined:
        return None
    try:
        return np.array([np.nan if cell in MISSING else float(cell) for cell in cells])
    except ValueError:
        return None


def _settled_mark(
    table: Table, parts: list[Parts], ways: np.ndarray, mark: str | None, version: int
) -> tuple[str, np.ndarray]:
    """The decimal mark of cells such as 1.234, and which of them cannot be read for want of one.

    If `mark` is None, the column settles it, or else the rest of its source. If it is empty, such
    cells are read with a point, unless those give reason to doubt that.
    """
    shown = way_shown(ways, ".", ",")
    usual = table.shown_decimal if shown is None else shown
    if mark or (mark is None and usual == ","):
        return mark or ",", np.zeros(len(ways), bool)
    # A program that writes 1.353 with three decimals throughout does not also write 970.
    whole = re.compile(r"(?!999)[1-9]\d\d" if usual else r"[+-]?[1-9]\d?\d?").fullmatch
    may_group = shown == "" or table.points_may_group or any(whole(p.digits) for p in parts)
    points = usual == "," or (version > 2 and shown != "." and may_group)
    doubtful = [usual != "." if "," in part.digits else points for part in parts]
    return usual if mark is None else "", (ways == "?") & np.array(doubtful, bool)


def _power(part: Parts, multiplies: bool = True, unit: str = "", version: int = 3) -> int:
    """The power of ten that a cell's last mark means. A letter after a space is a unit."""
    if part.before + part.after == unit and (version == 1 or part.after != "%"):
        return 0
    return -2 if part.after == "%" else _POWERS.get(part.space + part.after, 0) * multiplies


def _letters_multiply(parts: list[Parts]) -> bool:
    """Tell 9.5K and 1.2M from seats such as 12A and 12B, and from 800k beside 1.5m."""
    n_multiplied = sum(_power(part) > 0 for part in parts)
    if not n_multiplied or 10 * sum(p.after.isalpha() > _power(p) for p in parts) > n_multiplied:
        return not n_multiplied
    sizes = np.abs([float(part.digits) * 10 ** _power(part) for part in parts if part.digits])
    sizes = np.sort(sizes[sizes >= 1])
    is_money = any(MONEY.fullmatch(part.before) for part in parts)
    return is_money or not (sizes[1:] > _VOID * sizes[:-1]).any()


def _usual_unit(table: Table, cells: list[str], parts: list[Parts], multiplies: bool) -> str:
    """The unit that most cells have. One `10 kg` among plain numbers is a stray, not a unit."""
    counts = Counter(
        part.before + part.after * (_power(part, multiplies) <= 0)
        for cell, part in zip(cells, parts, strict=True)
        if part.digits and not (part.after and _NO_UNIT.fullmatch(cell))
    )
    unit, n = next(iter(counts.most_common(1)), ("", 0))
    return unit if 2 * n > sum(cell not in table.missing for cell in cells) > 1 else ""
