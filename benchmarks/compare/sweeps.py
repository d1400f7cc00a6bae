"""The L-sweep against loops that refit every point, and each activation against Mish."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize, scale
from threadpoolctl import threadpool_limits

import fastelm
from benchmarks.compare.timing import best_of, seconds
from benchmarks.suite import rivals
from fastelm._backend.activation import as_activation, canonical
from fastelm._sweep.figures.style import COLOURS
from fastelm._tools.report.tables import TextTable

SIZES, FOLDS = np.arange(100, 5001, 100), 10
CASES = [
    ("breast_cancer", "mish", "standard"),
    ("dna", "mish", "standard"),
    ("musk", "mish", "standard"),
    ("dry_bean", "sigmoid", "standard"),
    ("eye_state", "sigmoid", "l2"),
    ("wine_red", "sigmoid", "standard"),
    ("vehicle", "binary_step", "standard"),
    ("vehicle", "relu", "standard"),
]
SCALERS = {"standard": scale, "l2": normalize}


def estimate_loop(fit: Callable[..., rivals.Predictor], X: np.ndarray, y: np.ndarray) -> float:
    """Time one fold at a few widths, join them by power laws, and sum over widths and folds."""
    X_train, X_test, y_train, _ = train_test_split(X, y, test_size=1 / FOLDS, random_state=0)
    sampled = [100, 500, 1500, 3000, 5000]
    if len(X) < 2000:  # cheap to sample closely, and the cost bends where L passes the rows
        sampled = [100, 300, 500, 700, 1000, 1500, 2200, 3200, 5000]
    calls = [{"fit": lambda size=size: fit(X_train, y_train, size)(X_test)} for size in sampled]
    times = [best_of(call, budget=0.2)["fit"] for call in calls]
    return FOLDS * np.exp(np.interp(np.log(SIZES), np.log(sampled), np.log(times))).sum()


def against_loops(out: Path) -> Iterator[TextTable]:
    times = {}
    for name, activation, scaling in CASES:
        X, labels = fastelm.load_dataset(name)
        y = np.unique(labels, return_inverse=True)[1]
        loops = {
            "pinv": partial(rivals.fit_numpy, activation=activation, solver=rivals.by_pinv),
            "Cholesky": partial(rivals.fit_numpy, activation=activation, solver=rivals.by_cholesky),
            **rivals.PEERS,
        }
        ours = partial(fastelm.sweep, X, y, activation, scale=scaling, random_state=0, n_threads=1)
        with threadpool_limits(1):
            row = best_of({"fastelm": ours}, budget=12)
            row |= {key: estimate_loop(fit, SCALERS[scaling](X), y) for key, fit in loops.items()}
        times[f"{name}, {activation}" + ", l2" * (scaling == "l2")] = row
    frame = pd.DataFrame(times).T
    frame.to_csv(out / "sweeps.csv")
    draw(frame).savefig(out / "sweeps.png", dpi=110)
    rows = [
        [case, f"{own:.3g} s", *(f"{loop:,.0f} s, {loop / own:,.0f}x" for loop in others)]
        for case, own, *others in frame.itertuples()
    ]
    yield TextTable(["data, activation", *frame], rows)


def draw(times: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    ax = figure.subplots()
    for (name, column), colour, marker in zip(times.items(), COLOURS, "os^vD", strict=False):
        label = name if name == "fastelm" else f"{name} loop"
        ax.plot(column, times.index, marker, color=colour, label=label)
    ax.set(xscale="log", xlabel="seconds on one core for 50 widths and 10 folds (loops estimated)")
    ax.invert_yaxis()
    ax.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=times.shape[1], frameon=False)
    return figure


def slowest_activations(out: Path) -> Iterator[TextTable]:
    functions = {canonical(as_activation(name)): name for name in fastelm.activations()[::-1]}
    rows = []
    for name in ("breast_cancer", "wine_red", "dna"):
        X, y = fastelm.load_dataset(name)
        for scaling in SCALERS:
            run = partial(fastelm.sweep, X, y, scale=scaling, random_state=0, n_threads=1)
            times = pd.Series({a: seconds(partial(run, a)) for a in functions.values()})
            mish = best_of({"mish": partial(run, "mish")}, budget=1)["mish"]
            slowest = (f"{a} {t / mish:.1f}x" for a, t in times.nlargest(5).items())
            rows.append([name, scaling, ", ".join(slowest), f"{mish:.2f} s"])
    yield TextTable(["data", "scale", "slowest five, against Mish", "Mish"], rows, n_labels=3)
