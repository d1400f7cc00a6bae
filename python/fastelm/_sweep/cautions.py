"""What may make a sweep's scores mislead, found before any fit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fastelm._model.scaling import ColumnStatistics
from fastelm._model.targets import MAX_AUTO_CLASSES, are_whole_numbers
from fastelm._runtime.team import team
from fastelm._sweep.dataset import Dataset
from fastelm._tables.messages import listing

# A fold that shrinks a column's spread by this factor holds three quarters of its variance.
_SPREAD_CHANGE = 2.0
_FOLDS_TRIED = 10


def cautions(data: Dataset, task: str) -> Iterator[str]:
    """A warning for each. `task` is the one that the caller asked for."""
    values, classes = data.targets.values, data.targets.classes
    if classes is None and task == "auto" and are_whole_numbers(values):
        yield (
            f"y holds whole numbers, but in several columns, with over {MAX_AUTO_CLASSES} values "
            "or with few repeats, so the task is taken as regression. Set task to confirm or "
            "change that."
        )
    if classes is not None:
        counts = np.bincount(values)
        n_folds = max(len(split.test_sizes) for split in data.repeats[0])
        if counts.min() < n_folds < len(values):
            yield (
                f"Class {str(classes[counts.argmin()])!r} has only {counts.min()} rows, fewer "
                f"than the {n_folds} folds, so some folds cannot test it (classes this small: "
                f"{np.count_nonzero(counts < n_folds)} of {len(classes)})."
            )
    if data.local_X is None:
        return
    twins = _row_codes(data)
    n_repeated = len(twins) - twins.max() - 1
    # A split may also have one and the same row on both sides, as when it scores the training rows.
    if n_repeated and any(split.separates(twins) for split in data.splits()):
        yield (
            f"{n_repeated} of {len(twins)} rows are repeated: they duplicate "
            "an earlier row, target included. A copy among the training rows flatters the "
            "score; drop the copies, or keep them together with groups."
        )
    if columns := _scaled_by_one_fold(data):
        yield (
            f"The folds share one scaling, but a few rows set the spread of {listing(columns)}: "
            "without one fold it is less than half as large. The scores may differ from those of "
            "a model that learns its scaling from its training rows. Use scale='robust' or "
            "scale_per_fold, or mend the outlying values."
        )


def _scaled_by_one_fold(data: Dataset) -> list[str]:
    """The columns whose scaling would be far different without one fold of the first repeat."""
    design, split = data.design, next((s for s in data.repeats[0] if s.is_partition), None)
    if split is None or design.scale_per_fold or design.scale not in ("standard", "minmax"):
        return []
    with team(1) as one:
        whole = ColumnStatistics.of(data.X, data.weights, one)
        changed = np.zeros(data.X.shape[1], bool)
        for fold in _folds_to_try(data, split.fold_ids, whole):
            rest = ColumnStatistics.of(data.X, data.weights * (split.fold_ids != fold), one)
            changed |= _spread(rest, design.scale) < _spread(whole, design.scale) / _SPREAD_CHANGE
    names = data.encoding.output_names
    return [names[column] for column in np.flatnonzero(changed & ~data.encoding.indicators)]


def _spread(columns: ColumnStatistics, scale: str | None) -> np.ndarray:
    return columns.std if scale == "standard" else columns.maximum / 2 - columns.minimum / 2


def _folds_to_try(data: Dataset, fold_ids: np.ndarray, whole: ColumnStatistics) -> list[int]:
    """Every fold or, of many, those whose rows lie furthest out."""
    if fold_ids.max() < _FOLDS_TRIED:
        return list(range(fold_ids.max() + 1))
    std = np.where(whole.std > 0, whole.std, np.inf)
    distances = np.hstack([np.abs((each - whole.mean) / std).max(axis=1) for each in data.blocks()])
    return pd.unique(fold_ids[np.argsort(-distances)])[:_FOLDS_TRIED].tolist()


def _row_codes(data: Dataset) -> np.ndarray:
    """Codes from 0 that are equal for equal rows. Hashing spares the copies that sorting takes."""
    targets = data.targets.values.reshape(data.n_rows, -1)
    hashes = np.hstack([_row_hashes(block) for block in data.blocks()]) * 3 + _row_hashes(targets)
    return pd.factorize(hashes)[0]


def _row_hashes(block: np.ndarray) -> np.ndarray:
    cells = pd.util.hash_array((block + 0.0).ravel()).reshape(block.shape)  # -0.0 becomes 0.0
    # A random odd factor for each column makes the sum depend on the order of a row's cells.
    return cells @ (np.random.PCG64(0).random_raw(block.shape[1]) | np.uint64(1))
