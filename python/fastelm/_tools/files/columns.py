"""Parting a table into labels, groups and the columns to learn from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastelm._backend.types import Matrix
from fastelm._backend.validation import dense, require_some_weight
from fastelm._tables import Encoding, Table
from fastelm._tables.categories import learn_categories
from fastelm._tables.durations import read_amounts
from fastelm._tables.features import Date, Number, Text
from fastelm._tables.messages import count, listing, naming, quote
from fastelm._tables.row_numbers import leave_out_row_number
from fastelm._tables.table import name_key
from fastelm._tools.files.arff import DENSE_CELLS
from fastelm._tools.files.labels import read_target
from fastelm._tools.files.libsvm import QueryTable
from fastelm._tools.files.workbook import refuse_uncalculated


class Times(NamedTuple):
    """A column's name, and a number for each row that grows with time, or NaN."""

    name: str
    values: np.ndarray


@dataclass
class Examples:
    """The rows that have a label: raw in `table`, and as `encoding` makes them in X."""

    X: Matrix  # (N, d) float64: an array, or a CSR matrix for a large sparse file
    y: np.ndarray  # (N,) or, for several targets, (N, M)
    groups: np.ndarray | None
    task: str  # as asked for, or "classification" if the file declares classes
    table: Table
    encoding: Encoding
    weight_columns: list[str]  # the one that the weights come from, or none
    times: Times | None = None  # if the order in time is to be respected

    @property
    def weights(self) -> np.ndarray | None:
        """The rows' weights, (N,): those of a column, or the file's own if any is other than 1."""
        weights = self.table.weights
        return weights if weights is None or self.weight_columns or (weights != 1).any() else None

    def take(self, rows: np.ndarray) -> Examples:
        """Some of the rows, in a table whose columns will be read as they were from all the rows.

        On their own, fewer rows might pass for numbers or for free text, or leave open the
        decimal mark or the order of day and month.
        """
        table, features = self.table[rows], self.encoding.features
        used = {feature.name for feature in features}
        table = replace(
            table,
            ignored={name for name in self.encoding.inputs if name not in used},
            categorical={feature.name for feature in features if isinstance(feature, Text)},
            numeric={feature.name for feature in features if isinstance(feature, Number)},
            ways_seen={f.name: f.style for f in features if isinstance(f, Date)}
            | {f.name: f.decimal for f in features if isinstance(f, Number)},
        )
        groups = None if self.groups is None else self.groups[rows]
        times = self.times and Times(self.times.name, self.times.values[rows])
        return replace(
            self, X=self.X[rows], y=self.y[rows], groups=groups, table=table, times=times
        )


def learn_columns(
    table: Table,
    target: Sequence[str] | None = None,
    drop: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    groups: str | None = None,
    task: str = "auto",
    *,
    numeric: Sequence[str] | None = None,
    sample_weight: str | None = None,
    time: str | None = None,
) -> Examples:
    """Choose the target and the features, and encode the rows that have a label and a weight.

    Columns are given by name or by position from 1. Neither those in `numeric` nor `time` are
    taken for row numbers. Whatever is left out, encoded or filled is added to `table.notes`;
    whatever looks like a mistake raises a warning.
    """
    with naming(table.source):
        dropped = table.find(_readable(table, drop or []), "--drop")
        grouping = _find_one(table, groups, "--groups")
        weighing = _find_one(table, sample_weight, "--sample-weight")
        kept = {*table.find(numeric or [], "--numeric"), *_find_one(table, time, "--time")}
        aside = [*dropped, *grouping, *weighing]
        targets = _choose_targets(table, target or [], set(aside))
        coded = table.find(categorical or [], "--categorical")
        is_libsvm = table.format.startswith("LIBSVM")
        if is_libsvm and (coded or grouping or targets != [len(table.names) - 1]):
            raise ValueError("--target, --groups and --categorical do not apply to a LIBSVM file")
        refuse_uncalculated(table, sorted(set(range(len(table.names))).difference(dropped)))
        for j in coded:
            table.columns[j] = replace(table.column(j).as_text(), declared=True)
        if dropped:
            table.notes.append(f"dropped {listing([table.names[j] for j in dropped], 12)}")
        if task == "auto" and len(targets) > 1:
            task = "regression"
        elif task == "auto" and table.column(targets[0]).declared:
            task = "classification"
        rows = weighed_rows(table, weighing)
        y, labelled = _read_targets(rows, targets, task)
        rows = replace(
            labelled_rows(rows, labelled, weighing),
            targets=[table.names[j] for j in targets],
            ignored={table.names[j] for j in aside},
            categorical={table.names[j] for j in coded},
            numeric={table.names[j] for j in kept},
        )
        codes = (
            _read_queries(rows) if isinstance(rows, QueryTable) else _read_groups(rows, grouping)
        )
        others = (j for j, column in enumerate(rows.columns) if column and j not in kept)
        rows.ignored |= {rows.names[j] for j in others if leave_out_row_number(rows, j)}
        encoding, X = Encoding.learn_and_apply(rows, rows.weights)
        if table.sparse is not None and X.shape[0] * X.shape[1] <= DENSE_CELLS:
            X = dense(X)
        weight_columns = [table.names[j] for j in weighing]
        return Examples(X, y[labelled], codes, task, rows, encoding, weight_columns)


