"""Learning a column of numbers, dates or durations."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fastelm._tables.categories import FEW_VALUES
from fastelm._tables.column import Column
from fastelm._tables.dates import read_dates
from fastelm._tables.durations import read_amounts, read_durations
from fastelm._tables.features import CYCLES, Date, Feature, Number, Values
from fastelm._tables.messages import quote
from fastelm._tables.numbers import read_numbers
from fastelm._tables.numerals import looks_numeric
from fastelm._tables.reading import Reading, Remark
from fastelm._tables.table import MANY_ROWS, Table
from fastelm._tables.wild import beyond_bounds, name_wild_cells, wild_among

_MOST_WORDS = 10  # among a column's numbers, with an indicator each
# A column of this many different cells is first tried on a sample. Where no row of that is of some
# kind, and nearly all hold something else, the other cells are not tried as that kind.
_MANY_CELLS, _SAMPLED_ROWS, _UNREAD_SHARE = 10_000, 1000, 0.99
# Words are strays among numbers up to this share of the rows. Among many different numbers, so
# are this many different words, however often they occur.
_STRAY_SHARE, _FEW_WORDS = 0.1, 3
# The median of a sample of 5,000 lies within 150 places, or four standard errors, of the column's.
_MEDIAN_SAMPLE, _MEDIAN_MARGIN = 5000, 150
# A cycle is a feature if training spans this share of it, and its phase varies by this angle.
_COVERED_SHARE, _LEAST_TURN = 0.9, 0.1
_SPAN_FOR_WEEKDAYS = 13  # days, in which each weekday comes twice
_ROUNDING = 1e-12
_DOTTED_MONTH = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")  # which is also a number
_BOUND = re.compile(r"(?:[<>]=?|[≤≥~]) ?(-?\d[\d.,]*[kKM]?)|(\d[\d.,]*[kKM]?) ?\+")
_READERS: dict[str, Callable[[Table, Column], Reading]] = {
    "number": read_amounts,
    "date": read_dates,
    "duration": read_durations,
}


def read_quantity(
    table: Table, column: Column, counts: np.ndarray | None = None, kinds: Iterable[str] = _READERS
) -> tuple[str, Reading] | None:
    """Return the first of these kinds that most cells are, if any, and their reading."""
    many = len(column.cells or ()) > _MANY_CELLS
    sample = column.take(slice(None, None, len(column) // _SAMPLED_ROWS)) if many else None
    if column.cells and all(map(_DOTTED_MONTH.fullmatch, column.cells)):
        kinds = sorted(kinds, key="date".__ne__)
    mixed = None
    for kind, read in ((kind, _READERS[kind]) for kind in kinds if column.kind in (kind, "text")):
        if sample and read(table, sample).unread.mean() > _UNREAD_SHARE:
            continue
        if not _is_mostly_read(column, reading := read(table, column), counts):
            continue
        if _total(reading.unread & reading.foreign, counts) < 2:
            return kind, reading
        # Cells such as 12A and 500 g are not to be dropped. Among few values, all are codes.
        if not mixed and n_distinct(reading.values) > FEW_VALUES:
            mixed = kind, _with_foreign_cells_refused(table, reading)
    return mixed


def read_times(table: Table, index: int, option: str) -> tuple[str, Reading]:
    """The kind of a column's times, and numbers that grow with them. `option` named the column."""
    if found := read_quantity(table, table.column(index), None, ["date", "number", "duration"]):
        return found
    raise ValueError(
        f"{option} takes dates or numbers, but {quote(table.names[index])} has "
        f"{table.cell(index, 0)}; choose another column, or write its dates as 2024-01-31"
    )


def _with_foreign_cells_refused(table: Table, reading: Reading) -> Reading:
    """A few among plain numbers are strays. Beside a unit or a multiplier they are amounts."""
    foreign = reading.unread & reading.foreign
    if reading.settled.get("style") or reading.note or foreign.mean() > _STRAY_SHARE:
        text = "has other letters than most cells; write them all in one unit"
        flag = "if they are codes, name the column with --categorical" if table.source else ""
        reading.remarks.insert(0, Remark(foreign, text, True, flag))
    return reading


def _is_mostly_read(column: Column, reading: Reading, counts: np.ndarray | None) -> bool:
    """Tell numbers with a few stray words from categories that include numbers (2, 4, more)."""
    read, text = ~np.isnan(reading.values), column.words or column
    if text.cells is None or not read.any():
        return bool(read.any())
    n_read, n_unread = _total(read, counts), _total(reading.unread, counts)
    if n_unread < n_read and n_unread <= max(1, _STRAY_SHARE * _total(read | True, counts)):
        return True
    few_words = len(np.unique(text.values[reading.unread])) <= _FEW_WORDS
    return n_distinct(reading.values) > FEW_VALUES and (n_unread < n_read or few_words)


