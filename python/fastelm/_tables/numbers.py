"""Numbers as people write them: decimal commas, thousands marks, brackets, units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fastelm._tables.column import MISSING, Column

TRUTH = {"true": 1.0, "false": 0.0}
# These could be categories, so they stand for a missing value only among numbers or dates.
_BLANK = re.compile(r"(?i)-+|–|—|\.|n\.?/?a\.?|nan|nat|null")  # noqa: RUF001

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_POINT = re.compile(
    rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d\d)*(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}", re.ASCII
)
_WITH_COMMA = re.compile(
    rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}", re.ASCII
)
_SPACED_THOUSANDS = re.compile(r"[+-]?\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)?")
_NEGATIVE = re.compile(r"\((.*\d.*)\)|(.*\d)-")
_CURRENCY = "$\u00a2-\u00a5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0"
_MONEY = re.compile(f"[A-Z]{{0,2}}[{_CURRENCY}]")
_LETTER = r"[^\W\d_]"
_WITH_UNIT = re.compile(
    rf"([+-]?)((?:{_MONEY.pattern})?) ?([+-]?[\d.,' ]*\d)"
    rf"( ?)((?:(?:{_LETTER}|[{_CURRENCY}%°])(?:{_LETTER}|[/%°]){{0,9}}[23]?)?)"
)
_LOOKS_NUMERIC = re.compile(r"[-+\u2212($€£¥]{0,2} ?[.,]?\d")
_POWERS = {"%": -2, "k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}


@dataclass
class Reading:
    """A column read as numbers, dates or durations. The arrays have one entry per row."""

    values: np.ndarray  # float64; NaN where missing or unread
    unread: np.ndarray  # the cell holds something else
    doubtful: np.ndarray | None = None  # the cell can be read in two ways
    style: str = ""  # the numbers' unit, or the dates' order of day and month
    unlike: np.ndarray | None = None  # the cell was read, but lacks a mark that the others have
    note: str = ""  # an assumption that the user should know of


def looks_numeric(cell: str) -> bool:
    """Tell whether a cell starts as a number or a date does: enough to tell data from names."""
    return _LOOKS_NUMERIC.match(cell) is not None


def is_number(cell: str) -> bool:
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most cells insist on. `1,234` and `1.234` insist on none."""
    votes: Counter[str] = Counter()
    for cell in cells:
        point, comma = bool(_WITH_POINT.fullmatch(cell)), bool(_WITH_COMMA.fullmatch(cell))
        if point != comma:
            votes["." if point else ","] += 1
    return max(votes, key=votes.__getitem__, default=None)


def read_numbers(
    column: Column,
    decimal: str | None,
    unit: str | None = None,
    missing: Collection[str] = MISSING,
    version: int = 2,
) -> Reading:
    """Read every cell that is a finite number.

    A cell such as `1,234` follows the other cells of its column, or else `decimal`. Numbers may
    carry `unit`; None accepts the unit that most of them have. `80%` is 0.8 and `9.5K` is 9500,
    except where record version 1 takes that mark for the column's unit.
    """
    if column.kind == "number":
        values = column.values.astype(float, copy=False)
        infinite = np.isinf(values)
        reading = Reading(
            np.where(infinite, np.nan, values) if infinite.any() else values, infinite
        )
        if column.words:
            decimal = decimal or ("." if (reading.values % 1 > 0).any() else None)
            rest = _read_text(column.words, decimal, unit, missing, version, among_plain=True)
            values = np.where(column.words.gaps(), reading.values, rest.values)
            reading = replace(rest, values=values, unread=infinite | rest.unread)
            if rest.unlike is not None:  # the plain numbers lack whatever mark the others have
                reading.unlike = rest.unlike | (column.words.gaps() & (np.abs(values) > 1))
    elif column.cells is None:
        return nothing_read(column)
    else:
        reading = _read_text(column, decimal, unit, missing, version)
    if codes := [float(c) for c in missing if c not in MISSING and is_number(c) and "," not in c]:
        reading.values = np.where(np.isin(reading.values, codes), np.nan, reading.values)
    return reading


