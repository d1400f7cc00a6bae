"""Deciding what each column of a table is, from its training rows."""

import re
from copy import copy
from dataclasses import replace
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from fastelm._backend.validation import check_weights, require_some_weight
from fastelm._core import row_counts
from fastelm._tables.categories import are_codes
from fastelm._tables.column import Column
from fastelm._tables.features import Date, Feature, Number, Text, Values, is_plain
from fastelm._tables.messages import count, listing, quote
from fastelm._tables.numbers import by_column
from fastelm._tables.quantities import learn_quantity, n_distinct, read_quantity
from fastelm._tables.row_numbers import leave_out_row_number
from fastelm._tables.table import Table
from fastelm._tables.texts import learn_text
from fastelm._tables.trends import held_where_dates_overlap
from fastelm._tables.wild import beyond_bounds, ends_of, wild_columns

_PADDED_CODE = re.compile(r"0\d+")


class NoColumnsError(ValueError):
    """Every column of a training table is left out."""


def learn_features(
    table: Table, weights: ArrayLike | None, coded: bool = False
) -> tuple[list[Feature], list[Values] | None]:
    """Return the features, and each one's values if every row was read for them."""
    rows, weights = _weighted_rows(table, weights)
    used = list(filter(table.may_be_feature, range(len(table.names))))
    if (rows := by_column(rows)).sparse is not None:
        features, values = _sparse_features(rows, used, weights, coded), None
    else:
        learnt = _learn_each(rows, used, weights, coded)
        features = [feature for feature, _ in learnt]
        values = [column for _, column in learnt] if rows is table else None
    return settled(table, held_where_dates_overlap(features), len(used)), values


def settled(table: Table, features: list[Feature], n_columns: int) -> list[Feature]:
    """Judge and note together the features that were learnt singly, from so many columns."""
    if not features:
        raise NoColumnsError(f"no column is left to learn from: {'; '.join(table.notes[-3:])}")
    # A table of plain numbers is scaled like any array, whatever its values happen to be.
    if len(features) == n_columns and all(map(is_plain, features)):
        plain = filter(is_plain, features)
        features = [replace(f, indicator=False) if f.indicator else f for f in plain]
    _note_kinds(table, features)
    return features


def _weighted_rows(table: Table, weights: ArrayLike | None) -> tuple[Table, np.ndarray | None]:
    """Return the rows that have weight, and their weights unless those are all 1."""
    if weights is None:
        return table, None
    weights = check_weights(weights, len(table))
    require_some_weight(weights)
    if not weights.all():
        table, weights = replace(table[weights > 0], notes=table.notes), weights[weights > 0]
    return table, None if (weights == 1).all() else weights


def _learn_each(
    table: Table, used: list[int], weights: np.ndarray | None, coded: bool
) -> list[tuple[Feature, Values]]:
    """Threads share the columns, whose notes and warnings are then given in their order."""
    views = [copy(table) for _ in used]
    for view in views:
        view.notes, view.heard = [], []
    with table.mapping() as each:
        learnt = list(each(learn_feature, views, used, repeat(weights), repeat(coded)))
    for view in views:
        table.notes += view.notes
        for message in view.heard or ():
            table.warn(message)
    return list(filter(None, learnt))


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
        if way := table.ways_seen.get(name):
            table = copy(table)
            setattr(table, "decimal" if way in ".," else "date_order", way)
        found = read_quantity(table, column, counts)
        # Declared codes are categories, but two of them need no more than the one column.
        if found and not (column.declared and n_distinct(found[1].values) > 2):
            return learn_quantity(table, index, *found, weights, counts, coded)
    return learn_text(table, index, counts, coded)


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


def _sparse_features(
    table: Table, used: list[int], weights: np.ndarray | None, coded: bool
) -> list[Feature]:
    """Learn at once the columns whose median is 0 and whose cells are tame, and others singly."""
    X, row_weights = table.sparse.tocsr(), check_weights(weights, len(table))
    singly = 3 * (row_weights @ (X != 0)) > row_weights.sum()
    gaps, fractions = np.zeros((2, X.shape[1]), bool)
    gaps[X.indices[np.isnan(X.data)]] = fractions[X.indices[X.data % 1 > 0]] = True
    X.data = np.nan_to_num(X.data)
    ends, far = ends_of(X), beyond_bounds(len(table))
    singly[[table.position(name) for name in table.categorical]] = True
    singly[[found.column for found in wild_columns(X, None, *ends)]] = True
    features: list[Feature] = []
    zeros = []
    for j, (low, high) in zip(used, ends.T[used].tolist(), strict=True):
        name, is_one_category = table.names[j], j in table.binary and not high
        if table.columns[j] or singly[j] or (is_one_category and gaps[j]):
            features += (learn_feature(table, j, weights, coded) or ())[:1]
        elif is_one_category:
            zeros.append(name)
        else:
            flags = bool(gaps[j]), (low, high) == (0, 1) and not fractions[j]
            features.append(Number(name, "number", 0.0, "", low, high, *flags, **far))
    if zeros:
        table.notes.append(f"left out {count(len(zeros), 'column')} of zeros: {listing(zeros)}")
    return features


def _note_kinds(table: Table, features: list[Feature]) -> None:
    def note(action: str, details: dict[str, str]) -> None:
        if chosen := [f"{quote(name)} ({detail})" for name, detail in details.items() if detail]:
            table.notes.append(f"{action}: {listing(chosen, 12, str)}")

    def parts_of(date: Date) -> str:
        cycles = [f"time of {cycle}" for cycle in date.cycles]
        weekday = "weekday" if date.weekdays else ""
        return ", ".join(filter(None, [date.style, "trend", *cycles, weekday]))

    texts = [f for f in features if isinstance(f, Text)]
    numbers = [f for f in features if isinstance(f, Number) and f.kind == "number"]
    note("one-hot encoded", {f.name: count(len(f.known), "value") for f in texts})
    note("read as dates", {f.name: parts_of(f) for f in features if isinstance(f, Date)})
    note("read as times", {f.name: "in seconds" for f in features if f.kind == "duration"})
    note("read without their unit", {f.name: f.style.strip("%") for f in numbers})
    note(
        "flagged words among numbers", {f.name: listing(list(f.words)) for f in numbers if f.words}
    )
