"""Dates, as the days since 1899-12-30 that spreadsheets keep, in UTC."""

import contextlib
import datetime as dt
import re
from collections.abc import Callable
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from fastelm._tables.column import Column
from fastelm._tables.reading import Known, Reading, Remark, way_shown
from fastelm._tables.table import Table

EPOCH = dt.datetime(1899, 12, 30)
DAY = dt.timedelta(1)
SEVERAL_ZONES = "several"
_MICROSECOND = dt.timedelta(microseconds=1)
_QUARTER_HOUR = 900e6  # microseconds; clocks change at whole ones
_NAMES = "january february march april may june july august september october november december"
_MONTHS = [name[:3] for name in _NAMES.split()]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_WHOLE_MONTH = rf"(?P<month>{'|'.join([*_MONTHS, 'sept', *_NAMES.split()])})\.?"
_YEAR, _NEAR_YEAR = r"(?P<year>(?:\d\d)?\d\d)", r"(?P<year>(?:1[89]|2[01])\d\d)"
_LAYOUTS = [
    re.compile(rf"(?ai)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[,.]? +)?{layout}")
    for layout in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"{_NEAR_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)[-/.]{_YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[- ./]*{_MONTH}[a-z]*[- ,./]*{_YEAR}",
        rf"{_MONTH}[a-z]*[ .]+(?P<day>\d\d?)(?:st|nd|rd|th)?,? +(?P<year>\d{{4}})",
        rf"{_NEAR_YEAR}[-/M](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{_NEAR_YEAR}",
        rf"{_WHOLE_MONTH}(?:[-/']| '|,? (?=\d{{4}})){_YEAR}",
        rf"{_NEAR_YEAR}[- ]{_WHOLE_MONTH}",
    )
]
_TIME = re.compile(
    r"(?ai)(?:[ T,]+(?=\d\d?:\d\d)|(?<=\d)[T_](?=\d{4}))(\d[\d:.,]*(?: ?[ap]\.?m\.?)?)"
    r" ?([a-z]{1,5}\b)? ?(?:([+-])(\d\d?):?(\d\d)?(?: ?\(.*\)| [a-z]{3,5}\b)?)?"
)
_PLAIN_ISO = re.compile(r"(?a)[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
# The hours east of Greenwich of zones whose names are in common use with one meaning.
_ZONES = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
_ZONES |= {"EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12}
_ZONES |= {"NZDT": 13, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6}
_ZONES |= {"PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10}
_FLAGS = "add --date-order dmy if the day comes first, or --date-order mdy"


def read_dates(table: Table, column: Column, known: Known = None, version: int = 3) -> Reading:
    """Read every cell that is a date, as the feature `known` does if there is one.

    A time without a zone is in the one that training had, or else in UTC.
    """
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

    def having(test: Callable[[str], bool]) -> np.ndarray:
        return np.array([*map(test, zones), False])[rows] & ~np.isnan(reading.values)

    local, shown = having(lambda name: not name), set(zones) - {""}
    if known or len(shown) < 2:
        zone = known.zone if known else "".join(shown)
    else:
        zone = "" if local.any() else SEVERAL_ZONES
    if zone == SEVERAL_ZONES and local.any():
        text = "has no time zone, and training had several; write its offset, such as +01:00"
        reading.remarks.append(Remark(local, text, refuses=True))
    elif local.any() and (clock := clock_of(zone)):
        quarters, at = np.unique(reading.values[local] // _QUARTER_HOUR, return_inverse=True)
        times = (EPOCH + _MICROSECOND * (_QUARTER_HOUR * n) for n in quarters.tolist())
        reading.values[local] -= np.array([clock.utcoffset(t) for t in times], "m8[us]").astype(
            float
        )[at]
    if shown and version > 2:
        unknown = having(lambda name: name not in ("", zone) and not clock_of(name))
        reading.values[unknown], reading.unread[unknown] = np.nan, True
        if not clock_of(zone) and zone != SEVERAL_ZONES:
            zoned = having(lambda name: name not in ("", zone, "UTC", "+00:00"))
            text = "has a time zone, where training's times had none, and is read in UTC"
            reading.remarks += [Remark(zoned, text)] if zoned.any() else []
    reading.values /= DAY / _MICROSECOND
    reading.settled["zone"] = zone
    return reading


@lru_cache(1024)
def clock_of(zone: str) -> dt.tzinfo | None:
    """Of an offset or an IANA name."""
    with contextlib.suppress(ValueError, KeyError, OSError):
        return dt.datetime.strptime(zone, "%z").tzinfo if zone[:1] in "+-" else ZoneInfo(zone)
    return None


def _read_text(
    table: Table, column: Column, known: Known, version: int
) -> tuple[Reading, list[str]]:
    """Return microseconds, which are in UTC where a cell has an offset, and each cell's zone."""
    cells = column.text()[0]
    times = list(map(_TIME.search, cells))
    texts = [c.replace(t[0], " ", 1).strip() if t else c for c, t in zip(cells, times, strict=True)]
    days = {text: fields for text in set(texts) if (fields := _fields(text))}
    short = {int(f["year"]) for f in days.values() if "day" not in f and len(f["year"]) == 2}
    if not known and short and min(short) < 8 and 27 < max(short) < 32:
        days = {}  # Jan-01 to Dec-31 are days without their year

    orders = {text: _order(fields) for text, fields in days.items()}
    ways = np.array([orders.get(text, "") for text in texts], "U3")
    dotted = any(fields.get("mark") == "." for fields in days.values())
    order = table.date_order or (known.style if known and version > 2 else None)
    if order is None:  # before record version 3, each batch settles it too
        order = way_shown(ways, "dmy", "mdy")
        usual = table.orders_seen.get(known.name, known.style) if known else ""
        order = ("dmy" if dotted else usual) if order is None else order
    # Dots put the day first, unless the user or training has shown otherwise.
    dots = order if table.date_order or not known or known.dotted or version < 3 else "dmy"
    years = {fields["year"] for fields in days.values()}
    first_year = (known.middle_year(version) if known else _middle_year(years)) - 50
    full = {y: int(y) if len(y) == 4 else first_year + (int(y) - first_year) % 100 for y in years}

    values, zones = np.full(len(cells), np.nan), [""] * len(cells)
    for at, (text, time) in enumerate(zip(texts, times, strict=True)):
        if fields := days.get(text):
            month, day, way = fields["month"], fields.get("day", "1"), orders[text]
            if way == "?" and fields["mark"] == "." and dots:
                way, ways[at] = dots, ""
            if (order if way == "?" else way) == "mdy":
                month, day = day, month
            number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
            with contextlib.suppress(ValueError, OverflowError):
                moment = dt.datetime(full[fields["year"]], number, int(day)) - EPOCH
                since_midnight, zones[at] = (
                    _time_and_zone(*time.groups(""), version) if time else (0 * DAY, "")
                )
                values[at] = (moment + since_midnight) / _MICROSECOND

    reading = Reading.of_cells(table, column, values, style=order, dotted=dotted and order == "mdy")
    # Seasons such as 2011-12 and 2012-13 are no months.
    reading.foreign = column.rows_with(
        np.isnan(values) & ["day" not in days.get(t, ["day"]) for t in texts]
    )
    reading.judge_ways(column, ways, order * (version > 2), (ways == "?") & (not order), _FLAGS)
    if guessed := [full[year] for year in years if len(year) == 2]:
        reading.note = f"read years of two digits as {min(guessed)} to {max(guessed)}"
    return reading, zones


def _fields(text: str) -> dict[str, str] | None:
    found = next(filter(None, (layout.fullmatch(text) for layout in _LAYOUTS)), None)
    return found and found.groupdict()


def _order(fields: dict[str, str]) -> str:
    """The one order of day and month in which a date reads: "?" for either, and "" for any."""
    if "mark" not in fields or (first := int(fields["day"])) == (second := int(fields["month"])):
        return ""
    return {(True, False): "dmy", (False, True): "mdy", (False, False): "?"}.get(
        (first > 12, second > 12), ""
    )


def _middle_year(years: set[str]) -> int:
    """Return the middle of the years written in full, or of the shortest span of the others."""
    if full := [int(year) for year in years if len(year) == 4]:
        return (min(full) + max(full)) // 2
    short = sorted(map(int, years)) or [0]
    gaps = np.diff(short, append=short[0] + 100)
    last = 1950 + (short[gaps.argmax()] - 50) % 100  # the span ends between 1950 and 2049
    return int(last - (100 - gaps.max()) // 2)


@lru_cache(2**17)
def _time_and_zone(
    clock: str, name: str, sign: str, hours: str, minutes: str, version: int
) -> tuple[dt.timedelta, str]:
    """Return the time since midnight, in UTC, and the offset; or else as written, and the name."""
    try:
        time = dt.time.fromisoformat(clock)
    except ValueError:
        from dateutil import parser  # a hundred times slower, and reads 6:05 PM

        time = parser.parse(clock if ":" in clock else "").time()
    since_midnight = dt.datetime.combine(EPOCH, time) - EPOCH
    if not sign and (version < 3 or name.upper() not in _ZONES):  # earlier records ignore a name
        return since_midnight, name.upper()
    east = dt.timedelta(minutes=int(f"{sign}{60 * int(hours or 0) + int(minutes or 0)}"))
    east = east if sign else dt.timedelta(hours=_ZONES[name.upper()])
    return since_midnight - east, dt.time(tzinfo=dt.timezone(east)).isoformat()[8:]


def date_text(days: float) -> str:
    return str(np.datetime64(EPOCH, "D") + np.timedelta64(int(days // 1), "D"))
