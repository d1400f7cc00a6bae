"""The scores that `fastelm fit` prints, from rows that neither the fit nor the tuning saw."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.preprocessing import maxabs_scale
from sklearn.utils.validation import has_fit_parameter

from fastelm._cli.terminal import say
from fastelm._files import Examples
from fastelm._model.copies import related_rows
from fastelm._model.fitted import Model
from fastelm._model.scaling import Scaler
from fastelm._model.targets import Targets
from fastelm._runtime.team import team
from fastelm._selection.formulas import Tested
from fastelm._selection.held_out import hold_out
from fastelm._selection.metrics import Metric

_SHUFFLED_ROWS, _MOST_SHUFFLED_COLUMNS = 500, 300
_SAMPLED_ROWS = 5000
_FEW_TWINS = 0.1  # rows equal to a given one, if the columns were independent


@dataclass
class HeldOut:
    """`scores` maps "model", "linear" and "constant" to a value, or None, for each metric.

    `confusion` counts rows by true class and then predicted class. `reliance` is each input
    column's share of the change in the outputs when one column at a time is shuffled.
    """

    n_rows: int
    scores: dict[str, dict[str, float | None]]
    confusion: np.ndarray | None
    reliance: np.ndarray | None


def assess(
    estimator: Any, examples: Examples, metrics: list[Metric], share: float, seed: int
) -> HeldOut | None:
    """Fit a copy of `estimator` and two simple rivals to some rows, and score them on the rest."""
    targets = metrics[0].targets
    train, test = hold_out(
        share, targets, examples.groups, _copies(examples, estimator.n_threads), seed
    )
    lone_class = targets.classes is not None and np.ptp(targets.values[train]) == 0
    if len(test) < 2 or len(train) < 4 or lone_class:
        warnings.warn("there are too few rows for a held-out score", stacklevel=2)
        return None
    say(f"Fitting on {len(train)} rows, to score on the other {len(test)}")
    model = fit_rows(clone(estimator), examples, train).__fastelm_model__()
    with warnings.catch_warnings(action="ignore"):  # the file's own faults have been told
        X = model.encoding.apply(examples.table)
        compute = model.outputs if targets.classes is None else model.probabilities
        answers = {"model": compute(X[test], estimator.n_threads)}
        answers |= _rivals(model, X, targets, train, test, estimator)
        if targets.classes is not None:  # whole groups may have held every row of some class
            seen = np.unique(targets.values[train])
            answers = {k: v @ np.eye(len(targets.classes))[seen] for k, v in answers.items()}
        tested = Tested(test, np.array([len(test)]))
        scores = {
            name: {metric.name: _score(metric, outputs, tested) for metric in metrics}
            for name, outputs in answers.items()
        }
    confusion = None
    if targets.classes is not None:
        confusion = np.zeros((len(targets.classes),) * 2, int)
        np.add.at(confusion, (targets.values[test], answers["model"].argmax(axis=1)), 1)
    knows = hasattr(estimator, "effort")  # AutoELM gives its own importances
    return HeldOut(len(test), scores, confusion, None if knows else _reliance(model, X[test], seed))


def fit_rows(estimator: Any, examples: Examples, rows: np.ndarray | slice) -> Any:
    extra = {} if examples.weights is None else {"sample_weight": examples.weights[rows]}
    if examples.groups is not None and has_fit_parameter(estimator, "groups"):
        extra["groups"] = examples.groups[rows]
    with warnings.catch_warnings():
        # The encoder has given its warnings about this file once already.
        warnings.filterwarnings("ignore", re.escape(f"{examples.table.source}: "))
        return estimator.fit(examples.table[rows], examples.y[rows], **extra)


def _copies(examples: Examples, n_threads: int | None) -> np.ndarray:
    """For each row, the row that stands for it and its copies."""
    X, every_row = examples.X, np.arange(len(examples.y))
    if examples.groups is not None or _repeats_by_chance(X, examples.encoding.sources):
        return every_row
    with team(n_threads) as t:
        copies = related_rows(X, t).leaders
    if n_copies := np.count_nonzero(copies != every_row):
        say(f"Keeping {n_copies} repeated or nearly repeated rows on the side of their originals")
    return copies


def _repeats_by_chance(X: Any, sources: np.ndarray) -> bool:
    """Whether the columns have so few values that a new row, too, will often equal an old one.

    Such equal rows are separate observations, and a model is right to learn from them.
    """
    if sparse.issparse(X):
        return False
    sample, expected_twins = X[:: -(-len(X) // _SAMPLED_ROWS)], float(len(X))
    for source in np.unique(sources):
        counts = np.unique(sample[:, sources == source], axis=0, return_counts=True)[1]
        expected_twins *= np.sum(counts * (counts - 1)) / len(sample) ** 2
        if expected_twins < _FEW_TWINS:
            return False
    return True


def _rivals(
    model: Model, X: Any, targets: Targets, train: np.ndarray, test: np.ndarray, estimator: Any
) -> dict[str, np.ndarray]:
    """The probabilities or predictions of a linear model and of a constant, (test rows, M)."""
    if sparse.issparse(X):
        X = maxabs_scale(X)
    else:
        with team(estimator.n_threads) as t:
            X = Scaler.fit(X[train], "robust", t, None, model.encoding.indicators).transform(X)
    y = targets.values[train]
    if targets.classes is None:
        linear = Ridge() if sparse.issparse(X) else RidgeCV(np.logspace(-3, 4, 8))
        rivals = {"linear": linear, "constant": DummyRegressor()}
        return {
            name: each.fit(X[train], y).predict(X[test]).reshape(len(test), -1)
            for name, each in rivals.items()
        }
    weight = estimator.class_weight
    if isinstance(weight, dict):
        weight = {code: weight.get(targets.classes[code], 1) for code in np.unique(y)}
    linear = LogisticRegression(max_iter=200, class_weight=weight)
    rivals = {"linear": linear, "constant": DummyClassifier()}
    return {name: each.fit(X[train], y).predict_proba(X[test]) for name, each in rivals.items()}


def _score(metric: Metric, outputs: np.ndarray, tested: Tested) -> float | None:
    """None where the held-out rows leave a metric undefined, as by lacking a class."""
    try:
        score = metric.scores(outputs[None], tested, calibrations=[np.asarray]).item()
    except ValueError:
        return None
    return score if np.isfinite(score) else None


def _reliance(model: Model, X: Any, seed: int) -> np.ndarray | None:
    encoding, rng = model.encoding, np.random.default_rng(seed)
    if len(encoding.features) > _MOST_SHUFFLED_COLUMNS:
        return None
    X = X[rng.permutation(X.shape[0])[:_SHUFFLED_ROWS]]
    X = X.toarray() if sparse.issparse(X) else X
    usual, changes = model.outputs(X), np.zeros(len(encoding.inputs))
    for column in np.unique(encoding.sources):
        shuffled = np.where(encoding.sources == column, np.roll(X, 1, axis=0), X)
        changes[column] = np.abs(model.outputs(shuffled) - usual).mean()
    return changes / changes.sum() if changes.any() else None