def _read_text(
    column: Column,
    decimal: str | None,
    unit: str | None,
    missing: Collection[str],
    version: int,
    among_plain: bool = False,
) -> Reading:
    cells = column.text()[0]
    if decimal != "," and (plain := _as_floats(cells)) is not None:
        return for_each_row(column, plain, missing)

    parts = [_split(cell) for cell in cells]
    digits, units, powers = [number for number, _, _, _ in parts], [], [0] * len(cells)
    notes = set()
    for at, (_, before, space, after) in enumerate(parts):
        # A letter that stands apart is a unit, as in 300 K.
        scales = after in _POWERS and (after == "%" or not space)
        if scales and before + after != unit:
            notes |= {f"1{after} as {10 ** _POWERS[after]:,}"} if after != "%" else set()
            powers[at], after = _POWERS[after], ""
        units.append(before + after)
    counts = Counter(mark for mark, number in zip(units, digits, strict=True) if number)
    commonest, n_with_unit = next(iter(counts.most_common(1)), ("", 0))
    if unit is None:
        # One `10 kg` among plain numbers is a stray, not a unit.
        n_cells = sum(cell not in missing for cell in cells)
        unit = commonest if 2 * n_with_unit > n_cells > 1 and not among_plain else ""
    elif (
        version > 1 and not (unit or among_plain or len(counts) > 1) and _MONEY.fullmatch(commonest)
    ):
        # A worksheet only shows the currency, and writes it out when it is saved as CSV.
        unit = commonest
        notes.add(f"amounts without their {unit}")
    same = {"", unit}
    if version > 1 and len(unit) > 3:  # 1 year, 2 years
        same |= {unit.removesuffix("s"), f"{unit}s"}
    digits = [d if mark in same else "" for d, mark in zip(digits, units, strict=True)]

    values, doubtful = _plain_numbers(digits, powers, decimal)
    for at in np.flatnonzero(np.isnan(values)).tolist():
        values[at] = TRUTH.get(cells[at].lower(), np.nan)
    reading = for_each_row(column, values, missing, doubtful, unit)
    reading.note = f"read {', '.join(sorted(notes))}" if notes else ""
    # 80 beside 75% may well be a percentage, 12 beside 500 g may be kilograms, and 800k beside
    # 1.5m shows that m is no unit.
    percent = np.array(powers) == -2
    unmarked = np.array([not mark for mark in units], bool)
    if version > 1 and unit and not unmarked.all():
        reading.unlike = np.append(unmarked & (np.abs(values) > 0), False)[column.values]
    elif version > 1 and percent.any():
        reading.unlike = np.append(~percent & (np.abs(values) > 1), False)[column.values]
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


def _split(cell: str) -> tuple[str, str, str, str]:
    """Return a cell's signed digits, the mark before them, and the space and mark after them."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if negative := _NEGATIVE.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    before = space = after = ""
    if not is_number(cell) and not _SPACED_THOUSANDS.fullmatch(cell):
        if not (found := _WITH_UNIT.fullmatch(cell)):
            return "", "", "", ""
        sign, before, number, space, after = found.groups()
        cell = sign + number
    if _SPACED_THOUSANDS.fullmatch(cell):
        cell = re.sub("[ '\u2019]", "", cell)
    return cell, before, space, after


def _plain_numbers(
    cells: list[str], powers: list[int], decimal: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells' values, and which of them depend on an unknown decimal mark."""
    point = np.array([bool(_WITH_POINT.fullmatch(cell)) for cell in cells], bool)
    comma = np.array([bool(_WITH_COMMA.fullmatch(cell)) for cell in cells], bool)
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if only_point != only_comma:
        decimal = "." if only_point > only_comma else ","
    doubtful = point & comma & np.array([not decimal and "," in cell for cell in cells], bool)
    by_comma = comma if decimal == "," else comma & ~point

    values = np.full(len(cells), np.nan)
    for at in np.flatnonzero(point | comma).tolist():
        digits = cells[at].replace("." if by_comma[at] else ",", "").replace(",", ".")
        # The power goes into the text, so that 7% is exactly the float that 0.07 is.
        values[at] = float(f"{digits}e{powers[at]}" if powers[at] else digits)
    return values, doubtful


def for_each_row(
    column: Column,
    values: np.ndarray,
    missing: Collection[str],
    doubtful: np.ndarray | None = None,
    style: str = "",
) -> Reading:
    """Turn the value of each distinct cell of a text column into a reading of its rows."""
    cells, codes = column.text()
    values = np.append(np.where(np.isfinite(values), values, np.nan), np.nan)
    unread = np.zeros(len(values), bool)
    for at in np.flatnonzero(np.isnan(values[:-1])):
        cell = cells[at]
        unread[at] = not (cell in missing or cell in MISSING or _BLANK.fullmatch(cell))
    if doubtful is not None:
        doubtful = np.append(doubtful, False)[codes]
    return Reading(values[codes], unread[codes], doubtful, style)


def nothing_read(column: Column) -> Reading:
    """Return the reading of a typed column that is of another kind than the one wanted."""
    return Reading(np.full(len(column), np.nan), ~np.isnan(column.values))
