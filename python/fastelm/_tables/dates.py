"""Dates, as the days since 1899-12-30 that spreadsheets keep, in UTC."""

import contextlib
import datetime as dt
import re
from collections.abc import Collection

import numpy as np

from fastelm._tables.column import Column
from fastelm._tables.reading import Known, Reading, way_shown
from fastelm._tables.table import Table
from fastelm._tables.zones import EPOCH, MICROSECOND, TIME, place_in_zone, time_and_zone

DAY = dt.timedelta(1)
_NAMES = "january february march april may june july august september october november december"
_MONTHS = [name[:3] for name in _NAMES.split()]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_WHOLE_MONTH = rf"(?P<month>{'|'.join([*_MONTHS, 'sept', *_NAMES.split()])})\.?"
_YEAR, _NEAR_YEAR = r"(?P<year>(?:\d\d)?\d\d)", r"(?P<year>(?:1[89]|2[01])\d\d)"
_WEEKDAY = r"(?ai)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[,.]? +)?"
_LAYOUTS = [
    re.compile(_WEEKDAY + layout)
    for layout in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)[-/.]{_YEAR}",  # or the month comes first
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[- ./]*{_MONTH}[a-z]*[- ,./]*{_YEAR}",
        rf"{_MONTH}[a-z]*[ .]+(?P<day>\d\d?)(?:st|nd|rd|th)?,? +(?P<year>\d{{4}})",
        rf"{_NEAR_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_NEAR_YEAR}[- ]?{_WHOLE_MONTH}[- ](?P<day>\d\d?)",
        rf"{_NEAR_YEAR}[-/M](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/.]{_NEAR_YEAR}",
        rf"{_WHOLE_MONTH}(?:[-/']| '|,? ?(?=\d{{4}})){_YEAR}",
        rf"{_NEAR_YEAR}[- ]{_WHOLE_MONTH}",
    )
]
_EARLY_LAYOUTS = _LAYOUTS[:4]  # which records before version 3 read
_PLAIN_ISO = re.compile(r"(?a)[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
_FLAGS = "add --date-order dmy if the day comes first, or --date-order mdy"

_Fields = dict[str, str]  # the groups of a layout


def read_dates(table: Table, column: Column, known: Known = None, version: int = 3) -> Reading:
    """Read every cell that is a date, as the feature `known` does if there is one."""
    if column.cells and all(map(_PLAIN_ISO.fullmatch, column.cells)):
        with contextlib.suppress(ValueError):  # such as 30 February
            column = Column(np.array([*column.cells, "NaT"], "M8[us]")[column.values])
    if column.cells:
        reading, zones = _read_text(table, column, known, version)
        rows = column.values
    elif column.kind == "date":
        moments = (column.values.astype("M8[us]") - np.datetime64(EPOCH)) / np.timedelta64(1, "us")
        reading = Reading(moments, np.zeros(len(column), bool), {"style": table.date_order or ""})
        zones, rows = [column.zone], np.zeros(len(column), int)
    else:
        return Reading.of_nothing(column)
    if version > 2 and (any(zones) or (known and known.zone)):
        place_in_zone(reading, zones, rows, known)
    reading.values /= DAY / MICROSECOND
    return reading


def _read_text(
    table: Table, column: Column, known: Known, version: int
) -> tuple[Reading, list[str]]:
    """Return microseconds, which are in UTC where a cell has an offset, and each cell's zone."""
    cells, layouts = column.text()[0], _LAYOUTS if version > 2 else _EARLY_LAYOUTS
    times = list(map(TIME.search, cells))
    texts = [c.replace(t[0], " ", 1).strip() if t else c for c, t in zip(cells, times, strict=True)]
    matches = {
        t: next(filter(None, (each.fullmatch(t) for each in layouts)), None) for t in {*texts}
    }
    days = {text: found.groupdict() for text, found in matches.items() if found}
    if not known and _lack_their_year(days.values()):
        days = {}

    orders = {text: _order(fields) for text, fields in days.items()}
    ways = np.array([orders.get(text, "") for text in texts], "U3")
    dotted = any(fields.get("mark") == "." for fields in days.values())
    order = table.date_order or _settled_order(table, ways, dotted, known, version)
    # Dots put the day first, unless the user or training has shown otherwise.
    dots = "dmy" if known and version > 2 and not (table.date_order or known.dotted) else order
    years = {fields["year"] for fields in days.values()}
    first_year = (known.middle_year(version) if known else _middle_year(years)) - 50
    full = {y: int(y) if len(y) == 4 else first_year + (int(y) - first_year) % 100 for y in years}

    values, zones = np.full(len(cells), np.nan), [""] * len(cells)
    for at, (text, time) in enumerate(zip(texts, times, strict=True)):
        if fields := days.get(text):
            way = orders[text]
            if way == "?" and fields["mark"] == "." and dots:
                way, ways[at] = dots, ""
            elif way == "?" or (way and version < 3):
                way = order
            with contextlib.suppress(ValueError, OverflowError):
                midnight = _midnight(full[fields["year"]], fields, way)
                since, zones[at] = time_and_zone(time.groups(""), version) if time else (0, "")
                values[at] = midnight + since

    reading = Reading.of_cells(table, column, values, style=order, dotted=dotted and order == "mdy")
    if not known and reading.unread.any():  # as the seasons 2011-12 and 2012-13 are
        months = [text in days and "day" not in days[text] for text in texts]
        reading.foreign = column.rows_with(np.array(months))
    reading.judge_ways(column, ways, order * (version > 2), (ways == "?") & (not order), _FLAGS)
    if guessed := [full[year] for year in years if len(year) == 2]:
        reading.note = f"read years of two digits as {min(guessed)} to {max(guessed)}"
    return reading, zones


def _lack_their_year(dates: Collection[_Fields]) -> bool:
    """Tell whether cells such as Jan-10 are days. Years would have most of their quarters."""
    numbers = [int(each["year"]) for each in dates if "day" not in each and len(each["year"]) == 2]
    span = np.ptp(numbers) if numbers and 0 < min(numbers) <= max(numbers) <= 31 else 0
    return bool(span >= 29 or (span >= 8 and len(numbers) < 3 * span))


def _order(fields: _Fields) -> str:
    """The one order of day and month in which a date reads: "?" for either, and "" for any."""
    if "mark" not in fields or (first := int(fields["day"])) == (second := int(fields["month"])):
        return ""
    return "?" if max(first, second) <= 12 else "dmy" if first > second else "mdy"


def _settled_order(table: Table, ways: np.ndarray, dotted: bool, known: Known, version: int) -> str:
    if known and version < 3:  # each batch settles it, and the day comes first if it can
        if dotted or "dmy" in ways or "mdy" in ways:
            return "dmy" if dotted or "dmy" in ways else "mdy"
        return str(table.ways_seen.get(known.name, known.style))
    shown = known.style if known else way_shown(ways, "dmy", "mdy")
    return "dmy" * dotted if shown is None else shown


def _midnight(year: int, fields: _Fields, order: str) -> float:
    month, day = fields["month"], fields.get("day", "1")
    month, day = (day, month) if order == "mdy" else (month, day)
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
    return (dt.datetime(year, number, int(day)) - EPOCH) / MICROSECOND


def _middle_year(years: set[str]) -> int:
    """Return the middle of the years written in full, or of the shortest span of the others."""
    if full := [int(year) for year in years if len(year) == 4]:
        return (min(full) + max(full)) // 2
    short = sorted(map(int, years)) or [0]
    gaps = np.diff(short, append=short[0] + 100)
    last = 1950 + (short[gaps.argmax()] - 50) % 100  # the span ends between 1950 and 2049
    return int(last - (100 - gaps.max()) // 2)


def date_text(days: float) -> str:
    return str(np.datetime64(EPOCH, "D") + np.timedelta64(int(days // 1), "D"))
