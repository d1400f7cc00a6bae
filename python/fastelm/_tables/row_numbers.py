"""Columns that only number the rows.

Such a number says nothing of a new row, but gives the target away in a sorted table. Its values
alone cannot tell it from a dose that was raised by one for each row, so the name is heard first.
The order of the rows plays no part, and so a shuffled table loses the same columns.
"""

import math
import re
from functools import lru_cache

import numpy as np

from fastelm._tables.messages import quote
from fastelm._tables.numbers import read_numbers
from fastelm._tables.table import Table

# These match a name as `_words` spells it.
_ID = re.compile(r"\b(id|uid|idx|rowid)$|^id\b|^(#|index|level 0|rownames?|rownum)$")
_LIKELY_ID = re.compile(
    r"\b(no|nr|num|number|key|code|ref|serial)$|^row( index)?$"
    r"|^(record|case|obs|observation|sample|subject|patient|customer|order|invoice|ticket)$"
)
_QUANTITY = re.compile(
    r"\b(x|t|ts|time|timestamp|date|year|yr|quarter|month|week|day|hour|minute|second|period|epoch"
    r"|step|cycle|age|dose|dosage|concentration|temp|temperature|pressure|speed|load|voltage|power"
    r"|frequency|wavelength|angle|depth|height|length|width|distance|size|area|volume|mass|weight"
    r"|level|rank|score|percent|price|cost|amount|quantity|count|total|atomic|reynolds)s?\b"
)
_PANDAS_INDEX = re.compile(r"unnamed 0( \d+)?")

_LEAST_ROWS = 5
_MANY_ROWS = 20  # among fewer, even a shop's id may happen to differ in every row
_DISTINCT_SHARE = 0.9  # an id may recur in a few rows, as where some were entered twice
_LEAST_EXPECTED_TIES = 7  # where chance would give this many, it gives none once in 1,000 times
_FIRST_GAPS = 5  # a count from 0 or 1 starts within this many usual gaps of 0, if rows are missing
_LARGE_OFFSET = 1000
_YEARS = 1500, 2200


def leave_out_row_number(table: Table, index: int) -> bool:
    """Tell whether column `index` numbers the rows, and say that it is left out."""
    if not table.may_be_feature(index) or not _numbers_rows(table, index):
        return False
    if not _is_named_as_id(table, index):
        others = filter(table.may_be_feature, range(len(table.names)))
        if all(at == index or _is_id(table, at) for at in others):
            return False  # the only column to learn from is the x of a curve
    told = f"left out {quote(table.names[index])}, which numbers the rows"
    if table.source:
        table.notes.append(f"{told}; --numeric {index + 1} keeps it")
    else:  # nobody sees a frame's notes
        table.warn(f"{told}; to keep it, make it a column of floats under a name unlike an id's")
    return True


def _is_id(table: Table, index: int) -> bool:
    return _is_named_as_id(table, index) and _numbers_rows(table, index)


@lru_cache(4096)
def names_an_id(name: str) -> bool:
    words = _words(name)
    likely = _LIKELY_ID.search(words) and not _QUANTITY.search(words)
    return bool(likely or _ID.search(words) or _PANDAS_INDEX.fullmatch(words))


def _is_named_as_id(table: Table, index: int) -> bool:
    return names_an_id(table.names[index]) or _is_unnamed_index(table, index)


def _is_unnamed_index(table: Table, index: int) -> bool:
    """pandas and R write their index first, under a blank name."""
    name = table.names[index]
    return table.has_header and (name == "column 1" or bool(_PANDAS_INDEX.fullmatch(_words(name))))


def _words(name: str) -> str:
    """Both `PassengerId` and `passenger_id` become `passenger id`."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _numbers_rows(table: Table, index: int) -> bool:
    name, n_rows = table.names[index], len(table)
    is_matrix = table.columns[index] is None or not (table.has_header or table.source)
    if is_matrix or n_rows < _LEAST_ROWS or name in table.categorical:
        return False
    if (values := _distinct_whole_numbers(table, index)) is None:
        return False
    are_years = _YEARS[0] <= values[0] and values[-1] <= _YEARS[1]
    if _is_unnamed_index(table, index):  # which starts afresh where tables were joined
        return not are_years
    if len(values) <= _DISTINCT_SHARE * n_rows:
        return False
    if _is_named_as_id(table, index):
        return n_rows >= _MANY_ROWS or bool(values[-1] - values[0] < 2 * n_rows)
    # A source that has types says with floats that these are measurements.
    measured = table.typed and table.column(index).values.dtype.kind == "f"
    if measured or are_years or _QUANTITY.search(_words(name)):
        return False
    return _are_counted_off(values, n_rows)


def _distinct_whole_numbers(table: Table, index: int) -> np.ndarray | None:
    """The column's values, sorted, or None if it holds anything else or only a few."""
    column = table.column(index)
    if column.declared or column.kind not in ("number", "text"):
        return None
    # The first rows rule out nearly every column, which saves reading and sorting it.
    for rows in (column.take(slice(_MANY_ROWS)), column):
        reading = read_numbers(table, rows)
        values = np.unique(reading.values[np.isfinite(reading.values)])
        if reading.settled.get("style") or (values % 1).any():
            return None
        if len(values) < min(len(rows), _MANY_ROWS) * _DISTINCT_SHARE - 1:
            return None
    return values


def _are_counted_off(values: np.ndarray, n_rows: int) -> bool:
    """Whether distinct whole numbers were handed out one by one, from the start of a count.

    N measurements on a grid of M places hit at most M (1 - exp(-N / M)) of them, on average, and
    the rest are ties. Numbers that were handed out have next to none. But so has a planned series
    such as 10, 20, 30, which is taken for a count only if it starts far beyond its own span.
    """
    low, span = values[0], values[-1] - values[0]
    if low < 0 or span >= 2**53:
        return False
    step = np.gcd.reduce(np.diff(values).astype(np.int64))
    n_places = span / step + 1
    expected_ties = n_rows + n_places * math.expm1(-n_rows / n_places)
    if expected_ties < _LEAST_EXPECTED_TIES * (1 + n_rows - len(values)):
        return False
    if step > 1:
        return bool(low >= max(_LARGE_OFFSET, 10 * span))
    return bool(low <= _FIRST_GAPS * n_places / n_rows or low >= _LARGE_OFFSET)
