"""Durations and times of day, as seconds, and amounts in a unit of time."""

import re

import numpy as np

from fastelm._tables.column import Column
from fastelm._tables.numbers import read_numbers
from fastelm._tables.reading import Known, Reading
from fastelm._tables.table import Table

_AMOUNT = r"(\d+(?:\.\d+)?)"
_CLOCK = re.compile(
    rf"(?ai)(?:(-?\d+) days?,? )?([+-]?)(\d+)(?::([0-5]\d)(?::{_AMOUNT})?|(?= ?[ap]))"
    r"(?: ?([ap])\.?m\.?)?"
)
_CODE = re.compile(r"\d+[ABCE-GI-RT-VX-Z]")
_LAP = re.compile(r"(?a)(\d+):([0-5]\d\.\d+)")  # only seconds have a fraction
# Both PT1H30M, of ISO 8601, and 1h 30min. Before the T of ISO 8601, M counts months.
_TIME_UNITS = {
    "w(?:eeks?)?": 604800,
    "d(?:ays?)?": 86400,
    "h(?:ours?|rs?)?": 3600,
    "m(?:in(?:ute)?s?)?": 60,
    "s(?:ec(?:ond)?s?)?": 1,
    "ms": 1e-3,
    "(?:us|µs|μs)": 1e-6,
    "ns": 1e-9,
}
_SPELLED_DURATION = re.compile(
    "(?ai)(-?)(?:P(?![^T]*M))?" + "".join(f"(?:T?{_AMOUNT} ?{unit},? ?)?" for unit in _TIME_UNITS)
)


def read_durations(table: Table, column: Column, known: Known = None) -> Reading:
    """Read every cell that is a duration or a time of day. `14:35` is hours and minutes."""
    if column.kind == "duration":
        values = column.values
        if np.datetime_data(values.dtype)[0] in ("Y", "M"):
            values = values.astype("m8[s]")
        return Reading(values / np.timedelta64(1, "s"), np.zeros(len(values), bool))
    if not (cells := column.cells):
        return Reading.of_nothing(column)
    # In training, 52M is a code or a count of months, and no count of minutes.
    are_codes = np.array([not known and _CODE.fullmatch(cell) for cell in cells], bool)
    values = np.where(are_codes, np.nan, list(map(_seconds, cells)))
    reading = Reading.of_cells(table, column, values)
    reading.foreign = column.rows_with(are_codes)
    # 59:30 beside 1:02:03 may well be minutes and seconds.
    marks = np.array([cell.count(":") + bool(_LAP.fullmatch(cell)) for cell in cells])
    bare = column.rows_with(marks == 1) & ~reading.unread
    reading.judge_bare(bare, values[marks == 2], "as hours and minutes", may_refuse=not known)
    return reading


def read_amounts(table: Table, column: Column, known: Known = None, version: int = 3) -> Reading:
    """Read numbers. If their unit is one of time, convert the cells in any other such unit."""
    reading = read_numbers(table, column, known, version)
    unit = known.style if known else reading.settled.get("style", "")
    # A lone m is metres, and capitals are other units, such as W.
    is_time = (
        unit not in ("", "m") and not unit.isupper() and _SPELLED_DURATION.fullmatch(f"1{unit}")
    )
    if version > 1 and is_time and reading.unread.any():
        seconds = read_durations(table, column.words or column, known).values
        reading.fill_in(seconds / _seconds(f"1{unit}"))
    return reading


def _seconds(cell: str) -> float:
    if found := _CLOCK.fullmatch(cell):
        days, sign, hours, minutes, seconds, half = found.groups("")
        hour = float(hours) % 12 + 12 * (half.lower() == "p") if half else float(hours)
        clock = 3600 * hour + 60 * int(minutes or 0) + float(seconds or 0)
        return 86400 * float(days or 0) + (-clock if sign == "-" else clock)
    if found := _LAP.fullmatch(cell):
        return 60 * int(found[1]) + float(found[2])
    if (found := _SPELLED_DURATION.fullmatch(cell)) and any(found.groups()[1:]):
        sign, *amounts = found.groups("0")
        total = sum(float(n) * unit for n, unit in zip(amounts, _TIME_UNITS.values(), strict=True))
        return -total if sign else total
    return np.nan
