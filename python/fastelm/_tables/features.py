"""The kinds of feature, and the columns of X that each becomes.

A feature's fields are its entry in the column record (docs/files.md). Its `read` turns a column
of any source into numbers or codes, and its `write` turns those into columns of X, by nothing
more than comparing, clipping, looking up, and taking sines.
"""

from __future__ import annotations

import datetime
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np

from fastelm import _core
from fastelm._tables.categories import GAP, UNSEEN, Matcher
from fastelm._tables.column import Column, spell
from fastelm._tables.dates import DAY, date_text, read_dates
from fastelm._tables.durations import read_amounts, read_durations
from fastelm._tables.messages import count, listing, quote
from fastelm._tables.numbers import read_numbers
from fastelm._tables.reading import Reading
from fastelm._tables.table import Table
from fastelm._tables.zones import EPOCH

# A number's bounds lie this many training ranges beyond the training range. Past them it is wild.
REACH = _core.void_ranges
# What a wild cell may become: the bound; the end of the training range; the column's typical value;
# or a value of its own, half a range beyond that end. wild.py chooses.
BEYOND = ("bound", "end", "typical", "apart")
CYCLES = {"day": 1.0, "year": 365.2425}  # in days
WEEKDAYS = ("Saturday", "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
_NEAR_DATES = 0.5  # so many training ranges beyond that range, a date draws a warning
_ROUNDING = 8 * np.finfo(np.float64).eps
_SECOND = datetime.timedelta(seconds=1)
_REAL_TYPES = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}
_NO_ROWS = np.empty(0)


class Output(NamedTuple):
    name: str
    indicator: bool


class Values(NamedTuple):
    """A column as a feature has read it. `codes` index its categories or words, or are negative."""

    numbers: np.ndarray = _NO_ROWS
    codes: np.ndarray = np.array(GAP)  # which stands for every row


@dataclass(frozen=True)
class Quantity:
    """What numbers and dates share: a training range, and the checks of new rows against it."""

    name: str
    kind: str  # "number", "duration" or "date"
    fill: float  # what a gap becomes; NaN refuses gaps
    style: str = ""  # a number's unit; "dmy" or "mdy", if the training file's dates needed one
    low: float = -math.inf
    high: float = math.inf
    gaps: bool = False  # training had some

    @property
    def range_text(self) -> str:
        show = date_text if self.kind == "date" else "{:g}".format
        return f"{show(self.low)} to {show(self.high)}"

    def _widened_by(self, n_ranges: float) -> tuple[float, float]:
        reach = n_ranges * (self.high - self.low)
        return self.low - reach, self.high + reach

    def _check(self, table: Table, index: int, reading: Reading, near: tuple[float, float]) -> None:
        """Refuse or name the cells that do not read, and warn of values that are not `near`."""
        name = quote(self.name)
        reading.check(table, index, self.kind, "filled in as missing")
        from_the_top = table.row_numbers is None or not table.row_numbers[:1].any()
        if from_the_top and not table.quiet and len(table) > 2 and reading.unread.all():
            raise ValueError(
                f"{name} held a {self.kind} in training, but holds none "
                "here; check that this is the right table and column"
            )
        if math.isnan(self.fill) and (gaps := np.isnan(reading.values)).any():
            raise ValueError(
                f"{name} has no number in {table.place(int(gaps.argmax()))} (it is NaN or empty), "
                "and this model does not know what to fill in"
            )
        far = (reading.values < near[0]) | (reading.values > near[1])
        if far.any() and not self.high - self.low <= _ROUNDING * abs(self.high):
            table.warn(
                f"{name} is far outside its training range, {self.range_text}, in "
                f"{count(int(far.sum()), 'row')}, first {table.cell(index, int(far.argmax()))}; "
                "its effect is bounded, but trust those predictions less"
            )


