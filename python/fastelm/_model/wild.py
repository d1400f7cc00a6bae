"""Rows whose target is wild. They cannot be mended, as a feature can, and so are left out."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.kept import Kept, RawRows
from fastelm._model.ranges import reach_of
from fastelm._model.scaling import ColumnStatistics
from fastelm._model.targets import Targets
from fastelm._tables.messages import listing
from fastelm._tables.wild import lies_within, most_wild, wild_among, wild_columns

# The most of the rows whose target may be wild: with any values, and with a single one. That is far
# fewer than of a feature's cells, since rare large targets are often what a model is for.
_TARGET_SHARES = 0.001, 0.0
# Where most amounts are zero, as claims are, the few others say little of how large one can be. A
# large one is then wild only beyond this many times the next.
_LEAP_AMONG_ZEROS = 1000


def wild_targets(targets: Targets, weights: Floats) -> NDArray[np.bool_]:
    """Which cells of numeric targets are wild, (N, M). None is among classes, or at weight 0."""
    present, wild = weights > 0, np.zeros((len(weights), targets.values[0].size), bool)
    if targets.classes is None and present.any():
        for values, marks in zip(targets.values.T, wild.T, strict=True):
            if found := wild_among(values[present], _TARGET_SHARES):
                leap = _LEAP_AMONG_ZEROS if found.low == found.median == 0 else 1
                marks[:] = present & ((values < found.low) | (values / leap > found.high))
    return wild


def without_wild_targets(targets: Targets, weights: Floats, quiet: bool = False) -> Floats:
    """The weights, made zero for the rows with a wild target, which a warning names."""
    wild = wild_targets(targets, weights)
    if not wild.any():
        return weights
    if not quiet:
        cells = list(zip(np.nonzero(wild)[0].tolist(), targets.values[wild], strict=True))
        warnings.warn(wild_target_warning(cells), stacklevel=2)
    return weights * ~wild.any(axis=1)


class Calm(NamedTuple):
    """Bounds that all of some rows keep, so that none is wild among up to `most_rows` that do.

    The tame cells of a column span at least its middle, and a wild one lies far from them all.
    There are no `bounds` once a row has left them; else one (2, d) for X, and for numeric targets.
    """

    most_rows: int = 0
    bounds: tuple[Floats, ...] = ()

    def with_rows(self, rows: RawRows, kept: Kept) -> Calm:
        """`kept` has all the rows, these included."""
        most_rows, bounds = self
        if kept.n_rows > most_rows:
            rows, most_rows, bounds = kept.joined(), 2 * kept.n_rows, ()
            depth = most_wild(most_rows)
            if isinstance(rows.X, np.ndarray) and len(rows) > 2 * depth:
                middles = (np.sort(each, axis=0)[[depth, -1 - depth]] for each in _numbers(rows))
                bounds = tuple(reach_of(middle.astype(float)) for middle in middles)
        calm = isinstance(rows.X, np.ndarray) and all(map(lies_within, _numbers(rows), bounds))
        return Calm(most_rows, bounds if calm else ())


def _numbers(rows: RawRows) -> tuple[Floats, ...]:
    return (rows.X, rows.targets.values) if rows.targets.classes is None else (rows.X,)


def are_tame(raw: RawRows, team: _core.Team) -> bool:
    """Whether `fit` would find no wild cell or target in these rows of plain numbers."""
    seen = ColumnStatistics.of(raw.X, raw.weights, team)
    wild = wild_columns(raw.X, raw.weights, seen.minimum, seen.maximum, team)
    return not wild and not wild_targets(raw.targets, raw.weights).any()


def wild_target_warning(cells: list[tuple[int, float]]) -> str:
    """Each cell is a row and its target."""
    named = listing(cells, 3, lambda cell: f"{cell[1]:.15g} in row {cell[0]}")
    return (
        f"the target has {named} (from 0), wildly far from its other values; such a row is taken "
        "for a slip or a code, and left out. If the value is real, fit its logarithm"
    )
