"""The targets and weights of a file of rows to score a model on."""

import numpy as np

from fastelm._model.targets import Targets
from fastelm._tables import Encoding, Table
from fastelm._tables.categories import GAP, UNSEEN, Matcher
from fastelm._tables.durations import read_amounts, read_durations
from fastelm._tables.features import Number
from fastelm._tables.messages import listing, naming, quote
from fastelm._tables.quantities import read_quantity
from fastelm._tools.files.columns import Examples, labelled_rows, weighed_rows
from fastelm._tools.files.labels import TARGET_KINDS


def read_scored_rows(
    table: Table, training: Examples, classes: np.ndarray | None
) -> tuple[Table, Targets]:
    """Return the rows that have a label and a weight, and their targets."""
    with naming(table.source):
        encoding = training.encoding
        targets = _places(table, encoding, encoding.targets)
        if len(targets) < len(encoding.targets):
            raise ValueError(
                f"a score needs the target {listing(encoding.targets)}, which it lacks; for rows "
                "without targets, use `fastelm predict`"
            )
        weighing = _places(table, encoding, training.weight_columns)
        if training.weight_columns and not weighing:
            table.notes.append(f"its rows count alike, without {listing(training.weight_columns)}")
        table = weighed_rows(table, weighing)
        if classes is None:
            pairs = zip(targets, encoding.targets, strict=True)
            y = np.column_stack([_amounts(table, at, training.table, name) for at, name in pairs])
            found, labelled = Targets(y), ~np.isnan(y).any(axis=1)
        else:
            found = _labels(table, targets[0], classes, encoding)
            labelled = found.values != GAP
        return labelled_rows(table, labelled, weighing), found.take(labelled)


def _places(table: Table, encoding: Encoding, names: list[str]) -> list[int]:
    """Where the table has these columns of the training file, as far as it has them."""
    if table.format.startswith("LIBSVM"):
        return [len(table.names) - 1] if names == encoding.targets else []
    if encoding.header and table.has_header:
        return [place for name in names if (place := table.position(name)) is not None]
    alike = len(table.names) == len(encoding.names)
    return [encoding.names.index(name) for name in names] if alike else []


def _amounts(table: Table, index: int, training: Table, name: str) -> np.ndarray:
    """Read a target with the decimal mark and the unit that it had in training."""
    found = read_quantity(training, training.column(training.names.index(name)), None, TARGET_KINDS)
    assert found
    kind, trained = found
    low, high = np.nanmin(trained.values), np.nanmax(trained.values)
    known = Number(name, kind, low, low=low, high=high, **trained.settled)
    reading = (read_amounts if kind == "number" else read_durations)(
        table, table.column(index), known
    )
    reading.check(table, index, kind, "left out for want of a label")
    return reading.values


def _labels(table: Table, index: int, classes: np.ndarray, encoding: Encoding) -> Targets:
    """Match labels to `classes` as new cells are to categories. Others come after those classes."""
    names = [str(label) for label in classes]
    matcher, missing = Matcher(names), [*table.missing, *encoding.missing]
    cells, rows = table.column(index).text()
    codes = np.array([*(matcher.code(cell, missing) for cell in cells), GAP])
    if not (codes >= 0).any():
        has = f"has {listing(cells)}" if cells else "is empty"
        raise ValueError(
            f"the target {quote(table.names[index])} {has}, but the classes are {listing(names)}; "
            "write them as the training file does"
        )
    unseen = np.flatnonzero(codes == UNSEEN)
    codes[unseen] = len(names) + np.arange(len(unseen))
    return Targets(codes[rows], np.array([*names, *(cells[at] for at in unseen)]))
