"""Parting a table into labels, groups and the columns to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastelm._files.labels import read_target
from fastelm._tables import Encoding, Table
from fastelm._tables.categories import learn_categories
from fastelm._tables.messages import count, listing, naming, quote
from fastelm._tables.table import name_key

_DENSE_CELLS = 2**24  # a larger LIBSVM matrix stays sparse


@dataclass
class Examples:
    """The rows that have a label: raw in `table`, and as `encoding` makes them in X."""

    X: Any  # (N, d) float64: an array, or a CSR matrix for a large LIBSVM file
    y: np.ndarray  # (N,) or, for several targets, (N, M)
    groups: np.ndarray | None
    task: str  # as asked for, or "classification" if the file declares classes
    table: Table
    encoding: Encoding

    @property
    def record(self) -> dict[str, Any]:
        return self.encoding.to_record()

    @property
    def weights(self) -> np.ndarray | None:
        """The rows' weights, (N,), if the file gives any other than 1."""
        weights = self.table.weights
        return None if weights is None or (weights == 1).all() else weights


def learn_columns(
    table: Table,
    target: Sequence[str] | None = None,
    drop: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    groups: str | None = None,
    task: str = "auto",
    version: int = 2,
) -> Examples:
    """Choose the target and the features, and encode the rows that have a label.

    Columns are given by name or by position from 1. Whatever is left out, encoded or filled is
    added to `table.notes`; whatever looks like a mistake raises a warning.
    """
    with naming(table.source):
        dropped = table.find(_readable(table, drop or []), "--drop")
        grouping = table.find([groups] if groups else [], "--groups")
        targets = _choose_targets(table, target or [], {*dropped, *grouping})
        coded = table.find(categorical or [], "--categorical")
        if table.sparse is not None and (coded or grouping or targets != [len(table.names) - 1]):
            raise ValueError("--target, --groups and --categorical do not apply to a LIBSVM file")
        if dropped:
            table.notes.append(f"dropped {listing([table.names[j] for j in dropped], 12)}")
        if task == "auto" and len(targets) > 1:
            task = "regression"
        elif task == "auto" and table.columns[targets[0]].declared:
            task = "classification"
        y, labelled = _read_targets(table, targets, task, version)

        rows = replace(
            table if labelled.all() else table[labelled],
            targets=[table.names[j] for j in targets],
            ignored=[table.names[j] for j in (*dropped, *grouping)],
            categorical=[table.names[j] for j in coded],
            notes=table.notes,
        )
        encoding, X = Encoding.learn_and_apply(rows, rows.weights, version)
        if table.sparse is not None and X.shape[0] * X.shape[1] <= _DENSE_CELLS:
            X = X.toarray()
        return Examples(X, y, _read_groups(rows, grouping), task, rows, encoding)


def _readable(table: Table, given: Sequence[str]) -> list[str]:
    """Return the columns given, without those that the reader has already left out."""
    gone = set(map(name_key, table.unreadable))
    parts = [p for item in given for p in ([item] if item in table.names else item.split(","))]
    return [part for part in parts if name_key(part) not in gone] if gone else list(given)


def _choose_targets(table: Table, target: Sequence[str], aside: set[int]) -> list[int]:
    if len(table.names) == 1:
        raise ValueError(
            "it has one column, and a table needs features and a target; "
            "if the columns ran together, name the separator with --separator"
        )
    targets = table.find(target, "--target")
    if clash := [table.names[j] for j in targets if j in aside]:
        raise ValueError(f"{listing(clash)} cannot be the target and in --drop or --groups too")
    usable = [j for j in range(len(table.names)) if j not in aside]
    if not usable:
        raise ValueError("every column is dropped; keep a target and at least one feature")
    return targets or usable[-1:]


def _read_targets(
    table: Table, targets: list[int], task: str, version: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return y, and which rows it stands for."""
    if len(targets) > 1 and task == "classification":
        raise ValueError("classification takes one target column; give --target once")
    values, present = zip(*(read_target(table, j, task, version) for j in targets), strict=True)
    labelled = np.all(present, axis=0)
    if not labelled.any():
        raise ValueError("no row has a value for every target")
    if not labelled.all():
        left = np.flatnonzero(~labelled).tolist()
        where = listing(left, 3, table.place)
        table.notes.append(f"left out {count(len(left), 'row')} without a label: {where}")
    y = values[0] if len(values) == 1 else np.column_stack(values)
    return y[labelled], labelled


def _read_groups(table: Table, grouping: list[int]) -> np.ndarray | None:
    if not grouping:
        return None
    if len(grouping) > 1:
        raise ValueError("--groups takes one column")
    name = quote(table.names[grouping[0]])
    groups = learn_categories(table.columns[grouping[0]], table.missing)
    if (groups.codes < 0).any():
        where = table.place(int(groups.codes.argmin()))
        raise ValueError(f"{name} is empty in {where}; with --groups every row needs a group")
    table.notes.append(f"{count(len(groups.names), 'group')} from {name}, which is no feature")
    return groups.codes
