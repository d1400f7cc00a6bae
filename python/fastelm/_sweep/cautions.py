"""What may make a sweep's scores mislead, found before any fit."""

from collections.abc import Iterator

import numpy as np

from fastelm._sweep.dataset import Dataset


def cautions(data: Dataset) -> Iterator[str]:
    """A warning for each."""
    if data.targets.classes is not None:
        yield from _small_classes(data, data.targets.classes)
    yield from _copies(data)


def _small_classes(data: Dataset, classes: np.ndarray) -> Iterator[str]:
    counts = np.bincount(data.targets.values)
    n_folds = max(len(split.test_sizes) for split in data.repeats[0])
    if counts.min() < n_folds < len(data.targets.values):  # leaving one out tests every row
        yield (
            f"Class {str(classes[counts.argmin()])!r} has only {counts.min()} rows, fewer "
            f"than the {n_folds} folds, so some folds cannot test it (classes this small: "
            f"{np.count_nonzero(counts < n_folds)} of {len(classes)})."
        )


def _copies(data: Dataset) -> Iterator[str]:
    if data.related is None or not (n_copies := data.related.n_copies):
        return
    if isinstance(data.design.cv, int):
        if data.n_folds < data.design.cv:
            yield (
                f"{n_copies} of {data.n_rows} rows are copies, which leaves only {data.n_folds} "
                f"folds in place of {data.design.cv}."
            )
    # A split may also have one and the same row on both sides, as when it scores the training rows.
    elif any(split.separates(data.related.leaders) for split in data.splits()):
        yield (
            f"{n_copies} of {data.n_rows} rows are repeated or nearly so, and this cv trains on "
            "some copies of the rows that it tests, which flatters the score. A number of folds "
            "keeps them together."
        )
