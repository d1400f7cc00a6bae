"""Deciding what a column is, from its training rows."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fastelm._core import row_counts
from fastelm._tables.categories import (
    FEW_VALUES,
    GAP,
    RARE_ROWS,
    UNSEEN,
    Categories,
    are_codes,
    learn_categories,
)
from fastelm._tables.column import Column
from fastelm._tables.dates import read_dates
from fastelm._tables.durations import read_amounts, read_durations
from fastelm._tables.features import CYCLES, Date, Feature, Number, Text, Values
from fastelm._tables.messages import count, listing, quote
from fastelm._tables.numbers import read_numbers
from fastelm._tables.numerals import looks_numeric
from fastelm._tables.reading import Reading, Remark
from fastelm._tables.row_numbers import leave_out_row_number
from fastelm._tables.table import MANY_ROWS, Table
from fastelm._tables.wild import beyond_bounds, name_wild_cells, wild_among

_INDICATORS_BESIDE_CODES = 16  # of the commonest categories; the others have only their code
_RARE_SHARE = 0.05  # a category is small if it falls short of this and of RARE_ROWS
# Small categories are rare, unless they are many and this share of their rows has company.
_RECURRING_SHARE = 0.25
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
_FREE_TEXT_SHARE = 0.95  # of the rows, that have a value of their own
_ROUNDING = 1e-12
_DOTTED_MONTH = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")  # which is also a number
_PADDED_CODE = re.compile(r"0\d+")
_BOUND = re.compile(r"(?:[<>]=?|[≤≥~]) ?(-?\d[\d.,]*[kKM]?)|(\d[\d.,]*[kKM]?) ?\+")
_READERS: dict[str, Callable[[Table, Column], Reading]] = {
    "number": read_amounts,
    "date": read_dates,
    "duration": read_durations,
}


def learn_feature(
    table: Table, index: int, weights: np.ndarray | None, coded: bool = False
) -> tuple[Feature, Values] | None:
    """Return the feature for column `index` and its values, or None if it is left out.

    `weights` are positive. A `coded` feature is AutoELM's: text has a code for each category, and a
    date's trend goes on.
    """
    # Whoever chose a table's targets has set its row numbers aside too, from all of its rows.
    if not table.targets and leave_out_row_number(table, index):
        return None
    column, counts = table.column(index), None if weights is None else row_counts(weights)
    name = table.names[index]
    if name not in table.categorical and (name in table.numeric or not _holds_codes(table, column)):
        if name in table.orders_seen:
            table = replace(table, date_order=table.orders_seen[name])
        found = read_quantity(table, column, counts)
        # Declared codes are categories, but two of them need no more than the one column.
        if found and not (column.declared and _n_distinct(found[1].values) > 2):
            return _learn_quantity(table, index, *found, weights, counts, coded)
    return _learn_text(table, index, counts, coded)


def _holds_codes(table: Table, column: Column) -> bool:
    """Tell whether the source's types or the spellings say that cells like numbers are codes."""
    if column.declared and (
        len(cells := column.text()[0]) != 2 or not all(map(str.isdecimal, cells))
    ):
        return True
    padded = (
        table.typed and not column.declared and any(map(_PADDED_CODE.fullmatch, column.cells or ()))
    )
    return padded or are_codes(column)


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
        if not is_mostly_read(column, reading := read(table, column), counts):
            continue
        if _total(reading.unread & reading.foreign, counts) < 2:
            return kind, reading
        # Cells such as 12A and 500 g are not to be dropped. Among few values, all are codes.
        if not mixed and _n_distinct(reading.values) > FEW_VALUES:
            mixed = kind, _with_foreign_cells_refused(table, reading)
    return mixed


def _with_foreign_cells_refused(table: Table, reading: Reading) -> Reading:
    """A few among plain numbers are strays. Beside a unit or a multiplier they are amounts."""
    foreign = reading.unread & reading.foreign
    if reading.settled.get("style") or reading.note or foreign.mean() > _STRAY_SHARE:
        text = "has other letters than most cells; write them all in one unit"
        flag = "if they are codes, name the column with --categorical" if table.source else ""
        reading.remarks.insert(0, Remark(foreign, text, True, flag))
    return reading


def is_mostly_read(column: Column, reading: Reading, counts: np.ndarray | None = None) -> bool:
    """Tell numbers with a few stray words from categories that include numbers (2, 4, more)."""
    read, text = ~np.isnan(reading.values), column.words or column
    if text.cells is None or not read.any():
        return bool(read.any())
    n_read, n_unread = _total(read, counts), _total(reading.unread, counts)
    if n_unread < n_read and n_unread <= max(1, _STRAY_SHARE * _total(read | True, counts)):
        return True
    few_words = len(np.unique(text.values[reading.unread])) <= _FEW_WORDS
    return _n_distinct(reading.values) > FEW_VALUES and (n_unread < n_read or few_words)


def _total(chosen: np.ndarray, counts: np.ndarray | None) -> float:
    return float(chosen.sum() if counts is None else counts[chosen].sum())


