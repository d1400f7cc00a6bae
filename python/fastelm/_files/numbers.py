"""Numbers as people write them: decimal commas, thousands marks, brackets, units."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastelm._files.table import Column

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
# These could be categories, so they stand for a missing value only among numbers or dates.
BLANK = r"(?i)^(-+|–|—|\.|n\.?/?a\.?|nan|nat|null)$"  # noqa: RUF001

_EXPONENT = r"([eE][+-]?\d+)?"
_WITH_POINT = rf"^[+-]?((\d+|[1-9]\d{{0,2}}(,\d\d)*(,\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}$"
_WITH_COMMA = rf"^[+-]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d+)?|,\d+){_EXPONENT}$"
_SPACED_THOUSANDS = r"^[+-]?\d{1,3}([ '\x{2019}]\d{3})+([.,]\d+)?$"
_WITH_UNIT = (
    r"^(?P<sign>[+-]?)(?P<before>(?:[A-Z]{0,2}\p{Sc})?) ?(?P<number>[+-]?[\d.,' ]*\d)"
    r" ?(?P<after>(?:[\pL\p{Sc}%°][\pL/%°]{0,9}[23]?)?)$"
)
_LOOKS_NUMERIC = re.compile(r"[-+\u2212($€£¥]{0,2} ?[.,]?\d")


@dataclass
class Reading:
    """A column read as numbers or dates. The arrays have one entry per row."""

    values: np.ndarray  # float64; NaN where missing or unread
    unread: np.ndarray  # the cell holds something else
    doubtful: np.ndarray | None = None  # the cell can be read in two ways
    style: str = ""  # the numbers' unit, or the dates' order of day and month


def looks_numeric(cell: str) -> bool:
    """Tell whether a cell starts as a number or a date does: enough to tell data from names."""
    return _LOOKS_NUMERIC.match(cell) is not None


def is_number(cell: str) -> bool:
    return bool(re.match(_WITH_POINT, cell) or re.match(_WITH_COMMA, cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most cells insist on. `1,234` and `1.234` insist on none."""
    votes: Counter[str] = Counter()
    for cell in cells:
        point, comma = bool(re.match(_WITH_POINT, cell)), bool(re.match(_WITH_COMMA, cell))
        if point != comma:
            votes["." if point else ","] += 1
    return max(votes, key=votes.__getitem__, default=None)


def read_numbers(column: Column, decimal: str | None, unit: str | None = None) -> Reading:
    """Read every cell that is a finite number.

    A cell such as `1,234` follows the other cells of its column, or else `decimal`. Numbers may
    carry `unit`; None accepts the unit that most of them have.
    """
    if not isinstance(column, np.ndarray) and decimal != ",":
        with contextlib.suppress(pa.ArrowInvalid):
            column = as_numpy(pc.cast(column, pa.float64()))
    if isinstance(column, np.ndarray):
        infinite = np.isinf(column)
        return Reading(np.where(infinite, np.nan, column) if infinite.any() else column, infinite)

    cells, codes = distinct_cells(column)
    blank = matches(cells, BLANK)
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
    cells = pc.replace_substring_regex(cells, r"^\((.*\d.*)\)$|^(.*\d)-$", r"-\1\2")
    values, doubtful = _plain_numbers(cells, decimal)
    found = ""
    if (np.isnan(values) & ~blank).any():
        cells, found = _without_unit(cells, unit)
        if found:
            values, doubtful = _plain_numbers(cells, decimal)
    return spread(codes, values, blank, doubtful, found)


def _plain_numbers(cells: pa.Array, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells' values, and which of them depend on an unknown decimal mark."""
    if (spaced := matches(cells, _SPACED_THOUSANDS)).any():
        cells = pc.if_else(spaced, pc.replace_substring_regex(cells, r"[ '\x{2019}]", ""), cells)
    point, comma = matches(cells, _WITH_POINT), matches(cells, _WITH_COMMA)
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if only_point != only_comma:
        decimal = "." if only_point > only_comma else ","
    doubtful = np.zeros(len(cells), bool)
    if decimal is None:
        doubtful = point & comma & as_numpy(pc.match_substring(cells, ","))
    by_comma = comma if decimal == "," else comma & ~point

    values = np.full(len(cells), np.nan)
    for chosen, group, mark in (point & ~by_comma, ",", "."), (by_comma, ".", ","):
        digits = pc.replace_substring(pc.utf8_ltrim(cells.filter(chosen), "+"), group, "")
        values[chosen] = as_numpy(pc.cast(pc.replace_substring(digits, mark, "."), pa.float64()))
    values[np.isinf(values)] = np.nan
    return values, doubtful


def _without_unit(cells: pa.Array, unit: str | None) -> tuple[pa.Array, str]:
    parts = pc.extract_regex(cells, _WITH_UNIT)
    sign, before, number, after = (part.cast(cells.type) for part in parts.flatten())
    nothing = pa.scalar("", cells.type)
    units = pc.binary_join_element_wise(before, after, nothing)
    if unit is None:
        # One `10k` among plain numbers is a stray, not a unit.
        commonest = Counter(units.drop_null().to_pylist()).most_common(1)
        unit = commonest[0][0] if commonest and 2 * commonest[0][1] > len(cells) > 1 else ""
    has_unit = pc.equal(units, unit).fill_null(False)
    return pc.if_else(has_unit, pc.binary_join_element_wise(sign, number, nothing), cells), unit


def distinct_cells(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return a column's distinct cells, and each row's index in them (-1 if it is missing)."""
    encoded = column.dictionary_encode()
    return encoded.dictionary, as_numpy(encoded.indices.fill_null(-1))


def spread(
    codes: np.ndarray, values: np.ndarray, blank: np.ndarray, doubtful: np.ndarray, style: str
) -> Reading:
    """Turn what is known of each distinct cell into a reading of the rows."""
    return Reading(
        np.append(values, np.nan)[codes],
        np.append(np.isnan(values) & ~blank, False)[codes],
        np.append(doubtful, False)[codes],
        style,
    )


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return as_numpy(pc.match_substring_regex(cells, pattern))


def as_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
