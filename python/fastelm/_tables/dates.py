"""Dates, as the days since 1899-12-30 that spreadsheets keep; durations and times, as seconds."""

import contextlib
import datetime as dt
import re
import warnings
from collections.abc import Collection

import numpy as np

from fastelm._tables.column import Column
from fastelm._tables.numbers import Reading, for_each_row, nothing_read, read_numbers

EPOCH = dt.datetime(1899, 12, 30)
DAY = dt.timedelta(1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*"
_LAYOUTS = [
    re.compile(rf"(?ai){layout}(?:[ T,]+(?P<time>\d\d?:\d\d.*))?")
    for layout in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>(?:\d\d)?\d\d)",
        rf"(?P<day>\d\d?)[- .]+{_MONTH}[- ,.]+(?P<year>(?:\d\d)?\d\d)",
        rf"{_MONTH}[ .]+(?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_WEEKDAY = re.compile(r"(?ai)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[,.]? +")
_PLAIN_ISO = re.compile(r"(?a)[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
_AMOUNT = r"(\d+(?:\.\d+)?)"
_CLOCK = re.compile(
    rf"(?ai)(?:(-?\d+) days?,? )?([+-]?)(\d+)(?::([0-5]\d)(?::{_AMOUNT})?|(?= ?[ap]))"
    r"(?: ?([ap])\.?m\.?)?"
)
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


def read_dates(
    column: Column,
    order: str | None,
    missing: Collection[str],
    usual_order: str = "",
    middle_year: int | None = None,
) -> Reading:
    """Read every cell that is a date. One with a time zone is read as UTC.

    `01/02/2024` follows `order` ("dmy" or "mdy"), or else the other cells of its column, or else
    `usual_order`. A year of two digits is the one nearest to `middle_year`, which by default is
    chosen so that the column's years form one unbroken span.
    """
    if column.kind == "date":
        days = (column.values.astype("M8[us]") - np.datetime64(EPOCH)) / np.timedelta64(1, "D")
        return Reading(days, np.zeros(len(days), bool), style=order or "")
    if column.cells is None:
        return nothing_read(column)
    if all(map(_PLAIN_ISO.fullmatch, column.cells)):
        with contextlib.suppress(ValueError):  # such as 30 February
            moments = np.array([*column.cells, "NaT"], "M8[us]")[column.values]
            return read_dates(Column(moments), order, missing)
    cells = [_WEEKDAY.sub("", cell) for cell in column.cells]
    dates = {at: parts for at, cell in enumerate(cells) if (parts := _parts(cell))}
    values, doubtful = np.full(len(column.cells), np.nan), np.zeros(len(column.cells), bool)

    if year_last := {at: parts for at, parts in dates.items() if "first" in parts}:
        day_first = any(int(p["first"]) > 12 or p["mark"] == "." for p in year_last.values())
        month_first = any(int(p["second"]) > 12 for p in year_last.values())
        order = order or ("dmy" if day_first else "mdy" if month_first else usual_order)
        for at, parts in year_last.items():
            pair = parts["first"], parts["second"]
            parts["day"], parts["month"] = pair[::-1] if order == "mdy" else pair
            doubtful[at] = not order and int(pair[0]) != int(pair[1])

    years = {parts["year"] for parts in dates.values()}
    first_year = (middle_year or _middle_year(years)) - 50
    full = {y: int(y) if len(y) == 4 else first_year + (int(y) - first_year) % 100 for y in years}
    for at, parts in dates.items():
        values[at] = _days(full[parts["year"]], parts["month"], int(parts["day"]), parts["time"])
    reading = for_each_row(column, values, missing, doubtful, order or "")
    if short := [full[year] for year in years if len(year) == 2]:
        reading.note = f"read years of two digits as {min(short)} to {max(short)}"
    return reading


def _parts(cell: str) -> dict[str, str] | None:
    for layout in _LAYOUTS:
        if found := layout.fullmatch(cell):
            return found.groupdict()
    return None


def _middle_year(years: set[str]) -> int:
    """Return the middle of the years written in full, or of the shortest span of the others."""
    if full := [int(year) for year in years if len(year) == 4]:
        return (min(full) + max(full)) // 2
    short = sorted(map(int, years)) or [0]
    gaps = np.diff(short, append=short[0] + 100)
    last = 1950 + (short[gaps.argmax()] - 50) % 100  # the span ends between 1950 and 2049
    return int(last - (100 - gaps.max()) // 2)


def _days(year: int, month: str, day: int, time: str | None) -> float:
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1
        moment = dt.datetime(year, number, day)
        if time:
            moment = dt.datetime.combine(moment, _time_of_day(time))
        return (moment.replace(tzinfo=None) - (moment.utcoffset() or 0 * DAY) - EPOCH) / DAY
    except (ValueError, OverflowError):
        return np.nan


def _time_of_day(text: str) -> dt.time:
    try:
        return dt.time.fromisoformat(text)
    except ValueError:
        from dateutil import parser  # a hundred times slower, and reads 6:05 PM

        with warnings.catch_warnings(action="ignore"):  # of a zone's name that it does not know
            return parser.parse(text, tzinfos=lambda _, offset: offset).timetz()


def year_of(days: float) -> int:
    return int(1900 + (days - 2) // 365.2425)


def date_text(days: float) -> str:
    return str(np.datetime64(EPOCH, "D") + np.timedelta64(int(days // 1), "D"))


def read_durations(column: Column, missing: Collection[str]) -> Reading:
    """Read every cell that is a duration or a time of day. `14:35` is hours and minutes."""
    if column.kind == "duration":
        values = column.values
        if np.datetime_data(values.dtype)[0] in ("Y", "M"):
            values = values.astype("m8[s]")
        return Reading(values / np.timedelta64(1, "s"), np.zeros(len(values), bool))
    if column.cells is None:
        return nothing_read(column)
    reading = for_each_row(column, np.array([_seconds(cell) for cell in column.cells]), missing)
    # 59:30 beside 1:02:03 may well be minutes and seconds.
    marks = [cell.count(":") + bool(_LAP.fullmatch(cell)) for cell in column.cells]
    if 2 in marks:
        reading.unlike = (np.array([*marks, 0])[column.values] == 1) & ~reading.unread
    return reading


def read_amounts(
    column: Column,
    decimal: str | None,
    unit: str | None,
    missing: Collection[str],
    version: int = 2,
) -> Reading:
    """Read numbers. If their unit is one of time, convert the cells in any other such unit."""
    reading = read_numbers(column, decimal, unit, missing, version)
    unit = unit or reading.style
    # A lone m is metres, and capitals are other units, such as W.
    is_time = (
        unit not in ("", "m") and not unit.isupper() and _SPELLED_DURATION.fullmatch(f"1{unit}")
    )
    if version > 1 and is_time and reading.unread.any():
        times = read_durations(column.words or column, ()).values / _seconds(f"1{unit}")
        known = reading.unread & ~np.isnan(times)
        reading.values = np.where(known, times, reading.values)
        reading.unread = reading.unread & ~known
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