def _total(chosen: np.ndarray, counts: np.ndarray | None) -> float:
    return float(chosen.sum() if counts is None else counts[chosen].sum())


def n_distinct(values: np.ndarray) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def learn_quantity(
    table: Table,
    index: int,
    kind: str,
    reading: Reading,
    weights: np.ndarray | None,
    counts: np.ndarray | None,
    coded: bool,
) -> tuple[Feature, Values]:
    name, values = table.names[index], Values(reading.values)
    read = ~np.isnan(reading.values)
    present = reading.values if read.all() else reading.values[read]
    if wild := wild_among(present):
        low, high, median = wild.low, wild.high, wild.median
    else:
        low, high = float(present.min()), float(present.max())
        median = _median(present, None if weights is None else weights[read])
    fields = {"low": low, "high": high, "gaps": not read.all(), **reading.settled}
    feature: Number | Date
    if kind == "date":
        goes_on = coded and not wild  # else those would lie far out
        feature = Date(name, kind, median, goes_on=goes_on, **fields)
        feature = _with_calendar(feature, present.clip(low, high))
    else:
        feature = Number(name, kind, median, **fields, **beyond_bounds(len(present), wild))
        if reading.unread.any():
            words = _recurring_words(table, index, reading, counts, feature)
            low, high = min([low, *words.values()]), max([high, *words.values()])
            feature = replace(feature, words=words, low=low, high=high)
            values = feature.with_words(table, index, reading)
            feature = replace(feature, gaps=bool(np.isnan(values.numbers).any()))
        indicator = (low, high) == (0, 1) and not ((present > 0) & (present < 1)).any()
        ticks = feature.gaps and low == high == 1 and kind == "number"
        feature = replace(feature, indicator=indicator, ticks=ticks)
    reading.check(table, index, kind, "filled in as missing")
    if wild:
        name_wild_cells(table, index, feature, reading.values)
    return feature, values


def _median(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Return the median of the rows, each repeated by its weight."""
    if weights is None:
        ranks = np.array([len(values) - 1, len(values)]) // 2
        if len(values) > MANY_ROWS:
            # The middle of a sample nearly always encloses the median, and leaves little to sort.
            sample = np.sort(values[:: len(values) // _MEDIAN_SAMPLE])
            low, high = sample[len(sample) // 2 + _MEDIAN_MARGIN * np.array([-1, 1])]
            reached = values >= low
            n_below, middle = len(values) - np.count_nonzero(reached), reached & (values <= high)
            if n_below <= ranks[0] and ranks[1] < n_below + np.count_nonzero(middle):
                values, ranks = values.compress(middle), ranks - n_below
        lower, upper = np.partition(values, ranks)[ranks]
    else:
        order = np.argsort(values)
        below = np.cumsum(weights[order])
        # A sum that is half the weight but for rounding falls between two values.
        middle = below.searchsorted(below[-1] / 2 * np.array([1 - _ROUNDING, 1 + _ROUNDING]))
        lower, upper = values[order[middle]]
    return float(lower / 2 + upper / 2)


def _recurring_words(
    table: Table, index: int, reading: Reading, counts: np.ndarray | None, feature: Number
) -> dict[str, float]:
    """Return the words that recur among numbers, each with the bound that it names, as 4+ does."""
    column = table.column(index).words or table.column(index)
    if column.cells is None or not len(rows := np.flatnonzero(reading.unread & ~column.gaps())):
        return {}
    sizes = np.bincount(column.values[rows], None if counts is None else counts[rows])
    words = {}
    for code in np.argsort(-sizes, kind="stable")[:_MOST_WORDS]:
        word = column.cells[code]
        bound = _BOUND.fullmatch(word)
        # An amount in another unit is no word: it is reported, for the user to convert.
        if sizes[code] >= 2 and (bound or not looks_numeric(word)):
            digits = Column.of_text([bound[1] or bound[2] if bound else ""])
            [value] = read_numbers(table, digits, feature).values.tolist()
            words[word] = feature.fill if math.isnan(value) else value
    return dict(sorted(words.items()))


def _with_calendar(feature: Date, days: np.ndarray) -> Date:
    """Add the cycles that training covers, since later rows would reach the rest unprepared."""
    span = feature.high - feature.low
    cycles = []
    for name, period in CYCLES.items():
        turns = np.exp(2j * np.pi * (days / period % 1))
        if (
            span >= _COVERED_SHARE * period
            and np.abs(turns - turns[days.argmin()]).max() > _LEAST_TURN
        ):
            cycles.append(name)
    weekdays = np.unique(days // 1 % 7).astype(int).tolist() if span >= _SPAN_FOR_WEEKDAYS else []
    return replace(feature, cycles=cycles, weekdays=weekdays if len(weekdays) > 1 else [])
