"""`fastelm fit`'s fits: the one that is scored, and the one that is saved."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fastelm._model.targets import Targets
from fastelm._selection.metrics import Metric
from fastelm._tools.cli.assessment import HeldOut, assess
from fastelm._tools.cli.terminal import say
from fastelm._tools.cli.trial import Trial, folds_in_time
from fastelm._tools.files import Examples


def fit_and_score(
    estimator: Any, examples: Examples, trial: Trial | None, metrics: list[Metric]
) -> tuple[Any, int, HeldOut | None]:
    """Return the estimator to save, the number of rows that it was fitted to, and its scores.

    The scores of a fit to some rows stand for the fit to all, unless that one is clearly worse on
    the held-out rows, although it has trained on them. Then the one that was scored is saved.
    """
    if trial is None or trial.train is examples:
        final = _fitted_to_all(estimator, examples, metrics[0].targets)
        return final, len(examples.y), assess(final, trial, metrics) if trial else None
    scored = _fitted(estimator, trial.train, trial.train_targets)
    held = assess(scored, trial, metrics)
    final = _fitted_to_all(estimator, examples, metrics[0].targets)
    if not held.is_clearly_better_than(final.__fastelm_model__(), estimator.n_threads):
        return final, len(examples.y), held
    warnings.warn(
        f"the fit to all rows came out clearly worse than the one that was scored, so that one is "
        f"saved: it has seen {len(trial.train.y)} of the {len(examples.y)} rows",
        stacklevel=2,
    )
    return scored, len(trial.train.y), held


def _fitted_to_all(estimator: Any, examples: Examples, targets: Targets) -> Any:
    say(f"Fitting on all {len(examples.y)} rows")
    return _fitted(estimator, examples, targets)


def _fitted(estimator: Any, examples: Examples, targets: Targets) -> Any:
    estimator = clone(estimator)
    if isinstance(weights := getattr(estimator, "class_weight", None), dict):
        present = set(np.unique(examples.y).tolist())  # a split may have taken all of some class
        estimator.set_params(class_weight={k: v for k, v in weights.items() if k in present})
    if hasattr(estimator, "cv"):
        seed, n_threads = estimator.random_state, estimator.n_threads
        if folds := folds_in_time(examples, targets, estimator.cv, seed, n_threads):
            estimator.set_params(cv=folds)
    extra = {} if examples.weights is None else {"sample_weight": examples.weights}
    if examples.groups is not None and has_fit_parameter(estimator, "groups"):
        extra["groups"] = examples.groups
    # The encoder has given its notes and warnings about this file once already.
    return estimator.fit(replace(examples.table, quiet=True, notes=[]), examples.y, **extra)
