"""From a table to X and y, and the record that treats new rows in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastelm._files.categories import learn_categories
from fastelm._files.features import (
    Feature,
    encode,
    learn_feature,
    read_feature,
    select,
    width_of,
)
from fastelm._files.labels import read_target
from fastelm._files.record import make_record, number_feature
from fastelm._files.table import Table, count, listing, naming, quote
from fastelm._runtime.resources import require_memory

_DENSE_CELLS = 2**24  # a larger LIBSVM matrix stays sparse


@dataclass
class Examples:
    """Training rows. `record` is JSON-able, and is all that `apply_columns` needs."""

    X: Any  # (N, d) float64: an array, or a CSR matrix for a large LIBSVM file
    y: np.ndarray  # (N,) or, for several targets, (N, M)
    groups: np.ndarray | None
    task: str  # as asked for, or "classification" if the file declares classes
    record: dict[str, Any]

    def dense(self) -> np.ndarray:
        if isinstance(self.X, np.ndarray):
            return self.X
        _require_matrix(*self.X.shape)
        return self.X.toarray()


def learn_columns(
    table: Table,
    target: Sequence[str] | None = None,
    drop: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    groups: str | None = None,
    task: str = "auto",
) -> Examples:
    """Choose the target and the features, and encode the rows that have a label.

    Columns are given by name or by position from 1. Whatever is left out, encoded or filled is
    added to `table.notes`; whatever looks like a mistake raises a warning.
    """
    with naming(table.source):
        dropped = table.find(drop or [], "--drop")
        grouping = table.find([groups] if groups else [], "--groups")
        aside = {*dropped, *grouping}
        targets = _choose_targets(table, target or [], aside)
        if dropped:
            table.notes.append(f"dropped {listing([table.names[j] for j in dropped], 12)}")
        if task == "auto" and len(targets) > 1:
            task = "regression"
        elif task == "auto" and targets[0] in table.categorical:
            task = "classification"
        y, rows = _read_targets(table, targets, task)

        used = [j for j in range(len(table.names)) if j not in aside and j not in targets]
        if table.sparse is None:
            as_text = set(table.find(categorical or [], "--categorical"))
            learnt = [learn_feature(table, j, rows, j in as_text) for j in used]
            features = [pair[0] for pair in learnt if pair]
            _note_kinds(table, features)
            X = _matrix(table, features, [pair[1] for pair in learnt if pair], len(rows))
        elif categorical or grouping or targets != [len(table.names) - 1]:
            raise ValueError("--target, --groups and --categorical do not apply to a LIBSVM file")
        else:
            X = table.sparse[rows][:, used]
            features = [number_feature(table.names[j]) for j in used]
            for at in np.flatnonzero(X.getnnz(axis=0) == 0):
                features[at]["absent"] = True
            X = _dense_if_small(X)
        if not features:
            raise ValueError("no column is left to learn from, beside the target")
        target_names = [table.names[j] for j in targets]
        record = make_record(table.has_header, table.names, target_names, features)
        return Examples(X, y, _read_groups(table, grouping, rows), task, record)


def apply_columns(table: Table, record: dict[str, Any]) -> Any:
    """Return X for every row of `table`, encoded as the rows behind `record` were."""
    features = record["features"]
    with naming(table.source):
        if table.sparse is not None:
            return _match_sparse(table, record)
        indices = _match_names(table, record) if table.has_header and record["header"] else None
        indices = indices or _match_positions(table, record)
        values = [read_feature(table, j, f) for j, f in zip(indices, features, strict=True)]
        X = _matrix(table, features, values, table.n_rows)
        if np.isnan(X).any():
            row, at = np.argwhere(np.isnan(X))[0]
            raise ValueError(
                f"{quote(features[at]['name'])} has no number in {table.place(row)}, and only "
                "models made by `fastelm fit` know what to fill in"
            )
        return X


def _choose_targets(table: Table, target: Sequence[str], aside: set[int]) -> list[int]:
    if len(table.names) == 1:
        raise ValueError(
            "it has one column, and a table needs features and a target; "
            "if the columns ran together, name the separator with --separator"
        )
    targets = table.find(target, "--target")
    if clash := [table.names[j] for j in targets if j in aside]:
        raise ValueError(f"{listing(clash)} cannot be the target and in --drop or --groups too")
    last = [j for j in range(len(table.names)) if j not in aside][-1:]
    if not last:
        raise ValueError("every column is dropped; keep a target and at least one feature")
    return targets or last


def _read_targets(table: Table, targets: list[int], task: str) -> tuple[np.ndarray, np.ndarray]:
    """Return y, and the indices of the rows that it stands for."""
    if len(targets) > 1 and task == "classification":
        raise ValueError("classification takes one target column; give --target once")
    values, present = zip(*(read_target(table, j, task) for j in targets), strict=True)
    labelled = np.all(present, axis=0)
    if not labelled.any():
        raise ValueError("no row has a value for every target")
    if not labelled.all():
        left = np.flatnonzero(~labelled).tolist()
        where = listing(left, 3, table.place)
        table.notes.append(f"left out {count(len(left), 'row')} without a label: {where}")
    y = values[0] if len(values) == 1 else np.column_stack(values)
    return y[labelled], np.flatnonzero(labelled)


def _read_groups(table: Table, grouping: list[int], rows: np.ndarray) -> np.ndarray | None:
    if not grouping:
        return None
    if len(grouping) > 1:
        raise ValueError("--groups takes one column")
    name = quote(table.names[grouping[0]])
    groups = learn_categories(select(table.columns[grouping[0]], rows))
    if (groups.codes < 0).any():
        where = table.place(rows[groups.codes.argmin()])
        raise ValueError(f"{name} is empty in {where}; with --groups every row needs a group")
    table.notes.append(f"{count(len(groups.names), 'group')} from {name}, which is no feature")
    return groups.codes


def _note_kinds(table: Table, features: list[Feature]) -> None:
    def note(action: str, chosen: list[Feature], detail: Any) -> None:
        if chosen:
            shown = listing(chosen, 12, lambda f: f"{quote(f['name'])} ({detail(f)})")
            table.notes.append(f"{action}: {shown}")

    text, dates, numbers = (
        [feature for feature in features if feature["kind"] == kind]
        for kind in ("text", "date", "number")
    )
    note("one-hot encoded", text, lambda f: count(width_of(f), "value"))
    note("read as dates", dates, lambda f: ", ".join(filter(None, ["in days", f["style"]])))
    note("read without their unit", [f for f in numbers if f["style"]], lambda f: f["style"])


def _matrix(
    table: Table, features: list[Feature], values: list[np.ndarray], n_rows: int
) -> np.ndarray:
    width = sum(map(width_of, features))
    _require_matrix(n_rows, width)
    X = np.zeros((n_rows, width), order="F")
    start, filled = 0, []
    for feature, column in zip(features, values, strict=True):
        stop = start + width_of(feature)
        if n_filled := encode(feature, column, X[:, start:stop]):
            fill = quote(feature["fill"]) if feature["kind"] == "text" else f"{feature['fill']:g}"
            filled.append((n_filled, f"{n_filled:,} in {quote(feature['name'])} with {fill}"))
        start = stop
    if filled:
        total = count(sum(n for n, _ in filled), "missing value")
        table.notes.append(f"filled {total}: {listing(filled, 12, lambda item: item[1])}")
    return X


def _require_matrix(n_rows: int, width: int) -> None:
    require_memory(
        8 * n_rows * width,
        f"A matrix of {n_rows:,} rows by {width:,} features",
        "use fewer rows, or --drop some columns, such as text with many values",
    )


def _dense_if_small(matrix: Any) -> Any:
    return matrix.toarray() if matrix.shape[0] * matrix.shape[1] <= _DENSE_CELLS else matrix


def _match_names(table: Table, record: dict[str, Any]) -> list[int]:
    wanted = [feature["name"] for feature in record["features"]]
    found = {name: table.position(name) for name in wanted}
    # A column that is one feature's by its exact name cannot stand in for another's.
    missing = [
        name
        for name, index in found.items()
        if index is None or (table.names[index] != name and table.names[index] in found)
    ]
    if missing:
        raise ValueError(
            f"the model needs {count(len(missing), 'column')} missing from this file: "
            f"{listing(missing, 12)}. The file has {listing(table.names, 12)}"
        )
    return [index for index in found.values() if index is not None]


def _match_positions(table: Table, record: dict[str, Any]) -> list[int]:
    """Match by order, where the training file or this one has no header."""
    wanted = [feature["name"] for feature in record["features"]]
    untargeted = [name for name in record["names"] if name not in record["targets"]]
    for names in record["names"], untargeted, wanted:
        if len(names) == len(table.names):
            table.notes.append("matched columns by position, for want of a header")
            position = {name: index for index, name in enumerate(names)}
            return [position[name] for name in wanted]
    raise ValueError(
        f"it has {count(len(table.names), 'column')}, and without a header they are matched by "
        f"position; give the {len(record['names'])} of the training file, or {len(untargeted)} "
        "without the target"
    )


def _match_sparse(table: Table, record: dict[str, Any]) -> Any:
    """In a LIBSVM file a feature that is never mentioned is zero, not missing."""
    from scipy import sparse

    wanted = [feature["name"] for feature in record["features"]]
    if not record["header"] and all(f["kind"] == "number" for f in record["features"]):
        wanted = [str(position) for position in range(1, len(wanted) + 1)]
    elif not all(name.isdigit() for name in wanted):
        raise ValueError(
            f"a LIBSVM file has no column names, and the model needs {listing(wanted)}; "
            "give the rows in the format of the training file"
        )
    absent = {feature["name"] for feature in record["features"] if feature.get("absent")}
    trained = {*record["names"], *wanted} - absent
    index = {name: j for j, name in enumerate(table.names[:-1]) if name in trained}
    mentioned = (table.names[j] for j in np.unique(table.sparse.indices))
    if new := [name for name in mentioned if name not in trained]:
        table.warn(f"ignored features that the training file never had: {listing(new, show=str)}")
    zeros = sparse.csr_matrix((table.n_rows, 1))
    padded = sparse.hstack([table.sparse, zeros], format="csr")
    return _dense_if_small(padded[:, [index.get(name, table.sparse.shape[1]) for name in wanted]])
