"""The marks around a column's digits: a unit, a multiplier such as K, or part of a code."""

import re
from collections import Counter

import numpy as np

from fastelm._tables.column import Column
from fastelm._tables.numerals import MONEY, TRUTH, Parts
from fastelm._tables.reading import Known, Reading
from fastelm._tables.table import Table

_NO_UNIT = re.compile(r"(?i)\d{3,}x|\d+([xyz])\1+|.*\d ?[ap]m")  # masked digits, and clock times
_POWERS = {"k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}
_POWERS_OF_MONEY = _POWERS | {"m": 6, "mn": 6, "T": 12, "tn": 12}
_ORDINALS = ("st", "nd", "rd", "th")
_VOID = 1e5  # amounts do not grow so much from one to the next, as from 14 to 12B


def read_marked(
    table: Table, column: Column, parts: list[Parts], known: Known, version: int
) -> Reading:
    """Read a column from the `parts` of its distinct cells, whose digits have a decimal point."""
    cells = column.text()[0]
    if known:
        unit, multiplies = known.style, known.multiplies
    else:
        multiplies = _letters_multiply(parts)
        unit = _usual_unit(table, cells, parts, multiplies)
        multiplies &= not unit[-1:].isalpha() or bool(MONEY.fullmatch(unit))
    powers = np.array([_power(part, unit, version, multiplies) for part in parts], int)
    units = [p.before + p.after * (not power) for p, power in zip(parts, powers, strict=True)]

    # A worksheet only shows a currency, and writes it out when it is saved as CSV.
    money = list(filter(MONEY.fullmatch, set(units))) if known and version > 1 and not unit else []
    allowed = {"", unit, *money, *_ORDINALS * (unit in _ORDINALS and version > 2)}
    if version > 1 and len(unit) > 3:  # 1 year, 2 years
        allowed |= {unit.removesuffix("s"), f"{unit}s"}
    values = np.array([TRUTH.get(cell.lower(), np.nan) for cell in cells])
    for at, (part, power, written) in enumerate(zip(parts, powers.tolist(), units, strict=True)):
        if part.digits and written in allowed:
            # The power goes into the text, so that 7% is exactly the float that 0.07 is.
            values[at] = float(f"{part.digits}e{power}" if power else part.digits)

    reading = Reading.of_cells(table, column, values, style=unit, multiplies=multiplies)
    letters = sorted({(parts[at].after, powers[at]) for at in np.flatnonzero(powers > 0)})
    reading.note = ", ".join(f"read 1{letter} as {10**power:,}" for letter, power in letters)
    text = "has a currency, where training had none, and is read without it"
    reading.remark(column.rows_with(np.isin(units, money)), text)
    # 0.8 is how other formats hold 80%, but 80 may be a percentage, and 500 beside 12 kg grams.
    marked = np.array(list(map(bool, units)), bool) | (powers < 0)
    bare = column.rows_with(~marked & (np.abs(values) > (unit in ("", "%"))))
    if known and unit == "%" and version > 2:
        reading.judge_bare(bare, np.array([known.low, known.high]), "as it stands", True)
    elif not known or (version == 2 and not money):
        reading.judge_bare(bare, values[marked], "as it stands", not (known or MONEY.search(unit)))
    return reading


def _power(part: Parts, unit: str = "", version: int = 3, multiplies: bool = True) -> int:
    """The power of ten that a cell's last mark means. A letter after a space is a unit."""
    if part.before + part.after == unit and (version == 1 or part.after != "%"):
        return 0
    powers = _POWERS_OF_MONEY if part.before and version > 2 else _POWERS
    return -2 if part.after == "%" else powers.get(part.space + part.after, 0) * multiplies


def _letters_multiply(parts: list[Parts]) -> bool:
    """Tell 9.5K and 1.2M from seats such as 12A and 12B, and from 800k beside 1.5m."""
    multiplied = [part for part in parts if _power(part) > 0]
    n_other_letters = sum(part.after.isalpha() for part in parts) - len(multiplied)
    if not multiplied or 10 * n_other_letters > len(multiplied):
        return not multiplied
    if any(part.before or "." in part.digits for part in multiplied):  # as no code is written
        return True
    sizes = np.sort([abs(float(part.digits)) * 10 ** _power(part) for part in parts if part.digits])
    return not (sizes[1:] > _VOID * sizes[:-1].clip(1)).any()


def _usual_unit(table: Table, cells: list[str], parts: list[Parts], multiplies: bool) -> str:
    """The unit that most cells have. One `10 kg` among plain numbers is a stray, not a unit."""
    counts = Counter(
        part.before + part.after * (_power(part, multiplies=multiplies) <= 0)
        for cell, part in zip(cells, parts, strict=True)
        if part.digits and not (part.after and _NO_UNIT.fullmatch(cell))
    )
    unit, n = next(iter(counts.most_common(1)), ("", 0))
    return unit if 2 * n > sum(cell not in table.missing for cell in cells) > 1 else ""
