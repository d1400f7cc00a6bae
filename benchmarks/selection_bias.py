"""How far each estimate of a sweep's best score is from chance, on labels that are pure noise.

python benchmarks/selection_bias.py     # the table of docs/report.md
"""

import numpy as np

import fastelm
from fastelm._report.tables import Table
from fastelm._selection.statistics import cross_selected, half_width

N_DATASETS = 400
DESIGNS = ((100, range(10, 301, 10)), (100, range(100, 1001, 100)), (300, range(5, 101, 5)))


def estimates(n_rows, sizes, seed):
    rng = np.random.default_rng([n_rows, seed])
    X, y = rng.normal(size=(n_rows, 10)), np.arange(n_rows) % 2
    result = fastelm.sweep(X, y, "tanh", sizes, random_state=seed, n_threads=1)
    return result.scores.mean(), result.best.score, cross_selected(result.scores).mean()


def main():
    rows = []
    for n_rows, sizes in DESIGNS:
        percent = 100 * np.array([estimates(n_rows, sizes, seed) for seed in range(N_DATASETS)])
        cells = [f"{column.mean():.1f} ± {half_width(column):.1f}" for column in percent.T]
        rows.append([n_rows, f"{sizes[0]} to {sizes[-1]} by {sizes.step}", *cells])
    header = ["rows", "widths", "no choice: mean over L", "best score", "L from other folds"]
    print(Table(header, rows, n_labels=2).markdown())


if __name__ == "__main__":
    main()
