"""A sweep's default scaling against `scale_per_fold=True`, beside the noise between seeds.

python benchmarks/scaling_effect.py TABLE.csv.gz ...     # the figures of docs/studies.md

Each table has a header, and its target last. Both sides of a seed have the same folds and weights.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fastelm
from fastelm._tools.report.tables import TextTable

SEEDS = range(5)
SETTINGS = {"activation": "mish", "n_hidden": 200, "alpha": 1.0}


def scores(table, **settings):
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    sweeps = (fastelm.sweep(X, y, random_state=seed, **SETTINGS, **settings) for seed in SEEDS)
    return 100 * np.array([each.best.score for each in sweeps])


def main():
    warnings.simplefilter("ignore")
    rows = []
    for path in map(Path, sys.argv[1:]):
        table = pd.read_csv(path)
        default, strict = scores(table), scores(table, scale_per_fold=True)
        gap, noise = (default - strict).mean(), strict.std(ddof=1)
        cells = default.mean(), strict.mean(), gap, noise, abs(gap) / noise
        rows.append([path.name.partition(".")[0], *(f"{cell:.2f}" for cell in cells)])
    header = ["table", "default", "per fold", "difference", "std between seeds", "their ratio"]
    print(TextTable(header, rows, n_labels=1).markdown())


if __name__ == "__main__":
    main()
