"""Wild cells: slips of the hand and codes for "missing". The core's rows/wild.hpp has the rule."""

from typing import Any

import numpy as np

from fastelm import _core
from fastelm._backend.types import Matrix
from fastelm._backend.validation import dense, user_matrix
from fastelm._runtime.team import ONE_THREAD
from fastelm._tables.features import Number, Quantity
from fastelm._tables.messages import listing, quote
from fastelm._tables.table import Table

# The most of a column's rows that may be wild on one side: with any values, and with a single one.
_FEATURE_SHARES = 0.01, 0.1
_OFTEN_FEW = 4  # in a short column, the core allows so many whatever their share
# From this many on, a side's wild cells get a value of their own, since they may mean something.
LEAST_APART = 3
_FEW_ROWS = 256  # of more, NumPy first takes the ends, in any layout and open to Ctrl-C


def wild_columns(
    X: Matrix,
    weights: np.ndarray | None,
    minimum: np.ndarray,
    maximum: np.ndarray,
    team: _core.Team = ONE_THREAD,
    shares: tuple[float, float] = _FEATURE_SHARES,
) -> list[_core.WildColumn]:
    """The columns of a float array or CSR matrix that have wild cells, given each one's ends."""
    return _core.wild_columns(team, user_matrix(X), weights, minimum, maximum, *shares)


def wild_among(
    values: np.ndarray, shares: tuple[float, float] = _FEATURE_SHARES
) -> _core.WildColumn | None:
    """What is wild among one column's finite values, (N,), if anything is."""
    column = np.require(values, np.float64, "A")[:, None]
    found = wild_columns(column, None, column.min(axis=0), column.max(axis=0), shares=shares)
    return found[0] if found else None


def most_wild(n_rows: int) -> int:
    """No more of a column's cells than this are wild on one side."""
    return max(int(max(_FEATURE_SHARES) * n_rows), _OFTEN_FEW)


def beyond_bounds(n_rows: int, wild: _core.WildColumn | None = None) -> dict[str, Any]:
    """A number's `below` and `above`, after so many training rows with these wild cells.

    On a side that had none, a later one may be a slip, or real. The end of the range does little
    harm to either.
    """
    clean = "end" if n_rows >= _core.least_rows_for_wild else "bound"
    counts = {"below": wild.n_below if wild else 0, "above": wild.n_above if wild else 0}
    return {
        side: "apart" if n >= LEAST_APART else "typical" if n else clean
        for side, n in counts.items()
    }


def name_wild_cells(table: Table, index: int, feature: Quantity, values: np.ndarray) -> None:
    """Warn of the training cells, among a column's `values`, outside its feature's range."""
    rows = np.flatnonzero((values < feature.low) | (values > feature.high))
    cells = listing(rows.tolist(), 3, lambda row: table.cell(index, row))
    apart = isinstance(feature, Number) and "apart" in (feature.below, feature.above)
    of_number = "a value just outside those" if apart else "a typical value"
    outcome = "the nearest of those" if feature.kind == "date" else of_number
    table.warn(
        f"{quote(feature.name)} has {cells}, wildly far from its other values "
        f"({feature.range_text}); taken for a slip or a code, such a cell counts as {outcome}"
    )


def ends_of(X: Matrix) -> np.ndarray:
    """Return the least and the greatest value of each column, (2, d)."""
    return np.array([dense(end).ravel() for end in (X.min(axis=0), X.max(axis=0))], float)


def lies_within(X: np.ndarray, bounds: np.ndarray) -> bool:
    """Whether each cell of a float array (N, d) is within its column's `bounds`, (2, d)."""
    short = len(X) <= _FEW_ROWS and X.flags.aligned
    cells = X if short else ends_of(X)
    return _core.lies_within(_core.UserMatrix(cells), bounds.T)