@dataclass(frozen=True)
class Number(Quantity):
    """A number, or a duration in seconds; then an indicator for each word, and one for a gap."""

    indicator: bool = False  # it was only ever 0 or 1
    words: dict[str, float] = field(default_factory=dict)  # such as 4+, with the value of each
    below: str = "bound"  # what a cell beyond `bounds` becomes, on each side: one of BEYOND
    above: str = "bound"
    decimal: str = ""  # the mark that training showed or was told, if any
    multiplies: bool = True  # 12K is 12,000
    ticks: bool = False  # it was only ever true or blank, so false is a blank

    def outputs(self) -> list[Output]:
        words = [Output(f"{self.name}={word}", True) for word in self.words]
        return [Output(self.name, self.indicator), *words, *_gap_output(self)]

    @property
    def bounds(self) -> tuple[float, float]:
        return self._widened_by(REACH)

    @property
    def beyond(self) -> tuple[float, float]:
        """What a cell below or above the bounds becomes."""
        step, (lowest, highest) = self.high / 2 - self.low / 2, self.bounds
        below = lowest, self.low, self.fill, self.low - step
        above = highest, self.high, self.fill, self.high + step
        return below[BEYOND.index(self.below)], above[BEYOND.index(self.above)]

    @property
    def had_wild_cells(self) -> bool:
        return self.below in BEYOND[2:] or self.above in BEYOND[2:]

    def bounded(self, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The values, in float64, with those beyond the bounds replaced. Gaps stay."""
        result, (low, high) = np.empty(values.shape) if out is None else out, self.bounds
        result[:] = values
        too_low, too_high = result < low, result > high
        result[too_low], result[too_high] = self.beyond
        return result

    def read(self, table: Table, index: int, version: int) -> Values:
        column = table.column(index)
        if self.kind == "duration":
            reading = read_durations(table, column, self)
        else:
            if version == 1 and column.kind == "duration":  # it counts in the unit that is stored
                column = Column(np.where(column.gaps(), np.nan, column.values.view(np.int64)))
            reading = read_amounts(table, column, self, version)
        if self.ticks:
            reading.values = np.where(reading.values == 0, np.nan, reading.values)
        values = self.with_words(table, index, reading)
        self._check(table, index, reading, self.bounds)
        return values

    def with_words(self, table: Table, index: int, reading: Reading) -> Values:
        """Give the feature's words their values, and strike them from the unread cells."""
        if not self.words or not reading.unread.any():
            return Values(reading.values)
        column = table.column(index)
        codes = _match(column.words or column, table, Matcher(list(self.words)))
        codes = np.where(reading.unread & (codes >= 0), codes, GAP)
        reading.fill_in(np.array([*self.words.values(), np.nan])[codes])
        return Values(reading.values, codes)

    def write(self, values: Values, out: np.ndarray) -> None:
        gaps = np.isnan(values.numbers)
        self.bounded(values.numbers, out[:, 0])
        np.copyto(out[:, 0], self.fill, where=gaps)
        for code in range(len(self.words)):
            out[:, 1 + code] = values.codes == code
        if self.gaps:
            out[:, -1] = gaps

    def write_one(self, value: Any) -> list[float] | None:
        """Return the outputs for one value that needs no parsing and no warning, or else None."""
        if self.kind == "duration" and isinstance(value, datetime.timedelta):
            value = value / _SECOND
        elif value is not None and (self.kind != "number" or type(value) not in _REAL_TYPES):
            return None
        low, high, rest = self._for_one
        if value is None or value != value or (self.ticks and value == 0):
            return [self.fill, *rest[1:], 1.0] if self.gaps else None
        if low <= value <= high:
            return [value, *rest]
        return [low, *rest] if low == high and math.isfinite(value) else None

    @cached_property
    def _for_one(self) -> tuple[float, float, list[float]]:
        low, high = self.bounds
        largest = float(np.finfo(float).max)
        return max(low, -largest), min(high, largest), [0.0] * (len(self.outputs()) - 1)


@dataclass(frozen=True)
class Date(Quantity):
    """A trend, a sine and a cosine for each cycle, an indicator for each weekday, one for a gap.

    The trend is the date itself, in days, held within the training range: a later row is taken
    to be as late as the last one seen, since nothing is known of how the trend goes on. For a model
    that judges that itself, the trend `goes_on` as far as a number does. A row's several dates keep
    the time between them: see trends.py.
    """

    cycles: list[str] = field(default_factory=list)  # keys of CYCLES
    weekdays: list[int] = field(default_factory=list)  # whole days modulo 7
    goes_on: bool = False
    zone: str = ""  # of training's times: an offset, a name, or "several"
    dotted: bool = False  # the month came first although dots stood between

    def outputs(self) -> list[Output]:
        waves = [f"{self.name} ({wave} of {c})" for c in self.cycles for wave in ("sin", "cos")]
        days = [Output(f"{self.name}={WEEKDAYS[day]}", True) for day in self.weekdays]
        return [*(Output(name, False) for name in (self.name, *waves)), *days, *_gap_output(self)]

    def read(self, table: Table, index: int, version: int) -> Values:
        column = table.column(index)
        column = column.as_text() if column.kind == "number" else column  # 20240131 is a date
        reading = read_dates(table, column, self, version)
        order = reading.settled.get("style")
        if version < 3 and order:
            table.ways_seen[self.name] = order
            if self.style not in ("", order) and table.source and not table.date_order:
                table.warn(
                    f"{quote(self.name)} has its dates in the order {order}, and had them in "
                    f"{self.style} in training; add --date-order {order} to read all of them so"
                )
        if reading.unread.any():
            self._read_serial_numbers(table, column, reading)
        self._check(table, index, reading, self._widened_by(_NEAR_DATES))
        return Values(reading.values)

    def _read_serial_numbers(self, table: Table, column: Column, reading: Reading) -> None:
        """A spreadsheet's count of days is a date too, in training's zone."""
        serials = read_numbers(table, column, Number(self.name, "number", 0, decimal="."))
        since = (serials.values.clip(-1e6, 3e6) * 86400e6).astype("m8[us]")
        moments = Column(np.datetime64(EPOCH) + since)
        reading.fill_in(read_dates(table, moments, self).values if self.zone else serials.values)
        reading.unread &= serials.unread

    def middle_year(self, version: int) -> int:
        """A year of two digits is the one nearest to this."""
        if version == 1:
            return datetime.date.today().year
        return int(1900 + ((self.low + self.high) / 2 - 2) // CYCLES["year"])

    @property
    def bounds(self) -> tuple[float, float]:
        """Those of the trend."""
        return self._widened_by(REACH) if self.goes_on else (self.low, self.high)

    def write(self, values: Values, out: np.ndarray) -> None:
        gaps = np.isnan(values.numbers)
        days = np.where(gaps, self.fill, values.numbers)
        columns = [np.clip(days, *self.bounds)]
        for cycle in self.cycles:
            angle = 2 * np.pi * (days / CYCLES[cycle] % 1)
            columns += [np.sin(angle), np.cos(angle)]
        weekday = days // 1 % 7
        columns += [weekday == day for day in self.weekdays] + [gaps] * self.gaps
        for at, column in enumerate(columns):
            out[:, at] = column

    def write_one(self, value: object) -> list[float] | None:
        if not isinstance(value, datetime.datetime) or value.tzinfo or value != value or self.zone:
            return None
        days = datetime.datetime.__sub__(value, EPOCH) / DAY  # ten times as fast as pandas' own
        first, last = self._widened_by(_NEAR_DATES)
        if not first <= days <= last:
            return None
        angles = [2 * math.pi * (days / CYCLES[cycle] % 1) for cycle in self.cycles]
        waves = [wave(angle) for angle in angles for wave in (math.sin, math.cos)]
        flags = [days // 1 % 7 == day for day in self.weekdays] + [False] * self.gaps
        low, high = self.bounds
        return [min(max(days, low), high), *waves, *flags]


@dataclass(frozen=True)
class Text:
    """An indicator for each category, one for the pool of rare ones, and one for a gap.

    An unseen category joins the pool or, if training had none, counts as a gap. If training had
    no gaps, a gap counts as `fill`, the commonest category. All zeros, or an average of the known
    ones, would be a point unlike any training row, where an ELM's answer is arbitrary even if the
    column is irrelevant.

    Unless `coded` is None, a first output numbers the `known` categories, and then a gap. Those in
    `coded` share the pool's indicator. A rare or unseen one has the number -1, and beside any that
    are `coded` so has a gap that training never had.
    """

    name: str
    kind: str  # "text"
    fill: str
    categories: list[str]
    pooled: bool = False  # training had rare categories
    gaps: bool = False
    coded: list[str] | None = None
    exact: bool = False  # training had codes that differ only in letter case, or in zeros

    def outputs(self) -> list[Output]:
        code = [Output(f"{self.name} (code)", False)] * (self.coded is not None)
        names = [f"{self.name}={name}" for name in self.categories]
        names += [f"{self.name} (other)"] * self._has_pool
        return [*code, *(Output(name, True) for name in names), *_gap_output(self)]

    @property
    def _has_pool(self) -> bool:
        return self.pooled or bool(self.coded)

    @property
    def n_indicators(self) -> int:
        return len(self.categories) + self._has_pool + self.gaps

    @cached_property
    def known(self) -> list[str]:
        return self.categories + (self.coded or [])

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.known, self.exact)

    @cached_property
    def outcomes(self) -> np.ndarray:
        """The number and indicator of each `known` category, of UNSEEN and of GAP, (2, K + 2)."""
        n, numbers = len(self.categories), np.arange(len(self.known))
        unknown = -1, n
        if self.gaps:
            gap = len(numbers), self.n_indicators - 1
        else:
            gap = unknown if self.coded else (self.categories.index(self.fill),) * 2
        return np.column_stack(
            [[numbers, numbers.clip(max=n)], unknown if self._has_pool else gap, gap]
        )

    def read(self, table: Table, index: int, version: int) -> Values:
        codes = _match(table.column(index), table, self.matcher)
        if not len(rows := np.flatnonzero(codes == UNSEEN)):
            return Values(codes=codes)
        cells = list(dict.fromkeys(map(table.column(index).cell, rows[:1000])))
        name, where = quote(self.name), f"in {count(len(rows), 'row')}: {listing(cells)}"
        if self.pooled:
            table.notes.append(f"pooled values of {name} that were rare or unseen, {where}")
            return Values(codes=codes)
        outcome = "an average category" if self.coded else "missing"
        table.warn(f"{name} has values unseen in training, {where}; they count as {outcome}")
        return Values(codes=codes if self.coded else np.maximum(codes, GAP))

    def write(self, values: Values, out: np.ndarray) -> None:
        numbers, places = self.outcomes
        if has_code := self.coded is not None:
            out[:, 0] = numbers[values.codes]
        out[np.arange(len(out)), has_code + places[values.codes]] = 1.0

    def write_one(self, value: object) -> list[float] | None:
        code = self.matcher.exact.get(value) if type(value) is str else None
        if code is None:
            code = self.matcher.code(spell(value), ())
            if not {GAP: self.gaps, UNSEEN: self.pooled}.get(code, True):
                return None
        row = [0.0] * self.n_indicators
        row[self.outcomes.item(1, code)] = 1.0
        return row if self.coded is None else [self.outcomes.item(0, code), *row]


Feature: TypeAlias = Number | Date | Text


def is_plain(feature: Feature) -> TypeGuard[Number]:
    is_bare = isinstance(feature, Number) and not feature.gaps and not feature.words
    return is_bare and feature.kind == "number"


def width_of(feature: Feature) -> int:
    """The number of its outputs, without naming thousands of them."""
    if isinstance(feature, Text):
        return feature.n_indicators + (feature.coded is not None)
    return len(feature.outputs())


def _gap_output(feature: Feature) -> list[Output]:
    return [Output(f"{feature.name} (missing)", True)] * feature.gaps


def _match(column: Column, table: Table, matcher: Matcher) -> np.ndarray:
    cells, codes = column.text()
    return np.array([*(matcher.code(cell, table.missing) for cell in cells), GAP])[codes]