def _n_distinct(values: np.ndarray) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _learn_quantity(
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
        if words := _recurring_words(table, index, reading, counts, feature):
            low, high = min(low, *words.values()), max(high, *words.values())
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


def _learn_text(
    table: Table, index: int, counts: np.ndarray | None, coded: bool
) -> tuple[Feature, Values] | None:
    name = table.names[index]
    found = learn_categories(table.column(index), table.missing, counts)
    if not found.names:
        table.notes.append(f"left out {quote(name)}, which is empty")
        return None
    sizes = np.bincount(found.codes + 1, counts)[1:]
    if name not in table.categorical and _is_free_text(table, index, found, sizes.sum()):
        return None
    note_spellings(table, index, found)
    is_common = sizes >= min(RARE_ROWS, _RARE_SHARE * sizes.sum())
    is_known = is_common | _small_but_not_rare(table, index, found, sizes, is_common, coded)
    kept = np.flatnonzero(is_known)
    if coded:
        commonest = np.argsort(-sizes, kind="stable")[:_INDICATORS_BESIDE_CODES]
        kept = np.sort(commonest[is_common[commonest]])
    known = np.append(kept, np.setdiff1d(np.flatnonzero(is_known), kept))
    recoded = np.append(np.full(len(sizes), UNSEEN), GAP)
    recoded[known] = np.arange(len(known))
    codes = recoded[found.codes]
    n_pooled, gaps = len(sizes) - len(known), bool((codes == GAP).any())
    if len(known) + bool(n_pooled) + gaps == 1:
        reason = "has only rare values" if n_pooled else "never varies"
        table.notes.append(f"left out {quote(name)}, which {reason}")
        return None
    if n_pooled:
        table.notes.append(f"in {quote(name)}, pooled {count(n_pooled, 'rare value')}")
    names, fill = [found.names[at] for at in known], found.names[sizes.argmax()]
    others = names[len(kept) :] if coded else None
    feature = Text(
        name, "text", fill, names[: len(kept)], bool(n_pooled), gaps, others, found.exact
    )
    return feature, Values(codes=codes)


def _small_but_not_rare(
    table: Table,
    index: int,
    found: Categories,
    sizes: np.ndarray,
    is_common: np.ndarray,
    coded: bool,
) -> np.ndarray:
    """Which recur, if such are usual. In a column that is kept anyway, codes come free."""
    recurs, none = ~is_common & (sizes > 1), np.zeros_like(is_common)
    if not (are_usual(sizes[~is_common]) or (coded and is_common.any() and recurs.any())):
        return none
    name = table.names[index]
    declared = name in table.categorical or table.column(index).declared
    if declared or not _are_copied_records(table, index, found.codes, recurs):
        return recurs
    if not is_common.any():
        fix = f"add --categorical {index + 1}" if table.source else "give it the type 'category'"
        table.warn(
            f"{quote(name)} looks like a row id, since its values recur only in rows that are "
            f"equal throughout; to learn from it, {fix}"
        )
    return none


def are_usual(sizes: np.ndarray) -> bool:
    """Tell whether small categories of these sizes are so usual that only single rows are rare."""
    recurring = sizes[sizes > 1]
    return len(recurring) > FEW_VALUES and recurring.sum() >= _RECURRING_SHARE * sizes.sum()


def _are_copied_records(table: Table, index: int, codes: np.ndarray, chosen: np.ndarray) -> bool:
    """Tell whether the `chosen` categories are ids that recur only with their whole record.

    The rows of each are then equal in all other columns, and the numbers tell most records apart.
    """

    def refined(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        ranks = np.unique(values, return_inverse=True)[1]
        return np.unique(groups * len(groups) + ranks, return_inverse=True)[1]

    rows, n_chosen = np.flatnonzero(np.append(chosen, False)[codes]), np.count_nonzero(chosen)
    records, by_numbers = codes[rows].astype(np.int64), np.zeros(len(rows), np.int64)
    for at, name in enumerate(table.names):
        if at == index or name in table.targets or name in table.ignored:
            continue
        column = table.column(at)
        records = refined(records, column.values[rows])
        if _FREE_TEXT_SHARE * (records.max() + 1) > n_chosen:
            return False
        if column.kind != "text":
            by_numbers = refined(by_numbers, column.values[rows])
    return bool(2 * by_numbers.max() >= n_chosen)


def _is_free_text(table: Table, index: int, found: Categories, n_present: float) -> bool:
    """Tell whether nearly every cell differs. Warn if so, and of amounts that cannot be read."""
    n_values = len(found.names)
    free = n_present >= FEW_VALUES and n_values > _FREE_TEXT_SHARE * n_present
    amounts = n_values > FEW_VALUES and 2 * sum(map(looks_numeric, found.names)) > n_values
    amounts &= not table.column(index).declared and not all(map(str.isdecimal, found.names))
    if free or amounts:
        rows = np.flatnonzero(found.codes >= 0)[:_SAMPLED_ROWS].tolist()
        by_marks = {re.sub(r"[\d.,]", "", found.names[found.codes[r]]): r for r in rows[::-1]}
        cells = " and ".join(table.cell(index, row) for row in sorted(by_marks.values())[:2])
        table.warn(
            f"{quote(table.names[index])} looks like a row id or free text ({n_values:,} different "
            f"values, such as {cells}), and is {'left out' if free else 'read as categories'}"
            + "; if it holds amounts or times, write them all in one unit and form"
            * amounts
        )
    return free


def note_spellings(table: Table, index: int, categories: Categories) -> None:
    """Note the spellings that were read as one."""
    if categories.merged:
        pairs = listing(categories.merged, show=lambda p: f"{quote(p[0])} as {quote(p[1])}")
        table.notes.append(f"in {quote(table.names[index])}, read {pairs}")
