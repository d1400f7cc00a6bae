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
    encode_labels,
    encode_targets,
)
from fastelm._runtime.resources import require_memory
from fastelm._sweep.design import Design
from fastelm._sweep.folds import Split, draw_folds, splitter_folds
from fastelm._sweep.scoring import Metric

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
        codes = None if groups is None else encode_labels(groups, "groups")[0]
        for name, column in (("y", targets.values), ("groups", codes)):
            if column is not None and len(column) != len(X):
                raise ValueError(f"X has {len(X)} rows but {name} has {len(column)}.")

        metric = Metric.of(design.scoring, targets)
        repeats = _split_rows(X, targets, groups, codes, design)
        # The splitter and the scorer have served, and need not be picklable for a cluster.
        return cls(X, targets, codes, metric, repeats, replace(design, cv=None, scoring=None))

    def __post_init__(self) -> None:
        if len({sum(len(split.test_sizes) for split in splits) for splits in self.repeats}) > 1:
            raise ValueError("cv must give the same number of splits in every repeat.")
        if self.groups is not None and self._separates(self.groups):
            raise ValueError(
                "cv ignores groups: it trains and tests on rows of one group. Give a number of "
                "folds, or a splitter for groups such as GroupKFold."
            )
        for split in self.splits():
            self.metric.check_defined(self.X, split.held_out(len(self.X))[1], split.test_sizes)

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
        if self._separates(twins):
            yield (
                f"{len(twins) - twins.max() - 1} of {len(twins)} rows are repeated: they duplicate "
                "an earlier row, target included. A copy among the training rows flatters the "
                "score; drop the copies, or keep them together with groups."
            )

    def _separates(self, codes: np.ndarray) -> bool:
        return any(split.separates(codes) for split in self.splits())


def _split_rows(
    X: np.ndarray, targets: Targets, groups: Any, codes: np.ndarray | None, design: Design
) -> list[list[Split]]:
    cv, seeds = design.cv, map(design.repeat_seed, range(design.n_repeats))
    if isinstance(cv, int):
        _require_room(design, len(X), n_folds=min(cv, len(X)), n_splits=1)
        strata = np.zeros(len(X), np.intp) if targets.classes is None else targets.values
        return [[draw_folds(cv, strata, codes, seed)] for seed in seeds]

    y = targets.values[:, 0] if targets.values.shape[1:] == (1,) else targets.values
    groups = None if groups is None else np.asarray(groups).ravel()
    n_folds = len(cv) if isinstance(cv, list) else 1
    if hasattr(cv, "get_n_splits"):
        n_folds = int(cv.get_n_splits(X, y, groups))
    # Each fold may need its own list of rows, but leave-one-out needs a single one.
    _require_room(design, len(X), n_folds, n_splits=1 if n_folds == len(X) else n_folds)
    return list(splitter_folds(cv, X, y, groups, seeds))


def _require_room(design: Design, n_rows: int, n_folds: int, n_splits: int) -> None:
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
