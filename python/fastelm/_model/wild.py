"""Rows whose target is wild. They cannot be mended, as a feature can, and so are left out."""

import warnings

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.kept import Chunks, joined
from fastelm._model.scaling import ColumnStatistics
from fastelm._model.targets import Targets
from fastelm._tables.messages import listing
from fastelm._tables.wild import wild_among, wild_columns

# The most of the rows whose target may be wild: with any values, and with a single one. That is far
# fewer than of a feature's cells, since rare large targets are often what a model is for.
_TARGET_SHARES = 0.001, 0.0


def wild_targets(targets: Targets, weights: Floats) -> NDArray[np.bool_]:
    """Which cells of numeric targets are wild, (N, M). None is among classes, or at weight 0."""
    present, wild = weights > 0, np.zeros((len(weights), targets.values[0].size), bool)
    if targets.classes is None and present.any():
        for values, marks in zip(targets.values.T, wild.T, strict=True):
            if found := wild_among(values[present], _TARGET_SHARES):
                marks[:] = present & ((values < found.low) | (values > found.high))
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


def are_tame(chunks: Chunks, team: _core.Team) -> bool:
    """Whether `fit` would find no wild cell or target in these rows of plain numbers."""
    if all(isinstance(chunk.X, np.ndarray) for chunk in chunks):
        low, high = chunks[0].tame_bounds  # the first chunk is longer than the others together
        ends = np.concatenate([chunk.ends for chunk in chunks])
        if ((ends >= low) & (ends <= high)).all():
            return True
    raw = joined(chunks)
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
