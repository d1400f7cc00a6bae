"""How AutoELM's loss and cost change with the rows, the effort and the classes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.datasets import make_blobs, make_friedman1
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import fastelm
from benchmarks.accuracy.real_tables import (
    Figures,
    Split,
    auto_elm,
    chosen,
    measure,
    split,
    warm_up,
)
from benchmarks.accuracy.resources import in_new_process, peak_bytes, reset_peak, seconds
from fastelm._tools.report.tables import TextTable


def grow(n_rows: int) -> list[str]:
    X, y = make_friedman1(n_rows, 20, noise=1, random_state=0)
    model = fastelm.AutoELMRegressor(random_state=0, n_threads=2)
    before = reset_peak()
    elapsed = seconds(partial(model.fit, X, y))
    added = (peak_bytes() - before) / 1e6
    X_test, y_test = make_friedman1(10_000, 20, noise=0, random_state=1)
    error = root_mean_squared_error(y_test, model.predict(X_test))
    return [f"{n_rows:,}", f"{elapsed:.1f} s", f"{added:.0f} MB", f"{error:.3f}"]


def with_rows(out: Path) -> Iterator[TextTable]:
    rows = [in_new_process(grow, n_rows) for n_rows in (10_000, 100_000, 1_000_000)]
    yield TextTable(["rows", "fit, two threads", "memory beyond X", "RMSE without the noise"], rows)


def figures_of(data: Split, out: Path, effort: float = 1) -> Figures:
    _, figures = measure(partial(auto_elm, effort=effort), fastelm.save, data, out / "model.elm")
    (out / "model.elm").unlink()
    return figures


def compared(less: Figures, more: Figures) -> list[str]:
    times = f"{less.fit:.1f} s", f"{more.fit:.1f} s", f"{more.fit / less.fit:.1f}x"
    return [*times, f"{less.loss:.4f}", f"{more.loss:.4f}"]


def with_effort(out: Path) -> Iterator[TextTable]:
    warm_up()
    rows = []
    for name in chosen(("credit", "deliveries", "magic", "california", "pol")):
        data = split(name)
        rows.append([name, *compared(figures_of(data, out), figures_of(data, out, effort=5))])
    yield TextTable(["table", "fit at effort 1", "at 5", "ratio", "loss at 1", "at 5"], rows)


def blobs(n_classes: int) -> Split:
    X, y = make_blobs(10_000, 20, centers=n_classes, cluster_std=6, random_state=0)
    return Split._make([*train_test_split(X, y, test_size=0.3, random_state=0, stratify=y), True])


def with_classes(out: Path) -> Iterator[TextTable]:
    warm_up()
    row = ["7,000 x 20, blobs", *compared(figures_of(blobs(30), out), figures_of(blobs(300), out))]
    yield TextTable(
        ["table", "fit of 30 classes", "of 300", "ratio", "loss of 30", "of 300"], [row]
    )
