"""The targets and weights of a file of rows to score a model on."""

import numpy as np

from fastelm._model.targets import Targets
from fastelm._tables import Encoding, Table
from fastelm._tables.categories import GAP, UNSEEN, Matcher
from fastelm._tables.messages import listing, naming, quote
from fastelm._tools.files.columns import (
    Examples,
    labelled_rows,
    only_rows,
    require_weights,
    weighed_rows,
)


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
            table, y = labelled_rows(table, targets, "regression")
            found = Targets(y.astype(float).reshape(len(y), -1))
        else:
            table, found = _labelled_as(table, targets[0], classes, encoding)
        require_weights(table, weighing)
        return table, found


def _places(table: Table, encoding: Encoding, names: list[str]) -> list[int]:
    """Where the table has these columns of the training file, as far as it has them."""
    if table.format.startswith("LIBSVM"):
        return [len(table.names) - 1] if names == encoding.targets else []
    if encoding.header and table.has_header:
        return [place for name in names if (place := table.position(name)) is not None]
    alike = len(table.names) == len(encoding.names)
    return [encoding.names.index(name) for name in names] if alike else []


def _labelled_as(
    table: Table, index: int, classes: np.ndarray, encoding: Encoding
) -> tuple[Table, Targets]:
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
    every_class = np.array([*names, *(cells[at] for at in unseen)])
    labelled = codes[rows] != GAP
    return only_rows(table, labelled, "without a label"), Targets(
        codes[rows][labelled], every_class
    )
