"""Times of day and their zones. Moments are microseconds since 1899-12-30."""

import contextlib
import datetime as dt
import re
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from fastelm._tables.reading import Known, Reading

EPOCH = dt.datetime(1899, 12, 30)
MICROSECOND = dt.timedelta(microseconds=1)
SEVERAL_ZONES = "several"
TIME = re.compile(  # the clock, a zone's name, and an offset's sign, hours and minutes
    r"(?ai)(?:[ T,]+(?=\d\d?:\d\d)|(?<=\d)T|(?<=\d{8})[_ ](?=\d{4}))"
    r"(\d[\d:.,]*(?: ?[ap]\.?m\.?)?) ?((?:[a-z]+ ){1,3}time|[a-z]{1,5}\b)? ?"
    r"(?:([+-])(\d\d?):?(\d\d)?(?: ?\(.*\)| [a-z]{3,5}\b)?)?"
)
# The hours east of Greenwich of zones whose names are in common use with one meaning.
_ZONES = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
_ZONES |= {"EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12}
_ZONES |= {"NZDT": 13, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6}
_ZONES |= {"PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10}
_QUARTER_HOUR = 900e6  # clocks change at whole ones


@lru_cache(2**17)
def time_and_zone(found: tuple[str, ...], version: int) -> tuple[float, str]:
    """Return the time since midnight in UTC, and the offset; or else as written, and the name."""
    clock, name, sign, hours, minutes = found
    try:
        time = dt.time.fromisoformat(clock)
    except ValueError:
        from dateutil import parser  # a hundred times slower, and reads 6:05 PM

        time = parser.parse(clock if ":" in clock else "").time()
    since_midnight = dt.datetime.combine(EPOCH, time) - EPOCH
    if sign:
        east = int(f"{sign}1") * dt.timedelta(hours=int(hours), minutes=int(minutes or 0))
        east *= -1 if name and version < 3 else 1  # earlier records read GMT+2 as POSIX does
    elif name.upper() in _ZONES and version > 2:  # earlier records ignore a name
        east = dt.timedelta(hours=_ZONES[name.upper()])
    else:
        return since_midnight / MICROSECOND, name.upper() * (version > 2)
    return (since_midnight - east) / MICROSECOND, dt.time(tzinfo=dt.timezone(east)).isoformat()[8:]


@lru_cache(1024)
def clock_of(zone: str) -> dt.tzinfo | None:
    """Of an offset or an IANA name."""
    with contextlib.suppress(ValueError, KeyError, OSError):
        return dt.datetime.strptime(zone, "%z").tzinfo if zone[:1] in "+-" else ZoneInfo(zone)
    return None


def place_in_zone(reading: Reading, zones: list[str], rows: np.ndarray, known: Known) -> None:
    """Move times without a zone from training's to UTC. Row i has the zone `zones[rows[i]]`."""

    def having(names: set[str]) -> np.ndarray:
        return np.array([*map(names.__contains__, zones), False])[rows] & ~np.isnan(reading.values)

    local, shown = having({""}), set(zones) - {""}
    if known or len(shown) < 2:
        zone = known.zone if known else "".join(shown)
    else:
        zone = "" if local.any() else SEVERAL_ZONES
    reading.settled["zone"] = zone
    unknown = {name for name in shown - {zone} if not clock_of(name)}
    reading.remark(
        having(unknown), "has an unknown time zone, and is read as UTC; write its offset"
    )
    if zone == SEVERAL_ZONES:
        reading.remark(local, "has no time zone, and training had several; write its offset", True)
    elif not (clock := clock_of(zone)):
        zoned = having(shown - unknown - {zone, "UTC", "+00:00"})
        reading.remark(
            zoned, "has a time zone, where training's times had none, and is read in UTC"
        )
    else:
        quarters, at = np.unique(reading.values[local] // _QUARTER_HOUR, return_inverse=True)
        offsets = [
            clock.utcoffset(EPOCH + MICROSECOND * t) for t in (_QUARTER_HOUR * quarters).tolist()
        ]
        reading.values[local] -= np.array(offsets, "m8[us]").astype(float)[at]
