"""How far each estimate of a sweep's best score is from chance, on labels that are pure noise."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastelm
from fastelm._selection.statistics import half_width
from fastelm._tools.report.tables import TextTable

DESIGNS = (  # rows, activations, widths, datasets
    (100, "tanh", range(10, 301, 10), 400),
    (300, "tanh", range(5, 101, 5), 400),
    (100, "all", range(10, 501, 10), 100),
)


def estimates(n_rows: int, activation: str, sizes: range, seed: int) -> tuple[float, ...]:
    rng = np.random.default_rng([n_rows, seed])
    X, y = rng.normal(size=(n_rows, 10)), np.arange(n_rows) % 2
    result = fastelm.sweep(X, y, activation, sizes, random_state=seed, n_threads=1)
    return result.scores.mean(), result.best.score, result.expected_score


def on_noise(out: Path) -> Iterator[TextTable]:
    rows = []
    for n_rows, activation, sizes, n_datasets in DESIGNS:
        percent = 100 * np.array(
            [estimates(n_rows, activation, sizes, k) for k in range(n_datasets)]
        )
        cells = [f"{column.mean():.1f} ± {half_width(column):.1f}" for column in percent.T]
        widths = f"{sizes[0]} to {sizes[-1]} by {sizes.step}"
        rows.append([n_rows, activation, widths, n_datasets, *cells])
    header = ["rows", "activations", "widths", "datasets", "mean of all", "best", "expected"]
    yield TextTable(header, rows, n_labels=4)
