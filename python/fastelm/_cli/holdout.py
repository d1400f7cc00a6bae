"""The score that `fastelm fit` prints, from rows that neither the fit nor the tuning saw."""

import difflib
import warnings
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from fastelm._cli.terminal import say
from fastelm._files import Examples

# These take the label 1 for the positive class, unless they are told another.
_TWO_CLASS_METRICS = ("f1", "precision", "recall", "jaccard", "average_precision")


def named_scorer(name: str, y: np.ndarray, classify: bool) -> Any:
    """Return scikit-learn's scorer. As in a sweep, the later of two labels is the positive one."""
    if name not in metrics.get_scorer_names():
        close = difflib.get_close_matches(name.lower(), metrics.get_scorer_names(), cutoff=0.4)
        hint = f"; the nearest are {', '.join(close)}" if close else ""
        raise ValueError(f"--scoring {name} is not one of scikit-learn's metrics{hint}")
    labels = np.unique(y).tolist()
    scorer = metrics.get_scorer(name)
    if name in _TWO_CLASS_METRICS and len(labels) == 2 and 1 not in labels:
        method = "predict_proba" if name == "average_precision" else "predict"
        function = getattr(metrics, f"{name}_score")
        scorer = metrics.make_scorer(function, response_method=method, pos_label=labels[-1])

    # A metric that cannot score a constant answer would fail after the work, not before it.
    nothing = np.zeros((len(y), 1))
    constant = DummyClassifier() if classify else DummyRegressor()
    try:
        with warnings.catch_warnings(action="ignore"):
            scorer(constant.fit(nothing, y), nothing, y)
    except (ValueError, AttributeError) as error:
        raise ValueError(f"--scoring {name} does not suit this target: {error}") from None
    return scorer


def held_out_score(
    model: Any, examples: Examples, classify: bool, scorer: Any, share: float, seed: int
) -> tuple[float | None, int]:
    """Return the score of a copy of `model` on a share of the rows, and the number of those."""
    if not share:
        return None, 0
    train, test = _split(examples, classify, share, seed)
    if len(test) < 2 or len(train) < 4:
        warnings.warn("there are too few rows for a held-out score", stacklevel=2)
        return None, 0
    say(f"Fitting on {len(train)} rows, to score on the other {len(test)}")
    trial = fit_rows(clone(model), examples, train)
    score = float(scorer(trial, examples.X[test], examples.y[test]))
    return score if np.isfinite(score) else None, len(test)


def fit_rows(model: Any, examples: Examples, rows: np.ndarray | slice) -> Any:
    X, y = examples.X[rows], examples.y[rows]
    if examples.groups is not None and "cv" in model.get_params():
        return model.fit(X, y, groups=examples.groups[rows])
    return model.fit(X, y)


def _split(
    examples: Examples, classify: bool, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hold out whole groups, or else a share of each class that leaves it a training row."""
    n_rows, random = len(examples.y), np.random.default_rng(seed)
    if examples.groups is not None:
        groups = random.permutation(np.unique(examples.groups))
        n_held = min(max(1, round(share * len(groups))), len(groups) - 1)
        held = np.isin(examples.groups, groups[:n_held])
    else:
        held = np.zeros(n_rows, bool)
        strata = examples.y if classify else np.zeros(n_rows)
        for stratum in np.unique(strata):
            rows = random.permutation(np.flatnonzero(strata == stratum))
            held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
