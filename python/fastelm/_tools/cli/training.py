"""`fastelm fit`'s fits: the one that is scored, and the one that is saved."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fastelm._estimators.base import Predictor
from fastelm._estimators.cv import BaseSearch
from fastelm._model.targets import Targets
from fastelm._selection.metrics import Metric
from fastelm._tools.cli.assessment import HeldOut, assess
from fastelm._tools.cli.terminal import say
from fastelm._tools.cli.trial import Trial, folds_in_time
from fastelm._tools.files import Examples


class Fitted(NamedTuple):
    """The estimator to save, the number of rows that it was fitted to, and its scores."""

    estimator: Predictor
    n_trained: int
    held: HeldOut | None


def fit_and_score(
    estimator: Predictor, examples: Examples, trial: Trial | None, metrics: list[Metric]
) -> Fitted:
    """Fit to the trial's training rows and score that, and then fit to all the rows.

    The scores of a fit to some rows stand for the fit to all, unless that one is clearly worse on
    the held-out rows, although it has trained on them. Then the one that was scored is saved.
    """
    if trial is None or trial.train is examples:
        final = _fitted_to_all(estimator, examples, metrics[0].targets)
        return Fitted(final, len(examples.y), assess(final, trial, metrics) if trial else None)
    scored = _fitted(estimator, trial.train, trial.train_targets)
    held = assess(scored, trial, metrics)
    final = _fitted_to_all(estimator, examples, metrics[0].targets)
    if not held.is_clearly_better_than(final.__fastelm_model__(), estimator.n_threads):
        return Fitted(final, len(examples.y), held)
    warnings.warn(
        f"the fit to all rows came out clearly worse than the one that was scored, so that one is "
        f"saved: it has seen {len(trial.train.y)} of the {len(examples.y)} rows",
        stacklevel=2,
    )
    return Fitted(scored, len(trial.train.y), held)


def _fitted_to_all(estimator: Predictor, examples: Examples, targets: Targets) -> Predictor:
    say(f"Fitting on all {len(examples.y)} rows")
    return _fitted(estimator, examples, targets)


def _fitted(estimator: Predictor, examples: Examples, targets: Targets) -> Predictor:
    estimator = clone(estimator)
    if isinstance(weights := estimator.get_params().get("class_weight"), dict):
        present = set(np.unique(examples.y).tolist())  # a split may have taken all of some class
        estimator.set_params(class_weight={k: v for k, v in weights.items() if k in present})
    if isinstance(estimator, BaseSearch):
        seed, n_threads = estimator.random_state, estimator.n_threads
        if folds := folds_in_time(examples, targets, estimator.cv, seed, n_threads):
            estimator.set_params(cv=folds)
    extra = {} if examples.weights is None else {"sample_weight": examples.weights}
    if examples.groups is not None and has_fit_parameter(estimator, "groups"):
        extra["groups"] = examples.groups
    if examples.times and has_fit_parameter(estimator, "time"):
        times = examples.times.values
        if len(instants := np.unique(times[np.isfinite(times)])) > 1:
            # A row without a time counts as one of the earliest, which are never held out.
            extra["time"] = np.where(np.isfinite(times), times, instants[0])
    # The encoder has given its notes and warnings about this file once already.
    estimator.fit(replace(examples.table, quiet=True, notes=[]), examples.y, **extra)
    if isinstance(estimator, BaseSearch) and estimator.scoring:
        estimator.set_params(scoring=estimator.scoring.name)  # a file holds a name, and no Metric
    return estimator
