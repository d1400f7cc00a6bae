"""Penalties, metrics, weights and the variants: a sweep scores the model that it hands back."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score

from fastelm import Activation, sweep

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4))
NUMBERS = 50 + np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=90)
CLASSES = np.where(X[:, 0] * X[:, 1] + 0.5 * rng.normal(size=90) > 0.4, "rare", "usual")
WEIGHTS = rng.choice([0, 0.5, 1, 3], 90)
SMALL = {"cv": 3, "random_state": 5}


def softsign(z):
    return z / (1 + np.abs(z))


def refitted(result, X, y, weights):
    """The best estimator's scores on the sweep's own folds, (folds,)."""
    scorer, scores = get_scorer(result.scoring), []
    for train, test in result.folds(0):
        rows = X.iloc if isinstance(X, pd.DataFrame) else X
        model = result.best_estimator().fit(rows[train], y[train], sample_weight=weights[train])
        scores.append(scorer(model, rows[test], y[test], sample_weight=weights[test]))
    return scores


def best_fits(result):
    fits, best = result.to_frame(), result.best
    chosen = (fits.activation == best.activation) & (fits.n_hidden == best.n_hidden)
    return fits.score[chosen & (fits.get("alpha", best.alpha) == best.alpha) & (fits.repeat == 0)]


@pytest.mark.parametrize("sharing", [{"scale": None}, {"scale_per_fold": True}], ids=str)
@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (NUMBERS, {"fit_intercept": True}),
        (NUMBERS, {"fit_intercept": True, "alpha": [0.01, 1], "sample_weight": WEIGHTS}),
        (NUMBERS, {"direct_links": True, "init": "normal", "alpha": 0.1}),
        (NUMBERS, {"init": "orthogonal", "activation": softsign, "fit_intercept": True}),
        (CLASSES, {"class_weight": "balanced", "sample_weight": WEIGHTS, "alpha": [0.1, 3]}),
        (CLASSES, {"class_weight": {"rare": 4}, "fit_intercept": True, "direct_links": True}),
    ],
)
def test_the_best_estimator_is_the_model_that_was_scored(y, settings, sharing):
    if y is CLASSES:
        settings = settings | {"scoring": "roc_auc"}  # accuracy would hide a small difference
    result = sweep(X, y, n_hidden=[3, 12, 200], **SMALL | settings | sharing)
    weights = settings.get("sample_weight", np.ones(90))
    assert_allclose(best_fits(result), refitted(result, X, y, weights), rtol=1e-7)


def test_a_grid_is_its_single_sweeps_side_by_side():
    grid = {"activation": ["tanh", "relu"], "n_hidden": [5, 30, 90], "n_repeats": 2, **SMALL}
    metrics = ["neg_mean_absolute_error", "r2"]
    result = sweep(X, NUMBERS, alpha=[10, 0, 0.1], scoring=metrics, **grid)
    fits, summary = result.to_frame(), result.summary()
    assert list(fits) == ["activation", "n_hidden", "alpha", "repeat", "fold", "score", *metrics]
    assert list(summary) == ["activation", "n_hidden", "alpha", "mean", "std", *metrics]
    assert_array_equal(fits["score"], fits[metrics[0]])
    for alpha in (0, 0.1, 10):
        for metric in metrics:
            single = sweep(X, NUMBERS, alpha=alpha, scoring=metric, **grid)
            assert_allclose(fits[metric][fits.alpha == alpha], single.scores.ravel(), rtol=1e-7)
            assert_allclose(summary[metric][summary.alpha == alpha], single.summary()["mean"], 1e-7)
    top, best = summary.loc[summary["mean"].idxmax()], pickle.loads(pickle.dumps(result.best))
    assert best == (*top[["activation", "n_hidden", "mean", "alpha"]], 1, 0)


def test_lists_of_one_keep_the_plain_shapes():
    result = sweep(X, NUMBERS, n_hidden=[5, 9], alpha=[2], scoring=["r2"], **SMALL)
    assert (result.scores.shape, result.best.alpha) == ((1, 2, 1, 3), 2)
    assert list(result.to_frame()) == ["activation", "n_hidden", "repeat", "fold", "score"]


def test_a_tie_goes_to_the_narrowest_model_and_then_the_largest_penalty():
    result = sweep(X, CLASSES, n_hidden=[5, 9], alpha=[1, 2], scoring=lambda *_: 1.0, **SMALL)
    assert (result.best.n_hidden, result.best.alpha) == (5, 2)


@pytest.mark.parametrize("cv", [4, ShuffleSplit(3, train_size=0.5, test_size=0.3)], ids=str)
@pytest.mark.parametrize(("y", "dummy"), [(NUMBERS, DummyRegressor), (CLASSES, DummyClassifier)])
def test_the_folds_pair_another_method_with_ours(y, dummy, cv):
    result = sweep(X, y, n_hidden=5, cv=cv, n_repeats=2, random_state=0)
    theirs = cross_val_score(dummy(), X, y, cv=result.folds())
    assert_allclose(theirs, result.constant_scores.ravel())


def test_a_raw_frame_is_encoded_as_the_estimator_encodes_it():
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(kind=CLASSES, paid=X[:, 2] > 0)
    result = sweep(frame, NUMBERS, n_hidden=[8, 20], alpha=0.1, scale_per_fold=True, **SMALL)
    assert_allclose(best_fits(result), refitted(result, frame, NUMBERS, np.ones(90)), rtol=1e-7)
    frame.loc[::7, "a"] = np.nan
    assert sweep(frame, NUMBERS, n_hidden=20, fit_intercept=True, **SMALL).best.score > 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": []}, "alpha must be a number"),
        ({"alpha": [1, -1]}, "alpha"),
        ({"scoring": ["r2", "r2"]}, "two metrics called r2"),
        ({"scoring": ["r2", "f1"]}, "'f1' does not suit"),
        ({"class_weight": "balanced"}, "class_weight is for classification"),
        ({"sample_weight": np.ones(89)}, "sample_weight has shape"),
        ({"sample_weight": np.arange(90) < 2}, "3 folds of 2 rows that have weight"),
        ({"sample_weight": np.arange(90) < 9, "cv": KFold(3)}, "only rows of weight zero"),
        ({"fit_intercept": "yes"}, "fit_intercept must be"),
        ({"init": "gaussian"}, "init"),
        ({"activation": [Activation.custom("f", f) for f in (np.sin, np.cos)]}, "two different"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        sweep(X, NUMBERS, n_hidden=5, **SMALL | settings)
