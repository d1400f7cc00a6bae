"""A sweep's default scaling against `scale_per_fold=True`, beside the noise between seeds.

Both sides of a seed have the same folds and weights.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fastelm
from benchmarks.accuracy import real_tables
from fastelm._tools.datasets.catalogue import DATASETS
from fastelm._tools.report.tables import TextTable

SEEDS = range(5)
SETTINGS = {"activation": "mish", "n_hidden": 200, "alpha": 1.0}


def scores(X: Any, y: Any, **settings: Any) -> np.ndarray:
    sweeps = (fastelm.sweep(X, y, random_state=seed, **SETTINGS, **settings) for seed in SEEDS)
    return 100 * np.array([each.best.score for each in sweeps])


def shared_against_per_fold(out: Path) -> Iterator[TextTable]:
    rows = []
    for name in (*DATASETS, *real_tables.chosen()):
        X, y = fastelm.load_dataset(name) if name in DATASETS else real_tables.read(name)
        default, strict = scores(X, y), scores(X, y, scale_per_fold=True)
        gap, noise = (default - strict).mean(), strict.std(ddof=1)
        cells = default.mean(), strict.mean(), gap, noise, abs(gap) / noise
        rows.append([name, *(f"{cell:.2f}" for cell in cells)])
    header = ["table", "default", "per fold", "difference", "std between seeds", "their ratio"]
    yield TextTable(header, rows)
