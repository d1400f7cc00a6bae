"""AutoELM on real tables, against lightly tuned LightGBM, and how its cost grows.

The tables are `<name>.csv.gz` files with the target last, in the folder that FASTELM_TABLES names.
docs/auto.md gives their sources. FASTELM_SPLIT chooses the split, and is 0 by default.
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import fastelm
from benchmarks.compare.resources import in_new_process, peak_bytes, reset_peak
from benchmarks.compare.timing import best_of, seconds
from fastelm._tools.report.tables import TextTable

CLASSIFICATION = ("cells", "churn", "credit", "hpc_jobs", "letter", "magic")
REGRESSION = ("ames", "cpu_activity", "deliveries", "diamonds", "power_plant", "puma32h")
COVERAGES = (0.5, 0.9, 0.99)


def split(name: str) -> list[Any]:
    """Training and test rows, 70 to 30, and then their targets."""
    if "FASTELM_TABLES" not in os.environ:
        raise SystemExit("set FASTELM_TABLES to the folder of the tables; see docs/auto.md")
    X = pd.read_csv(Path(os.environ["FASTELM_TABLES"]) / f"{name}.csv.gz")
    y = X.pop(X.columns[-1]).to_numpy()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    strata, seed = y if name in CLASSIFICATION else None, int(os.environ.get("FASTELM_SPLIT", 0))
    return list(train_test_split(X, y, test_size=0.3, random_state=seed, stratify=strata))


def tuned_lightgbm(name: str, X: Any, y: Any) -> Any:
    """The best of three tree sizes, each stopped early on a fifth of the rows, and refitted."""
    import lightgbm

    classifies = name in CLASSIFICATION
    make = partial(
        lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor,
        learning_rate=0.05,
        colsample_bytree=0.7,
        subsample=0.8,
        subsample_freq=1,
        min_child_samples=10,
        random_state=0,
        n_jobs=1,
        verbose=-1,
    )
    X_fit, X_held, y_fit, y_held = train_test_split(
        X, y, test_size=0.2, random_state=0, stratify=y if classifies else None
    )
    trials = []
    for leaves in (7, 31, 127):
        stop = lightgbm.early_stopping(50, verbose=False)
        trial = make(num_leaves=leaves, n_estimators=2000)
        trial.fit(X_fit, y_fit, eval_set=[(X_held, y_held)], callbacks=[stop])
        trials.append((min(trial.best_score_["valid_0"].values()), leaves, trial.best_iteration_))
    _, leaves, trees = min(trials)
    return make(num_leaves=leaves, n_estimators=trees).fit(X, y)


def auto_elm(name: str, X: Any, y: Any, n_threads: int = 1) -> Any:
    kind = fastelm.AutoELMClassifier if name in CLASSIFICATION else fastelm.AutoELMRegressor
    return kind(random_state=0, n_threads=n_threads).fit(X, y)


def loss(name: str, model: Any, X: Any, y: Any) -> float:
    if name in CLASSIFICATION:
        return float(log_loss(y, model.predict_proba(X), labels=model.classes_))
    return float(root_mean_squared_error(y, model.predict(X)) / y.std())


def with_cpu_seconds(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def against_lightgbm(out: Path) -> Iterator[TextTable]:
    auto_elm("warm-up", *make_friedman1(50, random_state=0))  # imports are not a fit's to pay for
    rows, ratios, coverages = [], [], []
    for name in sorted(CLASSIFICATION + REGRESSION):
        X, X_test, y, y_test = split(name)
        rival, rival_time = with_cpu_seconds(partial(tuned_lightgbm, name, X, y))
        model, own_time = with_cpu_seconds(partial(auto_elm, name, X, y))
        rival_loss, own_loss = (loss(name, each, X_test, y_test) for each in (rival, model))
        ratios.append((own_loss / rival_loss, own_time / rival_time))
        figures = rival_loss, own_loss, ratios[-1][0], rival_time, own_time, ratios[-1][1]
        rows.append([name, *map(format, figures, [".3f"] * 3 + [".1f"] * 2 + [".2f"])])
        if name in REGRESSION:
            ends = [model.predict_interval(X_test, coverage).T for coverage in COVERAGES]
            shares = [np.mean((low <= y_test) & (y_test <= high)) for low, high in ends]
            coverages.append([name, *(f"{share:.1%}" for share in shares)])
    loss_ratio, time_ratio = gmean(ratios)
    rows.append(["geometric mean", "", "", f"{loss_ratio:.3f}", "", "", f"{time_ratio:.2f}"])
    columns = ["LightGBM loss", "AutoELM loss", "ratio", "LightGBM, s", "AutoELM, s", "ratio"]
    yield TextTable(["table", *columns], rows)
    yield TextTable(["table", *(f"asked {coverage:.0%}" for coverage in COVERAGES)], coverages)


def threads(out: Path) -> Iterator[TextTable]:
    auto_elm("warm-up", *make_friedman1(50, random_state=0))
    rows = []
    for name in ("cells", "magic", "power_plant", "diamonds"):
        X, _, y, _ = split(name)
        one, two = best_of({str(n): partial(auto_elm, name, X, y, n) for n in (1, 2)}, 5).values()
        matrix = fastelm.TableEncoder().fit_transform(X)
        predict = partial(auto_elm(name, matrix, y, 2).predict, matrix[:1])
        latency = best_of({"row": predict}, 0.2)["row"]
        rows.append([name, f"{one:.1f} s", f"{one / two:.2f}x", f"{1e3 * latency:.2f} ms"])
    yield TextTable(["table", "one thread", "two", "one row of an array"], rows)


def grow(n_rows: int) -> list[str]:
    X, y = make_friedman1(n_rows, 20, noise=1, random_state=0)
    model = fastelm.AutoELMRegressor(random_state=0, n_threads=2)
    before = reset_peak()
    elapsed = seconds(partial(model.fit, X, y))
    added = (peak_bytes() - before) / 1e6
    X_test, y_test = make_friedman1(10_000, 20, noise=0, random_state=1)
    error = root_mean_squared_error(y_test, model.predict(X_test))
    return [f"{n_rows:,}", f"{elapsed:.1f} s", f"{added:.0f} MB", f"{error:.3f}"]


def growth(out: Path) -> Iterator[TextTable]:
    rows = [in_new_process(grow, n_rows) for n_rows in (10_000, 100_000, 1_000_000)]
    yield TextTable(["rows", "fit, two threads", "memory beyond X", "RMSE without the noise"], rows)
