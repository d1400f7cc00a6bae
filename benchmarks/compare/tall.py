"""The streamed sweep: its time against BLAS's `syrk`, and its time and memory against the rows."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.linalg.blas import dsyrk
from threadpoolctl import threadpool_limits

import fastelm
from benchmarks.compare.resources import in_new_process, peak_bytes, reset_peak
from benchmarks.compare.timing import best_of, seconds
from benchmarks.suite.axes import three_classes
from fastelm._sweep.figures.style import COLOURS
from fastelm._tools.report.tables import TextTable

WIDE, NARROW, THREADS = 5000, 1000, 2
ROWS = [10_000, 30_000, 100_000, 300_000]
NOISE = 0.05  # in standard deviations of each column


def noisy_beans(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """dry_bean's rows, drawn with replacement. Under the sigmoid they make H ill-conditioned."""
    (X, y), rng = fastelm.load_dataset("dry_bean"), np.random.default_rng(0)
    rows = rng.integers(len(X), size=n_rows)
    return X[rows] + NOISE * X.std(axis=0) * rng.normal(size=(n_rows, X.shape[1])), y[rows]


def one_sweep(make: Any, n_rows: int, activation: str, width: int) -> tuple[float, float]:
    """The seconds, and the bytes by which the process's peak rises."""
    warnings.simplefilter("ignore")
    (X, y), sweep = make(n_rows), fastelm.sweep
    before, widths = reset_peak(), range(width // 50, width + 1, width // 50)
    elapsed = seconds(partial(sweep, X, y, activation, widths, random_state=0, n_threads=THREADS))
    return elapsed, peak_bytes() - before


def syrk_seconds_per_row(width: int) -> float:
    """`H'H` on BLAS's own threads, from the best of three blocks of 10,000 rows."""
    block = np.random.default_rng(0).random((10_000, width)).T
    total = np.zeros((width, width), order="F")
    with threadpool_limits(THREADS):
        call = partial(dsyrk, 1.0, block, 1.0, total, overwrite_c=True)
        return best_of({"syrk": call}, budget=0, rounds=3)["syrk"] / 10_000


def table_of(results: pd.DataFrame, per_row: float) -> TextTable:
    rows = [
        [f"{n:,}", f"{time:.1f} s", f"{time / (n * per_row):.2f}x", f"{peak / 1e9:.2f} GB"]
        for n, time, peak in results.itertuples()
    ]
    return TextTable(["rows", "time", "against syrk", "memory beyond X"], rows)


def against_rows(out: Path) -> Iterator[TextTable]:
    per_row = syrk_seconds_per_row(NARROW)
    runs = [in_new_process(one_sweep, three_classes, n_rows, "mish", NARROW) for n_rows in ROWS]
    results = pd.DataFrame(runs, ROWS, ["seconds", "bytes"])
    results.assign(syrk=per_row * results.index).to_csv(out / "rows.csv")
    draw(results, per_row).savefig(out / "rows.png", dpi=110)
    yield table_of(results, per_row)


def wide(make: Any, rows: list[int], activation: str, out: Path) -> Iterator[TextTable]:
    per_row = syrk_seconds_per_row(WIDE)
    runs = [in_new_process(one_sweep, make, n_rows, activation, WIDE) for n_rows in rows]
    yield table_of(pd.DataFrame(runs, rows), per_row)


well_conditioned = partial(wide, three_classes, [100_000, 1_000_000], "mish")
ill_conditioned = partial(wide, noisy_beans, [100_000], "sigmoid")


def metrics(out: Path) -> Iterator[TextTable]:
    """The narrow models make the scoring as large a share of the time as it can be."""
    rows = []
    for n_rows in (2000, 50_000):
        X, y = three_classes(n_rows)
        run = partial(fastelm.sweep, X, y == 1, "mish", range(10, 501, 10), n_threads=THREADS)
        calls = {name: partial(run, scoring=name) for name in ("accuracy", "f1", "roc_auc")}
        accuracy, *others = best_of(calls, rounds=2).values()
        rows.append([f"{n_rows:,}", f"{accuracy:.2f} s", *(f"{t / accuracy:.2f}x" for t in others)])
    yield TextTable(["rows", *calls], rows)


def draw(results: pd.DataFrame, per_row: float) -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    time, memory = figure.subplots(1, 2)
    rows, reference = results.index.to_numpy(), {"color": "0.5", "linestyle": "--"}
    time.plot(rows, results["seconds"], "o-", color=COLOURS[0], label="the whole sweep")
    time.plot(rows, per_row * rows, label="syrk forming H'H once", **reference)
    memory.plot(rows, results["bytes"] / 1e9, "o-", color=COLOURS[0], label="the whole sweep")
    memory.plot(rows, 8 * NARROW * rows / 1e9, label="H alone", **reference)
    for ax, label in ((time, "seconds"), (memory, "peak GB beyond X")):
        ax.set(xscale="log", yscale="log", xlabel="rows", ylabel=label)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.grid(alpha=0.25)
        ax.legend(frameon=False)
    return figure
