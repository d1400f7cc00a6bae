"""Reading numbers and dates from text, (N, 1), in the forms that programs write.

A cell without a digit is a gap, as it is for `predict`. Any other form fails the run, because
`predict` might read it, and to fill it in as a gap would then give a different answer in silence.
"""

import numpy as np

from fastelm._tables.dates import DAY
from fastelm._tables.features import Date
from fastelm._tables.numerals import TRUTH
from fastelm._tables.zones import SEVERAL_ZONES, clock_of
from fastelm._tools.onnx.graph import Tensor, where
from fastelm._tools.onnx.patterns import fits, matches

_NUMBER = r" *[+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][+-]?\d\d?)? *"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.](?:\d\d)?\d\d"
_HOUR = r"(?:[01]?\d|2[0-3])"
_ZONE = r"(?:Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
_TIME = rf"(?:[ T]{_HOUR}:[0-5]\d(?::[0-5]\d(?:\.\d{{1,9}})?)?{_ZONE}?)?"
_DAYS_BEFORE_EPOCH = 693_899  # from 1 March of the year 0 to 30 December 1899


def numbers_in(cells: Tensor, column: str, forms: str = "1234.5") -> Tensor:
    """Each cell's number, or NaN. The refusal names the `column` and the `forms` that it takes."""
    readable = fits(cells, _NUMBER)
    values = where(readable, where(readable, cells, "0").cast(np.float64), np.nan)
    for word, value in TRUTH.items():
        values = where(matches(cells, f"(?i:{word})"), value, values)
    unread = ~readable & fits(cells, r"(?s:.*\pN.*)")
    return values.refusing(unread, f"a cell of {column!r} is not written like {forms}")


def days_in(cells: Tensor, feature: Date, version: int) -> Tensor:
    """Each cell's days since 1899-12-30, in UTC, or NaN. A bare number is such a count already."""
    if version > 2:  # a month is its first day
        is_month = fits(cells, r"(?:1[89]|2[01])\d\d-\d\d?")
        cells = where(is_month, cells.op("StringConcat", "-01"), cells)
    is_date = fits(cells, f" *(?:{_YEAR_FIRST}|{_YEAR_LAST}){_TIME} *")
    forms = "2024-12-31 or 2024-12-31T23:59"
    serials = numbers_in(where(is_date, "", cells), feature.name, forms)
    is_compact = fits(cells, r" *(?:1[89]|2[01])\d{6} *")  # which is no count, but 20241231
    serials = serials.refusing(
        is_compact, f"a date in {feature.name!r} is not written like {forms}"
    )
    text = where(is_date, cells, "2000-01-01")
    date, time = _split(_replaced(_replaced(text, "T", " "), "Z", ""), "", 2)
    year, month, day = _year_month_day(date, feature, version)
    days = _first_of_month(year, month) + day - 1
    exists = (year > 0) & (month > 0) & (month < 13) & (day > 0)
    exists = exists & (days < _first_of_month(year, month + 1))
    # Whole microseconds add up exactly, so the one rounding is that of `read_dates`.
    microseconds = (_seconds_in_utc(time) * 1e6 + 1e-4).op("Floor")
    moment = (days * 86400e6 + microseconds) / 86400e6
    moment = where(is_date, where(exists, moment, np.nan), serials)
    if not (clock := clock_of(feature.zone)) and feature.zone != SEVERAL_ZONES:
        return moment
    is_local = ~moment.is_nan() & ~fits(cells, rf".*:\d\d(?:\.\d+)?{_ZONE} *")
    if clock and (offset := clock.utcoffset(None)) is not None:
        return where(is_local, moment - offset / DAY, moment)
    reason = f"a time in {feature.name!r} lacks its offset; write it like 2024-12-31T23:59+01:00"
    return moment.refusing(is_local, reason)


def _year_month_day(date: Tensor, feature: Date, version: int) -> tuple[Tensor, Tensor, Tensor]:
    dashed = _replaced(_replaced(date, "/", "-", 2), ".", "-", 2)
    first, second, third = map(_number, _split(dashed, "-", 3))
    year_first = fits(date, _YEAR_FIRST)

    # As in `read_dates`, a cell that can be read in one way only is read so.
    day_first = first > 12
    if not feature.dotted:
        day_first = day_first | (fits(date, r"\d+\..*") & (second <= 12))
    either = ~day_first & (second <= 12)
    if feature.style == "dmy":
        day_first = day_first | either
    elif not feature.style:
        doubtful = ~year_first & either & (abs(first - second) > 0)
        reason = f"a date in {feature.name!r} can be read in two ways; write it like 2024-12-31"
        first = first.refusing(doubtful, reason)

    middle = feature.middle_year(version)
    nearest = third + 100 * ((middle - 50 - third) / 100).op("Ceil")
    last_year = where(fits(date, r".*\d{4}"), third, nearest)
    return (
        where(year_first, first, last_year),
        where(year_first | day_first, second, first),
        where(year_first, third, where(day_first, first, second)),
    )


def _first_of_month(year: Tensor, month: Tensor) -> Tensor:
    """In days since 1899-12-30. Years are counted from March, which puts a leap day at the end."""

    def whole(x: Tensor) -> Tensor:
        return x.op("Floor")

    early = (month < 3).cast(np.float64)
    year, month = year - early, month - 3 + 12 * early
    leap_days = whole(year / 4) - whole(year / 100) + whole(year / 400)
    # From March on, the months' lengths repeat 31, 30, 31, 30, 31, which is 153 days in five.
    return 365 * year + leap_days + whole((153 * month + 2) / 5) - _DAYS_BEFORE_EPOCH


def _seconds_in_utc(time: Tensor) -> Tensor:
    """Of a time such as 23:59:30.5-05:00. An empty one is midnight."""
    clock, zone = _split(_replaced(time, "-", "+"), "+", 2)
    hours, minutes, seconds = map(_number, _split(clock, ":", 3))
    digits = _number(_replaced(zone, ":", ""))
    digits = where(fits(zone, r"\d\d"), 100 * digits, digits)
    offset = digits - 40 * (digits / 100).op("Floor")  # from HHMM to minutes
    minutes = minutes + where(fits(time, ".*-.*"), offset, -offset)
    return 3600 * hours + 60 * minutes + seconds


def _number(digits: Tensor) -> Tensor:
    """An empty text is zero."""
    return digits.graph.node("StringConcat", "0", digits, dtype=object).cast(np.float64)


def _split(text: Tensor, mark: str, count: int) -> list[Tensor]:
    """The first `count` parts between the marks, with empty ones if there are fewer.

    An empty `mark` splits at runs of spaces, and the missing parts are then "0".
    """
    padded = text.op("StringConcat", (mark or " 0") * count).reshape(-1)
    parts, _ = text.graph.results("StringSplit", [padded], [object, np.int64], delimiter=mark)
    return [parts.op("Slice", [at], [at + 1], [1]).reshape(-1, 1) for at in range(count)]


def _replaced(text: Tensor, old: str, new: str, most: int = 1) -> Tensor:
    """With `new` for `old`, which occurs `most` times or fewer. One at the very end is dropped."""
    result, *rest = _split(text, old, most + 1)
    for part in rest:
        joint = where(fits(part, ".+"), new, part)
        result = result.op("StringConcat", joint).op("StringConcat", part)
    return result
