"""Finding a model's columns in a new table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from fastelm._tables.features import Feature, Number
from fastelm._tables.messages import count, listing
from fastelm._tables.table import Table


def match_columns(
    table: Table, names: list[str], targets: list[str], features: Sequence[Feature], header: bool
) -> list[int]:
    """Return the index of each feature's column: by name if both tables have names."""
    wanted = [feature.name for feature in features]
    if header and table.has_header:
        return _by_name(table, wanted)
    aside = set(targets)
    inputs = [name for name in names if name not in aside]
    layouts = [names, inputs, wanted] if targets else [inputs]
    if table.source and not targets:  # a file may end in labels that the model never saw
        layouts.append([*inputs, ""])
    for layout in layouts:
        if len(layout) == len(table.names):
            table.notes.append("matched columns by position, for want of a header")
            position = {name: index for index, name in enumerate(layout)}
            return [position[name] for name in wanted]
    if not table.source:
        raise ValueError(
            f"X has {len(table.names)} features, but fastelm is expecting {len(inputs)} features "
            "as input: the columns of the training table, in their order"
        )
    raise ValueError(
        f"it has {count(len(table.names), 'column')}, and without a header they are matched by "
        f"position; give the {len(inputs)} of the training table, with or without the target"
    )


def _by_name(table: Table, wanted: list[str]) -> list[int]:
    found = {name: table.position(name) for name in wanted}
    # A column that is one feature's by its exact name cannot stand in for another's.
    missing = [
        name
        for name, index in found.items()
        if index is None or (table.names[index] != name and table.names[index] in found)
    ]
    if missing:
        all_missing = bool(table.source) and len(missing) == len(wanted)
        raise ValueError(
            f"the model needs {count(len(missing), 'column')} missing from this "
            f"{'file' if table.source else 'table'}: {listing(missing, 12)}. "
            f"It has {listing(table.names, 12)}"
            + "; if that is a row of data, add --no-header"
            * (all_missing and table.lines is not None)
        )
    return [index for index in found.values() if index is not None]


def match_libsvm(table: Table, names: list[str], features: Sequence[Number], header: bool) -> Table:
    """Return the features' columns. Each is named by its index, and zero if never mentioned."""
    wanted = [feature.name for feature in features]
    if not header:
        wanted = [str(position) for position in range(1, len(wanted) + 1)]
    elif not all(name.isdigit() for name in wanted):
        raise ValueError(
            f"a LIBSVM file has no column names, and the model needs {listing(wanted)}; "
            "give the rows in the format of the training file"
        )
    named = zip(wanted, features, strict=True)
    absent = {name for name, f in named if f.low == f.high == 0}
    trained = {*names, *wanted} - absent
    index = {name: j for j, name in enumerate(table.names[:-1]) if name in trained}
    mentioned = (table.names[j] for j in np.unique(table.sparse.indices))
    if new := [name for name in mentioned if name not in trained]:
        table.warn(f"ignored features that the training file never had: {listing(new, show=str)}")
    padded = sparse.hstack([table.sparse, sparse.csr_matrix((len(table), 1))], format="csr")
    matrix = padded[:, [index.get(name, table.sparse.shape[1]) for name in wanted]]
    names = [feature.name for feature in features]
    return replace(table, names=names, columns=[None] * len(names), sparse=matrix)
