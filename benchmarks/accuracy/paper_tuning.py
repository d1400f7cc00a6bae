"""Does tuning an activation's a and b help?

Nested cross-validation: within the training rows of each outer fold, one choice is made over the
widths at the default parameters, and another over widths and parameters together. Both are then
scored on the outer fold, with the same hidden weights.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

import fastelm
from fastelm import Activation
from fastelm._selection.statistics import half_width
from fastelm._tools.report.tables import Cell, TextTable

DATASETS = ("australian", "breast_cancer", "sonar", "ionosphere", "vehicle")
SIZES = (25, 50, 100, 200, 1000, 2000)
FOLDS, REPEATS = 5, 2
VALUES = (1, 0.25, 0.5, 2, 4)

# The default comes first, and so wins a tie. scaled_elu is elu times a constant, and is left out.
FAMILIES = {
    **{
        name: [Activation(name, a=a) for a in VALUES]
        for name in ("elu", "isru", "max_elu", "telu", "scelu")
    },
    "leaky_relu": [Activation("leaky_relu", a=a) for a in (0.01, 0.1, 0.25, 0.5, 0.75)],
    "swish": [Activation("swish", b=b) for b in VALUES],
    "seslu": [Activation("seslu", a=a, b=b) for a in (1, 0.25, 4) for b in (1, 0.25, 4)],
}


def outer_fold(
    X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield each family's test accuracy in percent, at the default and when tuned."""

    scores = partial(fastelm.sweep, random_state=seed, n_threads=1)

    def tested(means: pd.Series) -> float:
        activation, size = means.idxmax()
        return 100 * scores(X, y, activation, size, cv=[(train, test)]).scores.item()

    for family, candidates in FAMILIES.items():
        inner = scores(X[train], y[train], candidates, SIZES, cv=FOLDS).summary()
        means = inner.set_index(["activation", "n_hidden"])["mean"].round(12)
        yield {"family": family, "default": tested(means[: len(SIZES)]), "tuned": tested(means)}


def gains_from_tuning(out: Path) -> Iterator[TextTable | str]:
    records = []
    outer = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    for name in DATASETS:
        X, y = fastelm.load_dataset(name)
        for fold, (train, test) in enumerate(outer.split(X, y)):
            families = outer_fold(X, y, train, test, seed=fold)
            records += [{"dataset": name, "fold": fold, **record} for record in families]
    results = pd.DataFrame(records).set_index(["family", "dataset", "fold"]).sort_index()
    gains = results["tuned"] - results["default"]

    def cell(differences: pd.Series) -> Cell:
        mean, half = differences.mean(), half_width(np.asarray(differences), 1 / (FOLDS - 1))
        return Cell(f"{mean:+.1f} ± {half:.1f}", best=abs(mean) > half)

    rows = [
        [
            family,
            *(cell(gains[family, name]) for name in DATASETS),
            *(f"{mean:.1f}" for mean in results.loc[family].mean()),
        ]
        for family in FAMILIES
    ]
    yield TextTable(["activation", *DATASETS, "mean, default", "mean, tuned"], rows)
    yield f"Mean gain: {gains.mean():+.2f} points"
