"""When each row happened, from the `time` that AutoELM is given."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._backend.types import Floats, TableLike
from fastelm._backend.validation import refuse_masked
from fastelm._tables.frames import as_table
from fastelm._tables.messages import listing, quote
from fastelm._tables.quantities import read_times
from fastelm._tables.table import Table


def time_ranks(X: TableLike, time: Any, present: np.ndarray) -> Floats:
    """Each `present` row's place among the distinct times, given as X's column or a value a row."""
    table, index = _named(as_table(X), time) if isinstance(time, str) else (_alone(time), 0)
    if len(table) != len(present):
        raise ValueError(f"X has {len(present)} rows but time has {len(table)}")
    table, ranks = table[present], np.zeros(len(present))
    kind, reading = read_times(table, index, "time")
    if len(gaps := np.flatnonzero(~np.isfinite(reading.values))):
        raise ValueError(
            f"time is missing or unreadable in {listing(gaps.tolist(), 3, table.place)}; give "
            "every row a date or a number, or leave such rows out"
        )
    reading.check(replace(table, quiet=True), index, kind, "refused")
    ranks[present] = np.unique(reading.values, return_inverse=True)[1]
    if not ranks.any():
        raise ValueError("time is the same in every row, so none is the latest; leave it out")
    return ranks


def _named(table: Table, name: str) -> tuple[Table, int]:
    if not table.has_header:
        raise ValueError(f"time is {quote(name)}, but X has no names; give a value for each row")
    if (index := table.position(name)) is None:
        raise ValueError(f"time is {quote(name)}, but X's columns are {listing(table.names, 12)}")
    return table, index


def _alone(values: Any) -> Table:
    if np.ndim(values) != 1:
        raise ValueError(
            "time must be the name of a column of X, or one value for each row, but has the shape "
            f"{np.shape(values)}"
        )
    refuse_masked(values, "time")
    frame = values.to_frame() if hasattr(values, "to_frame") else np.asarray(values)[:, None]
    return replace(as_table(frame), names=["time"])