def weighed_rows(table: Table, weighing: list[int]) -> Table:
    """Give the table the weights in the column `weighing`, if any, and leave out rows of weight 0.

    That comes before all else, so that nothing which such a row holds is ever read.
    """
    for index in weighing:
        reading = read_amounts(table, table.column(index))
        reading.check(replace(table, quiet=True), index, "number", "refused")
        table = replace(table, weights=reading.values)
        table.notes.append(f"weights from {quote(table.names[index])}, which is no feature")
    if table.weights is None:
        return table
    require_some_weight(table.weights)
    return _only_rows(table, table.weights != 0, "of weight 0")


def labelled_rows(table: Table, labelled: np.ndarray, weighing: list[int]) -> Table:
    """Return the rows that are `labelled`, each of which must have a weight if any has."""
    if not labelled.any():
        raise ValueError("no row has a value for every target")
    table = _only_rows(table, labelled, "without a label")
    if weighing and table.weights is not None and not (usable := table.weights >= 0).all():
        raise ValueError(
            f"the weight in {quote(table.names[weighing[0]])} is missing or negative in "
            f"{table.place(int(usable.argmin()))}; each row needs a number of at least 0"
        )
    return table


def _read_targets(table: Table, targets: list[int], task: str) -> tuple[np.ndarray, np.ndarray]:
    """Return y, and which rows have a value for every target."""
    if len(targets) > 1 and task == "classification":
        raise ValueError("classification takes one target column; give --target once")
    values, present = zip(*(read_target(table.dense([j]), 0, task) for j in targets), strict=True)
    return values[0] if len(values) == 1 else np.column_stack(values), np.all(present, axis=0)


def _find_one(table: Table, given: str | None, option: str) -> list[int]:
    """Return the index of the one column that an option names, or nothing if it is not given."""
    if len(found := table.find([given] if given else [], option)) > 1:
        raise ValueError(f"{option} takes one column")
    return found


def _only_rows(table: Table, chosen: np.ndarray, the_others: str) -> Table:
    """Return the `chosen` rows, and note that `the_others` are left out."""
    if chosen.all():
        return table
    left = np.flatnonzero(~chosen).tolist()
    where = listing(left, 3, table.place)
    table.notes.append(f"left out {count(len(left), 'row')} {the_others}: {where}")
    return replace(table[chosen], notes=table.notes)


def _readable(table: Table, given: Sequence[str]) -> list[str]:
    """Return the columns given, without those that the reader has already left out."""
    gone, names = set(map(name_key, table.unreadable)), set(table.names)
    parts = [p for item in given for p in ([item] if item in names else item.split(","))]
    return [part for part in parts if name_key(part) not in gone] if gone else list(given)


def _choose_targets(table: Table, target: Sequence[str], aside: set[int]) -> list[int]:
    if len(table.names) == 1:
        raise ValueError(
            "it has one column, and a table needs features and a target; "
            "if the columns ran together, name the separator with --separator"
        )
    targets = table.find(target, "--target")
    if clash := [table.names[j] for j in targets if j in aside]:
        raise ValueError(
            f"{listing(clash)} cannot be the target and in --drop, --groups or --sample-weight too"
        )
    usable = [j for j in range(len(table.names)) if j not in aside]
    if not usable:
        raise ValueError("every column is dropped; keep a target and at least one feature")
    return targets or usable[-1:]


def _read_groups(table: Table, grouping: list[int]) -> np.ndarray | None:
    if not grouping:
        return None
    name = quote(table.names[grouping[0]])
    groups = learn_categories(table.column(grouping[0]), table.missing)
    if (groups.codes < 0).any():
        where = table.place(int(groups.codes.argmin()))
        raise ValueError(f"{name} is empty in {where}; with --groups every row needs a group")
    table.notes.append(f"{count(len(groups.names), 'group')} from {name}, which is no feature")
    return groups.codes


def _read_queries(table: QueryTable) -> np.ndarray | None:
    rows = slice(None) if table.row_numbers is None else table.row_numbers
    codes = np.unique(table.queries[rows], return_inverse=True)[1]
    if not codes.any():  # a single query leaves nothing to keep apart
        return None
    table.notes.append(f"{count(codes.max() + 1, 'group')} from the queries (qid)")
    return codes
