"""When each row happened: by the column that the user names, or by the dates that order a file."""

import math

import numpy as np

from fastelm._tables import Column, Table
from fastelm._tables.dates import read_dates
from fastelm._tables.messages import naming, quote
from fastelm._tables.quantities import read_quantity, read_times
from fastelm._tools.files.columns import Times

_SAMPLED_ROWS = 200  # these show whether a column is worth reading as dates
_LEAST_DATES = 10  # fewer may be in order by chance
_MOST_AT_ONE_INSTANT = 3 / 4  # a date that is the same in more of the rows is all but constant
_LEAST_AGREEMENT = 0.85  # which a sorted file keeps with a tenth of its rows out of place
_LEAST_LEAD = 1 / 3  # of the steps one way over those the other way: runs of three dates have it
_STANDARD_ERRORS = 4


def named_times(table: Table, column: str) -> Times:
    """Read the column of --time, which holds dates, numbers or durations."""
    with naming(table.source):
        [index] = table.find([column], "--time")
        name = table.names[index]
        if name in table.targets:
            raise ValueError(f"{quote(name)} cannot be the target and --time too")
        kind, reading = read_times(table, index, "--time")
        if name in table.ignored:  # the encoder has checked the others
            reading.check(table, index, kind, "taken to have no time")
        if np.nanmin(reading.values) == np.nanmax(reading.values):
            raise ValueError(f"--time {quote(name)} never varies; choose another column")
        return Times(name, reading.values)


def ordering_dates(table: Table) -> Times | None:
    """The column of dates that the rows follow most closely, if any. It need not be a feature."""
    found = []
    for name, column in zip(table.names, table.columns, strict=True):
        if column is not None and name not in table.targets and _holds_dates(column, table):
            days = read_dates(table, column).values
            if strength := _strength_of_order(days[~np.isnan(days)], len(days)):
                found.append((strength, Times(name, days)))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _holds_dates(column: Column, table: Table) -> bool:
    sample = column.take(slice(None, None, max(1, len(column) // _SAMPLED_ROWS)))
    return (read_quantity(table, sample) or ["text"])[0] == "date"


def _strength_of_order(days: np.ndarray, n_rows: int) -> float:
    """Up to 1 for dates that rise or fall, over the file or within each run of it; else 0."""
    if len(days) < max(_LEAST_DATES, n_rows / 2):
        return 0
    _, codes, sizes = np.unique(days, return_inverse=True, return_counts=True)
    if sizes.max() > _MOST_AT_ONE_INSTANT * len(days):
        return 0
    # Sorted as a whole: the ranks' covariance with the rows' places, against that of sorted ranks.
    ranks, places = (np.cumsum(sizes) - sizes / 2)[codes], np.linspace(-1, 1, len(days))
    agreement = abs(ranks @ places) / (np.sort(ranks) @ places)
    if agreement >= _LEAST_AGREEMENT:
        return float(agreement)
    # Sorted in runs, as by shop and then by date: most steps from row to row go one way. Among n
    # steps between shuffled rows, the lead of one way has a variance of n / 3.
    steps = np.sign(np.diff(codes))
    n_steps, lead = np.count_nonzero(steps), abs(steps.sum())
    in_runs = lead >= max(_LEAST_LEAD * n_steps, _STANDARD_ERRORS * math.sqrt(n_steps / 3))
    return float(lead / n_steps) if in_runs else 0
