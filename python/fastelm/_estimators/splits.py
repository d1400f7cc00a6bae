"""The splits of a search."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from fastelm._estimators.data import Rows
from fastelm._model.targets import encode_labels

Split = tuple[NDArray[np.int64], NDArray[np.int64]]


def make_splits(cv: Any, rows: Rows, groups: Any, classes: NDArray[Any] | None) -> list[Split]:
    """(train, test) indices from scikit-learn's forms of `cv`, None meaning five folds."""
    n_rows, classifies = len(rows.weights), classes is not None
    y = rows.targets if classes is None else classes[rows.targets]
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if groups is not None:
        groups, names = encode_labels(groups, "groups")
        if len(groups) != n_rows:
            raise ValueError(f"groups has {len(groups)} entries, but X has {n_rows} rows")
        if cv is None or isinstance(cv, numbers.Integral):
            n_folds = min(5, max(len(names), 2)) if cv is None else cv
            cv = (StratifiedGroupKFold if classifies else GroupKFold)(n_folds)
    y = rows.targets if y.dtype == object else y  # splitters cannot tell what objects stand for

    splits = []
    every = np.arange(n_rows, dtype=np.int64)
    for pair in check_cv(cv, y, classifier=classifies).split(rows.X, y, groups):
        try:
            train, test = (every[np.asarray(side)] for side in pair)
        except (IndexError, TypeError) as error:
            raise ValueError(
                f"cv must give (train, test) pairs of non-empty indices into the {n_rows} rows: "
                f"{error}"
            ) from None
        if not (rows.weights[train].any() and rows.weights[test].any()):
            raise ValueError("a side of a split has only rows of weight zero; use fewer folds")
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(
                "cv puts rows of one group on both sides of a split; use a number of folds or a "
                "splitter such as GroupKFold, or leave groups out"
            )
        splits.append((train, test))
    if not splits:
        raise ValueError("cv gave no splits; a generator of splits can be used only once")
    return splits
