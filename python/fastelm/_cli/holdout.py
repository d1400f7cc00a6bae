"""The score that `fastelm fit` prints, from rows that neither the fit nor the tuning saw."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from fastelm._cli.terminal import say
from fastelm._files import Examples
from fastelm._selection.formulas import Tested
from fastelm._selection.metrics import Metric
from fastelm._selection.splits import hold_out


def held_out_score(
    estimator: Any, examples: Examples, metric: Metric, share: float, seed: int
) -> tuple[float | None, int]:
    """Return the score of a copy of `estimator` on a share of the rows, and the number of those."""
    if not share:
        return None, 0
    train, test = hold_out(share, metric.targets, examples.groups, seed)
    if len(test) < 2 or len(train) < 4:
        warnings.warn("there are too few rows for a held-out score", stacklevel=2)
        return None, 0
    say(f"Fitting on {len(train)} rows, to score on the other {len(test)}")
    trial = fit_rows(clone(estimator), examples, train).__fastelm_model__()
    outputs, tested = trial.outputs(examples.X[test]), Tested(test, np.array([len(test)]))
    score = metric.scores(outputs[None], tested, calibrations=[trial.readout.link]).item()
    return score if np.isfinite(score) else None, len(test)


def fit_rows(model: Any, examples: Examples, rows: np.ndarray | slice) -> Any:
    X, y = examples.X[rows], examples.y[rows]
    if examples.groups is not None and "cv" in model.get_params():
        return model.fit(X, y, groups=examples.groups[rows])
    return model.fit(X, y)
