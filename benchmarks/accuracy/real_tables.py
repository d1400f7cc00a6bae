"""The twenty real tables, and AutoELM and its two rivals on one thread.

The tables are `<name>.csv.gz` files with the target last, in the folder that FASTELM_TABLES names.
docs/auto-results.md gives their sources. FASTELM_SPLIT chooses the split, and is 0 by default.
FASTELM_ONLY may name some of the tables, with commas between them.
"""

import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import fastelm

FIRST = (
    *("ames", "cells", "churn", "cpu_activity", "credit", "deliveries", "diamonds", "hpc_jobs"),
    *("letter", "magic", "power_plant", "puma32h"),
)
NEW = (
    *("adult", "amazon_access", "california", "flights", "house_sales", "mnist_5k"),
    *("motor_claims", "pol"),
)
CLASSIFICATION = (
    *("cells", "churn", "credit", "hpc_jobs", "letter", "magic"),
    *("adult", "amazon_access", "mnist_5k"),
)
SEED = int(os.environ.get("FASTELM_SPLIT", 0))


class Split(NamedTuple):
    X: Any
    X_test: Any
    y: Any
    y_test: Any
    classifies: bool


class Figures(NamedTuple):
    loss: float
    fit: float  # CPU seconds
    predict: float  # the same, for the test rows
    size: int  # the bytes of the saved model


def chosen(usual: tuple[str, ...] = FIRST + NEW) -> tuple[str, ...]:
    names = tuple(filter(None, os.environ.get("FASTELM_ONLY", "").split(",")))
    if unknown := set(names) - {*FIRST, *NEW}:
        raise SystemExit(f"FASTELM_ONLY names {sorted(unknown)}; the tables are {FIRST + NEW}")
    return names or usual


def read(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    if "FASTELM_TABLES" not in os.environ:
        raise SystemExit("set FASTELM_TABLES to the folder of the tables; see docs/auto-results.md")
    X = pd.read_csv(Path(os.environ["FASTELM_TABLES"]) / f"{name}.csv.gz")
    return X, X.pop(X.columns[-1]).to_numpy()


def split(name: str) -> Split:
    """70 to 30. For every model a date is a count of days, and a blank text is a category."""
    X, y = read(name)
    for column, cells in X.select_dtypes(exclude=["number", "bool"]).items():
        if cells.astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            since = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC")
            X[column] = since / pd.Timedelta(days=1)
        else:
            X[column] = cells.fillna("blank").astype("category")
    strata = y if name in CLASSIFICATION else None
    parts = train_test_split(X, y, test_size=0.3, random_state=SEED, stratify=strata)
    return Split._make([*parts, name in CLASSIFICATION])


def tuned_lightgbm(data: Split) -> Any:
    """The best of three tree sizes, each stopped early on a fifth of the rows, and refitted."""
    import lightgbm

    make = partial(
        lightgbm.LGBMClassifier if data.classifies else lightgbm.LGBMRegressor,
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
        data.X, data.y, test_size=0.2, random_state=0, stratify=data.y if data.classifies else None
    )
    trials = []
    for leaves in (7, 31, 127):
        stop = lightgbm.early_stopping(50, verbose=False)
        trial = make(num_leaves=leaves, n_estimators=2000)
        trial.fit(X_fit, y_fit, eval_set=[(X_held, y_held)], callbacks=[stop])
        trials.append((min(trial.best_score_["valid_0"].values()), leaves, trial.best_iteration_))
    _, leaves, trees = min(trials)
    return make(num_leaves=leaves, n_estimators=trees).fit(data.X, data.y)


def default_catboost(data: Split) -> Any:
    import catboost

    kind = catboost.CatBoostClassifier if data.classifies else catboost.CatBoostRegressor
    texts = list(data.X.select_dtypes("category"))
    model = kind(thread_count=1, verbose=0, allow_writing_files=False, cat_features=texts)
    return model.fit(data.X, data.y)


def auto_elm(data: Split, **settings: Any) -> Any:
    kind = fastelm.AutoELMClassifier if data.classifies else fastelm.AutoELMRegressor
    return kind(**{"random_state": 0, "n_threads": 1} | settings).fit(data.X, data.y)


def warm_up() -> None:
    """Imports are not a fit's to pay for."""
    fastelm.AutoELMRegressor().fit(*make_friedman1(50, random_state=0))


def with_cpu_seconds(call: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    least = np.inf
    for _ in range(repeats):
        start = time.process_time()
        result = call()
        least = min(least, time.process_time() - start)
    return result, least


def measure(
    fit: Callable[[Split], Any], save: Callable[[Any, str], object], data: Split, path: Path
) -> tuple[Any, Figures]:
    """The model is left at `path`."""
    model, fitting = with_cpu_seconds(partial(fit, data))
    predict = model.predict_proba if data.classifies else model.predict
    outputs, predicting = with_cpu_seconds(partial(predict, data.X_test), repeats=3)
    if data.classifies:
        loss = log_loss(data.y_test, outputs, labels=model.classes_)
    else:
        loss = root_mean_squared_error(data.y_test, outputs) / data.y_test.std()
    save(model, str(path))
    return model, Figures(float(loss), fitting, predicting, path.stat().st_size)


RIVALS: dict[str, tuple[Callable[[Split], Any], Callable[[Any, str], object]]] = {
    "lightgbm": (tuned_lightgbm, lambda model, path: model.booster_.save_model(path)),
    "catboost": (default_catboost, lambda model, path: model.save_model(path)),
}


def rival_figures(rival: str, name: str, data: Split, out: Path) -> Figures:
    """The rivals are slow, so their figures are kept in `out`. Delete them on another machine."""
    kept = out / "rivals" / f"{rival}-{name}-{SEED}.json"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        _, figures = measure(*RIVALS[rival], data, scratch := kept.with_suffix(".model"))
        scratch.unlink()
        kept.write_text(json.dumps(figures._asdict()))
    return Figures(**json.loads(kept.read_text()))
