"""Dates, read as days since 1899-12-30: the numbers that spreadsheets keep for them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastelm._files.numbers import BLANK, Reading, as_numpy, distinct_cells, matches, spread

_TIME = r"(?:[ T,]+\d\d?:\d\d.*)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CERTAIN = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[- .]+{_MONTH}[- ,.]+\d\d(\d\d)?"
    rf"|{_MONTH}[ .]+\d\d?,? \d{{4}}){_TIME}"
)
_YEAR_LAST = rf"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?:\d\d)?\d\d{_TIME}"


def read_dates(column: pa.Array, order: str | None, usual_order: str = "") -> Reading:
    """Read every cell that is a date.

    `01/02/2024` follows `order` ("dmy" or "mdy"), or else the other cells of its column, or else
    `usual_order`.
    """
    cells, codes = distinct_cells(column)
    certain, year_last = matches(cells, _CERTAIN), matches(cells, _YEAR_LAST)
    values, doubtful = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
    if certain.any():
        values[certain] = _days(cells.filter(certain), yearfirst=False)
    if year_last.any():
        chosen = cells.filter(year_last)
        first, mark, second = pc.extract_regex(chosen, _YEAR_LAST).flatten()
        first, second = as_numpy(first.cast(pa.int8())), as_numpy(second.cast(pa.int8()))
        day_first = (first > 12).any() or pc.any(pc.equal(mark, ".")).as_py()
        order = order or ("dmy" if day_first else "mdy" if (second > 12).any() else usual_order)
        doubtful[year_last] = (first != second) & (not order)
        layout = r"\3-\1-\2" if order == "mdy" else r"\3-\2-\1"
        reordered = pc.replace_substring_regex(chosen, r"^(\d+)\D(\d+)\D(\d+)", layout)
        values[year_last] = _days(reordered, yearfirst=True)
    return spread(codes, values, matches(cells, BLANK), doubtful, order or "")


def _days(cells: pa.Array, yearfirst: bool) -> np.ndarray:
    import pandas as pd  # slow to load, and most tables hold no dates

    moments = pd.to_datetime(
        cells.to_pylist(), format="mixed", yearfirst=yearfirst, utc=True, errors="coerce"
    )
    since = moments.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64("1899-12-30")
    return since / np.timedelta64(1, "D")
