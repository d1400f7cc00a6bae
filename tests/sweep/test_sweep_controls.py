"""Weight scales, dropout and training scores: each point of the grid is the estimator's fit."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import ShuffleSplit

from fastelm import sweep
from test_sweep_axes import CLASSES, NUMBERS, SMALL, WEIGHTS, X

pytestmark = pytest.mark.filterwarnings("error")

AXES = {"alpha": [0, 0.5], "weight_scale": [0.5, "auto"], "dropout": [0, 0.02, 0.5]}
EVERYTHING = {**AXES, "return_train_score": True, **SMALL}


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (NUMBERS, {"scale": None}),
        (NUMBERS, {"scale": None, "sample_weight": WEIGHTS, "direct_links": True}),
        (NUMBERS, {"cv": ShuffleSplit(2, random_state=0), "scoring": "neg_median_absolute_error"}),
        (CLASSES, {"scale_per_fold": True, "scoring": "roc_auc", "class_weight": "balanced"}),
        (CLASSES, {"scale": None, "class_weight": {"rare": 4}, "fit_intercept": True}),
    ],
)
def test_every_fit_is_the_estimators(y, settings):
    result = sweep(X, y, "relu", [7, 300], **EVERYTHING | settings)
    estimator, scorer, folds = result.best_estimator(), get_scorer(result.scoring), result.folds()
    weights = settings.get("sample_weight")
    for fit in result.to_frame().itertuples():
        train, test = folds[fit.fold]
        own = {name: getattr(fit, name) for name in ("n_hidden", *AXES)}
        weighted = lambda rows: {} if weights is None else {"sample_weight": weights[rows]}  # noqa: E731
        model = clone(estimator).set_params(**own).fit(X[train], y[train], **weighted(train))
        expected = [scorer(model, X[rows], y[rows], **weighted(rows)) for rows in (test, train)]
        assert_allclose([fit.score, fit.train_score], expected, rtol=1e-6, atol=1e-9)


def test_the_grid_is_its_single_sweeps_and_training_scores_change_no_other():
    result = sweep(X, NUMBERS, ["tanh", "mish"], [7, 40], n_repeats=2, **EVERYTHING)
    assert result.scores.shape == result.train_scores.shape == (2, 2, 2, 2, 3, 2, 3)
    without = sweep(X, NUMBERS, ["tanh", "mish"], [7, 40], n_repeats=2, **AXES, **SMALL)
    assert_array_equal(without.scores, result.scores)
    assert without.train_scores is None
    point = {"alpha": 0.5, "weight_scale": ["auto"], "dropout": 0.02}
    single = sweep(X, NUMBERS, ["tanh", "mish"], [7, 40], n_repeats=2, **point, **SMALL)
    assert_allclose(single.scores, result.scores[:, :, 1, 1, 1], rtol=1e-9)
    assert list(single.summary()) == ["activation", "n_hidden", "mean", "std"]


def test_the_frames_have_a_column_for_each_axis():
    result = sweep(X, CLASSES, "tanh", [7, 40], scoring=["accuracy", "roc_auc"], **EVERYTHING)
    fits, keys = result.to_frame(), ["activation", "n_hidden", *AXES]
    further = ["train_score", "accuracy", "roc_auc", "train_accuracy", "train_roc_auc"]
    assert list(fits) == [*keys, "repeat", "fold", "score", *further]
    assert list(result.summary()) == [*keys, "mean", "std", *further]
    means = fits.groupby(keys, sort=False)[["score", *further]].mean()
    assert_allclose(result.summary()[["mean", *further]], means)


def test_the_best_has_every_axis():
    result = sweep(X, NUMBERS, ["tanh", "cosine"], [7, 40], **EVERYTHING)
    top = result.summary().loc[result.summary()["mean"].idxmax()]
    best, parameters = result.best, result.best_estimator().get_params()
    for name in ("activation", "n_hidden", *AXES):
        assert getattr(best, name) == parameters[name] == top[name]
    assert best.score == pytest.approx(top["mean"])
    assert "2 weight scales x 3 dropout rates" in repr(result)


def test_a_tie_goes_to_the_smoothest_model():
    apart = np.repeat([[-1.0], [1.0]], 15, axis=0) + X[:30, :1] / 99
    grid = {"weight_scale": ["auto", 2, 1], "dropout": [0.1, 0, 0.01], "alpha": [0.1, 0.2]}
    result = sweep(apart, np.arange(30) // 15, "tanh", [30, 20], **grid, **SMALL)
    assert (result.scores == 1).all()
    assert (result.weight_scales, result.dropouts.tolist()) == ((1, 2, "auto"), [0, 0.01, 0.1])
    best = result.best
    assert (best.n_hidden, best.alpha, best.weight_scale, best.dropout) == (20, 0.2, 1, 0.1)


def test_an_overflow_at_one_scale_spares_the_others():
    with pytest.warns(UserWarning, match="max_elu at weight_scale=10000 failed"):
        result = sweep(X, CLASSES, "max_elu", [7, 40], weight_scale=[1, 1e4], **SMALL)
    assert (result.failures, list(result.failed_scales)) == ({}, [("max_elu", 1e4)])
    alone = sweep(X, CLASSES, "max_elu", [7, 40], **SMALL)
    assert (result.best, result.expected_score) == (alone.best, alone.expected_score)
    assert np.isnan(result.scores[:, :, 1]).all()
    assert result.plot_surface(Figure().subplots()).get_ylabel() == "weight scale"
    with pytest.raises(ValueError, match="Every activation failed"):
        sweep(X, CLASSES, "max_elu", [7, 40], weight_scale=[1e4, 1e5], **SMALL)


def test_the_plots_pass_through_the_best():
    result = sweep(X, NUMBERS, "tanh", [7, 20, 40], **AXES, **SMALL)
    best, summary = result.best, result.summary()
    through = summary.query("alpha == @best.alpha and weight_scale == @best.weight_scale")
    plane = through.pivot(index="dropout", columns="n_hidden", values="mean")
    surface = result.plot_surface(Figure().subplots(), against="dropout")
    assert_allclose(surface.collections[0].get_array(), plane)
    assert_allclose(result.plot(Figure().subplots()).lines[0].get_ydata(), plane.loc[best.dropout])
    with pytest.raises(ValueError, match="against must be one of alpha, weight_scale, dropout"):
        result.plot_surface(against="n_hidden")


@pytest.mark.parametrize("values", [(0.1, 0.2), np.array([0.2, 0.1, 0.2]), pd.Series([0.1, 0.2])])
def test_any_sequence_is_an_axis(values):
    settings = sweep(X, NUMBERS, "tanh", 7, weight_scale=values, dropout=values, **SMALL).settings
    assert settings["weight_scale"] == settings["dropout"] == [0.1, 0.2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dropout": [0.1, 1]}, "at least 0 and below 1, not 1"),
        ({"dropout": "auto"}, "dropout"),
        ({"dropout": []}, "dropout .* empty"),
        ({"weight_scale": [1, 0]}, "weight_scale must be a positive number or 'auto', not 0"),
        ({"weight_scale": [[1, 2]]}, "weight_scale must be"),
        ({"weight_scale": []}, "weight_scale .* empty"),
        ({"return_train_score": "yes"}, "return_train_score must be True or False"),
    ],
)
def test_bad_values_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        sweep(X, NUMBERS, "tanh", 7, **settings)


@pytest.mark.filterwarnings("ignore:Only one class")
@pytest.mark.parametrize(
    ("y", "train", "scoring"),
    [
        (NUMBERS, [0], "r2"),
        (np.r_[-2, NUMBERS[1:] - 45], range(40), "neg_mean_squared_log_error"),
        (np.arange(90) % 2, range(0, 40, 2), "roc_auc"),
        (np.arange(90) % 3, [0, 1, 3, 4, 6, 7], "roc_auc_ovr"),
    ],
)
def test_a_metric_that_the_training_rows_leave_undefined_is_refused(y, train, scoring):
    settings = {"cv": [(list(train), np.arange(40, 90))], "scoring": scoring, "random_state": 0}
    assert np.isfinite(sweep(X, y, "tanh", 3, alpha=100, **settings).best.score)
    with pytest.raises(ValueError, match="training rows cannot be scored"):
        sweep(X, y, "tanh", 3, alpha=100, return_train_score=True, **settings)
