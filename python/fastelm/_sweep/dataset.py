"""One dataset, checked and split: all that its units need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from fastelm._arrays.linalg import path_bytes
from fastelm._arrays.validation import as_float_array
from fastelm._model.targets import (
    MAX_AUTO_CLASSES,
    Targets,
    are_whole_numbers,
    encode_targets,
)
from fastelm._runtime.resources import require_memory
from fastelm._selection.formulas import Tested
from fastelm._selection.metrics import Metric
from fastelm._selection.splits import Split, group_codes, make_splits
from fastelm._sweep.design import Design

_UNIT_OVERHEAD = 1000  # bytes of Python objects for each unit that is planned


@dataclass(frozen=True, eq=False)
class Dataset:
    """X is (N, d), unscaled. `repeats` holds the splits of each repeat, and `groups` codes."""

    X: np.ndarray
    targets: Targets
    groups: np.ndarray | None
    metric: Metric
    repeats: list[list[Split]]
    design: Design

    @classmethod
    def checked(cls, X: Any, y: Any, groups: Any, task: str, design: Design) -> Dataset:
        """Check the data against the design, and draw the folds of every repeat."""
        if sparse.issparse(X):
            require_memory(8 * X.shape[0] * X.shape[1], "a dense copy of X", "use fewer features")
            X = X.toarray()
        X = np.ascontiguousarray(as_float_array(X, "X", ndim=2))
        targets = encode_targets(y, task)
        if len(targets.values) != len(X):
            raise ValueError(f"X has {len(X)} rows but y has {len(targets.values)}.")
        codes = group_codes(groups, len(X))
        metric = Metric.of(design.scoring, targets)
        _require_room(design, X, targets, groups)
        seeds = map(design.repeat_seed, range(design.n_repeats))
        repeats = make_splits(design.cv, X, targets, groups, seeds)
        # The splitter and the scorer have served, and need not be picklable for a cluster.
        return cls(X, targets, codes, metric, repeats, replace(design, cv=None, scoring=None))

    def __post_init__(self) -> None:
        if len({sum(len(split.test_sizes) for split in splits) for splits in self.repeats}) > 1:
            raise ValueError("cv must give the same number of splits in every repeat.")
        for split in self.splits():
            tested = Tested(split.held_out(len(self.X))[1], split.test_sizes)
            self.metric.check_defined(tested, self.X)

    def splits(self) -> Iterator[Split]:
        return (split for splits in self.repeats for split in splits)

    @property
    def n_folds(self) -> int:
        """The number of test sets in a repeat."""
        return sum(len(split.test_sizes) for split in self.repeats[0])

    def unit_bytes(self) -> int:
        """The peak memory of one unit."""
        n_rows = max(len(self.X), *(len(split.fold_ids) for split in self.repeats[0]))
        sizes, n_outputs = self.design.sizes, self.targets.n_outputs
        layer = 2 * 8 * self.X.shape[1] * (n_rows + int(sizes[-1]))
        scoring = 4 * 8 * len(sizes) * n_rows * n_outputs
        return layer + max(path_bytes(n_rows, sizes, n_outputs), scoring)

    def unit_work(self) -> float:
        """Roughly the flops of one unit, to weigh datasets in the time remaining."""
        n_rows, width = len(self.X), float(self.design.sizes[-1])
        return len(self.repeats[0]) * n_rows * width * (min(n_rows, width) + 500)

    def cautions(self, task: str) -> Iterator[str]:
        """What may make the scores mislead. `task` is the one that the caller asked for."""
        values, classes = self.targets.values, self.targets.classes
        if classes is None and task == "auto" and are_whole_numbers(values):
            yield (
                f"y holds whole numbers, but in several columns or with over {MAX_AUTO_CLASSES} "
                "values, so the task is taken as regression. Set task to confirm or change that."
            )
        if classes is not None:
            counts = np.bincount(values)
            n_folds = max(len(split.test_sizes) for split in self.repeats[0])
            if counts.min() < n_folds < len(values):
                yield (
                    f"Class {str(classes[counts.argmin()])!r} has only {counts.min()} rows, fewer "
                    f"than the {n_folds} folds, so some folds cannot test it (classes this small: "
                    f"{np.count_nonzero(counts < n_folds)} of {len(classes)})."
                )
        twins = _row_codes(self.X, values)
        if any(split.separates(twins) for split in self.splits()):
            yield (
                f"{len(twins) - twins.max() - 1} of {len(twins)} rows are repeated: they duplicate "
                "an earlier row, target included. A copy among the training rows flatters the "
                "score; drop the copies, or keep them together with groups."
            )


def _require_room(design: Design, X: np.ndarray, targets: Targets, groups: Any) -> None:
    cv, n_rows = design.cv, len(X)
    n_folds = min(cv, n_rows) if isinstance(cv, int) else len(cv) if isinstance(cv, list) else 1
    if hasattr(cv, "get_n_splits"):
        y = targets.values[:, 0] if targets.values.shape[1:] == (1,) else targets.values
        n_folds = int(cv.get_n_splits(X, y, None if groups is None else np.ravel(groups)))
    # A splitter's folds may each need a list of rows, but leave-one-out needs a single one.
    n_splits = 1 if isinstance(cv, int) or n_folds == n_rows else n_folds
    scores = len(design.activations) * (2 * 8 * len(design.sizes) * n_folds + _UNIT_OVERHEAD)
    require_memory(
        design.n_repeats * (scores + 8 * n_rows * n_splits),
        f"the folds and scores of {design.n_repeats:,} repeats of {n_folds:,} folds",
        "lower n_repeats, or use fewer folds or widths",
    )


def _row_codes(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Codes from 0 that are equal for equal rows. Hashing spares the copies that sorting takes."""
    rows = (((x + 0.0).tobytes(), (t + 0).tobytes()) for x, t in zip(X, y, strict=True))  # no -0.0
    return np.unique(np.fromiter(map(hash, rows), np.int64, len(X)), return_inverse=True)[1]
