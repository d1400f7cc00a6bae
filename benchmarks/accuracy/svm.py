"""The estimators' defaults against a tuned RBF support vector machine, on the same splits."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import fastelm
from benchmarks.accuracy.resources import seconds
from fastelm._tools.report.tables import TextTable

SPLITS = 5
CLASSIFICATION = (
    *("iris", "sonar", "ionosphere", "breast_cancer", "australian", "vehicle"),
    *("pima", "fertility", "wine_red", "dna", "musk"),
)
LARGER = {"dna": 2230, "musk": 4618, "dry_bean": 4000, "eye_state": 6000}  # the training rows
REGRESSION = {
    "diabetes": partial(datasets.load_diabetes, return_X_y=True),
    "friedman1": partial(datasets.make_friedman1, 1000, noise=1, random_state=0),
    "friedman2": partial(datasets.make_friedman2, 1000, noise=125, random_state=0),
    "friedman3": partial(datasets.make_friedman3, 1000, noise=0.1, random_state=0),
}


def tuned(machine: Any, n_features: int) -> Any:
    grid = {"C": [0.1, 1, 10, 100], "gamma": np.array([0.25, 1, 4]) / n_features}
    return make_pipeline(StandardScaler(), GridSearchCV(machine, grid, cv=5, n_jobs=-1))


def classification(name: str, seed: int) -> dict[str, float]:
    X, y = fastelm.load_dataset(name)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    default = fastelm.ELMClassifier(random_state=seed)
    models = {
        "plain, L = 100": fastelm.ELMClassifier(
            100, alpha=0, fit_intercept=False, random_state=seed
        ),
        "ELMClassifier": default,
        "ELMClassifierCV": fastelm.ELMClassifierCV(random_state=seed),
        "tuned SVC": tuned(SVC(), X.shape[1]),
    }
    times = {key: seconds(partial(model.fit, X, y)) for key, model in models.items()}
    calibrated = CalibratedClassifierCV(default).fit(X, y)
    return {
        **{key: 100 * model.score(X_test, y_test) for key, model in models.items()},
        "CV, s": times["ELMClassifierCV"],
        "SVC, s": times["tuned SVC"],
        "log loss": log_loss(y_test, default.predict_proba(X_test)),
        "by CalibratedClassifierCV": log_loss(y_test, calibrated.predict_proba(X_test)),
    }


def regression(name: str, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = train_test_split(*REGRESSION[name](), test_size=0.3, random_state=seed)
    models = {
        "ELMRegressor": fastelm.ELMRegressor(random_state=seed),
        "ELMRegressorCV": fastelm.ELMRegressorCV(random_state=seed),
        "tuned SVR": TransformedTargetRegressor(
            tuned(SVR(), X.shape[1]), transformer=StandardScaler()
        ),
    }
    times = {key: seconds(partial(model.fit, X, y)) for key, model in models.items()}
    scores = {key: model.score(X_test, y_test) for key, model in models.items()}
    return scores | {"CV, s": times["ELMRegressorCV"], "SVR, s": times["tuned SVR"]}


def against_svms(out: Path) -> Iterator[TextTable]:
    classification("iris", 0)  # starts joblib's workers, which is not the SVC's to pay for
    for score, names, forms in (
        (classification, CLASSIFICATION, [".1f"] * 4 + [".2f"] * 2 + [".3f"] * 2),
        (regression, REGRESSION, [".3f"] * 3 + [".2f"] * 2),
    ):
        runs = {name: pd.DataFrame([score(name, s) for s in range(SPLITS)]) for name in names}
        means = pd.DataFrame({name: run.mean() for name, run in runs.items()}).T
        means.loc["mean"] = means.mean()
        rows = [[name, *map(format, values, forms)] for name, *values in means.itertuples()]
        yield TextTable(["data", *means], rows)


def on_larger_sets(out: Path) -> Iterator[TextTable]:
    """`ELMClassifierCV()` against the tuned SVC, each tested on the remaining rows."""
    classification("iris", 0)
    rows = []
    for name, n_rows in LARGER.items():
        X, y = fastelm.load_dataset(name)
        X, X_test, y, y_test = train_test_split(X, y, train_size=n_rows, stratify=y, random_state=0)
        models = fastelm.ELMClassifierCV(random_state=0), tuned(SVC(), X.shape[1])
        times = [f"{seconds(partial(model.fit, X, y)):.1f}" for model in models]
        scores = [f"{100 * model.score(X_test, y_test):.1f}" for model in models]
        rows.append([name, f"{n_rows:,}", *scores, *times])
    yield TextTable(["data", "rows", "ELMClassifierCV", "tuned SVC", "CV, s", "SVC, s"], rows)


def auto_against_search(out: Path) -> Iterator[TextTable]:
    """AutoELM beside the tuned plain ELM, on the small sets."""
    kinds, means = (fastelm.ELMClassifierCV, fastelm.AutoELMClassifier), {}
    for name in CLASSIFICATION:
        data, runs = fastelm.load_dataset(name), []
        for seed in range(SPLITS):
            X, X_test, y, y_test = train_test_split(
                *data, test_size=0.3, stratify=data[1], random_state=seed
            )
            models = [kind(random_state=seed).fit(X, y) for kind in kinds]
            accuracies = [100 * model.score(X_test, y_test) for model in models]
            runs.append(accuracies + [log_loss(y_test, m.predict_proba(X_test)) for m in models])
        means[name] = np.mean(runs, axis=0)
    means["mean"] = np.mean(list(means.values()), axis=0)
    forms = [".1f"] * 2 + [".3f"] * 2
    rows = [[name, *map(format, values, forms)] for name, values in means.items()]
    yield TextTable(
        ["data", "CV, accuracy", "AutoELM, accuracy", "CV, log loss", "AutoELM, log loss"], rows
    )
