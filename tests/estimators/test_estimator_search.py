"""ELMClassifierCV and ELMRegressorCV."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score

from fastelm import Activation, ELMClassifier, ELMClassifierCV, ELMRegressor, ELMRegressorCV, _core
from naive_models import class_data, hidden_of, regression_data, ridge

SMALL = {"activation": "mish", "weight_scale": 0.5, "dropout": 0, "random_state": 0}


def assert_scores_are_those_of_refits(search, model, X, y, auto=False, **options):
    results = search.cv_results_
    for row, params in enumerate(results["params"]):
        model.set_params(**params | ({"alpha": "auto"} if auto else {}), random_state=0)
        expected = cross_val_score(model, X, y, **options)
        scores = [results[f"split{k}_test_score"][row] for k in range(len(expected))]
        assert_allclose(scores, expected, rtol=1e-6, atol=1e-8)
    assert search.best_score_ == pytest.approx(results["mean_test_score"].max())


@pytest.mark.parametrize("cv", [3, TimeSeriesSplit(2)])
def test_every_candidate_scores_as_its_own_refit(cv):
    X, T = regression_data(60)
    activations = ["relu", Activation("elu", a=0.5)]
    grid = {"alpha": [0, 0.1], "dropout": [0, 0.05], "weight_scale": "auto"}
    search = ELMRegressorCV([5, 12, 90], activations, **grid, cv=cv, random_state=0).fit(X, T)
    assert len(pd.DataFrame(search.cv_results_)) == 24
    assert_scores_are_those_of_refits(search, ELMRegressor(), X, T, cv=cv)
    refit = ELMRegressor(**search.best_params_, random_state=0).fit(X, T)
    assert_array_equal(search.predict(X), refit.predict(X))


# Dual, small folds and large folds, with a sample that holds all the rows and one that does not.
@pytest.mark.parametrize(("n_rows", "widths"), [(60, [4, 30, 90]), (1100, [6, 200])])
@pytest.mark.parametrize("intercept", [False, True])
def test_many_folds_share_one_fit_and_score_as_refits(n_rows, widths, intercept, monkeypatch):
    X, T = regression_data(n_rows)
    weights = np.random.default_rng(1).uniform(0.2, 3, n_rows) * (np.arange(n_rows) != 7)
    cv = KFold(12, shuffle=True, random_state=0)
    settings = SMALL | {"alpha": [0.01, 1], "scale": None, "fit_intercept": intercept, "cv": cv}
    with monkeypatch.context() as patch:
        patch.delattr(_core, "try_layer")
        shared = ELMRegressorCV(widths, **settings).fit(X, T, weights).cv_results_
    monkeypatch.setattr(_core, "shares_folds", lambda *arguments: False)
    separate = ELMRegressorCV(widths, **settings).fit(X, T, weights).cv_results_
    for name in (f"split{k}_test_score" for k in range(12)):
        assert_allclose(shared[name], separate[name], rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("n_hidden", [4, 30, 90])
def test_many_folds_share_the_penalty_of_expected_dropout(n_hidden):
    X, T = regression_data(60)
    settings = SMALL | {"dropout": 0.1, "scale": None, "cv": 15}
    search = ELMRegressorCV(n_hidden, scoring="neg_mean_squared_error", **settings).fit(X, T)
    H, errors = hidden_of(search, X), []
    for train, test in KFold(15).split(X):
        B, c = ridge(H[train], T[train], (H**2).sum(axis=0) / 9)
        errors.append(np.mean((H[test] @ B + c - T[test]) ** 2))
    assert search.best_score_ == pytest.approx(-np.mean(errors))


@pytest.mark.parametrize("activation", ["identity", "tanh"])
def test_many_folds_without_a_penalty_score_as_refits(activation):
    X, T = regression_data(60)
    settings = SMALL | {"alpha": 0, "activation": activation, "scale": None, "cv": 12}
    for n_hidden in (8, 57, 90):
        search = ELMRegressorCV(n_hidden, **settings).fit(X, T)
        assert_scores_are_those_of_refits(search, ELMRegressor(scale=None), X, T, cv=12)


def shortfall(model, X, y):
    return -np.mean(model.predict(X) != y) - 1e-3 * model.n_hidden


@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "balanced_accuracy",
        "roc_auc",
        "neg_log_loss",
        make_scorer(fbeta_score, beta=2, pos_label="no"),
        shortfall,
    ],
)
def test_scoring_is_honoured(scoring):
    X, y = class_data(90, n_classes=2)
    y = np.array(["yes", "no"])[y]
    search = ELMClassifierCV([6, 70], class_weight="balanced", cv=3, scoring=scoring, **SMALL)
    model = ELMClassifier(class_weight="balanced")
    assert_scores_are_those_of_refits(search.fit(X, y), model, X, y, True, cv=3, scoring=scoring)


@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc_ovr", "neg_log_loss", shortfall])
def test_scoring_without_cv(scoring):
    X, y = class_data(150)
    search = ELMClassifierCV([1, 20], scoring=scoring, **SMALL).fit(X, y)
    assert search.best_params_["n_hidden"] == 20
    assert (search.cv_results_["std_test_score"] > 0).all()


def copied_random_labels():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    X = rng.normal(size=(40, 8))[groups] + 1e-3 * rng.normal(size=(160, 8))
    y = rng.integers(0, 2, 40)[groups]
    return X, y, groups


def test_near_copies_are_left_out_together_or_draw_a_warning():
    X, y, _ = copied_random_labels()
    assert ELMClassifierCV(100, scoring="accuracy", **SMALL).fit(X, y).best_score_ < 0.75
    with pytest.warns(UserWarning, match="nearly equal row among the training rows"):
        ELMClassifierCV(100, cv=KFold(5, shuffle=True, random_state=0), **SMALL).fit(X, y)


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(4)])
def test_groups_keep_near_copies_together(cv):
    X, y, groups = copied_random_labels()
    assert ELMClassifierCV(100, cv=cv, **SMALL).fit(X, y, groups=groups).best_score_ < 0.75


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_groups_are_never_ignored():
    X, y = class_data(60)
    with pytest.raises(ValueError, match="both sides"):
        ELMClassifierCV(10, cv=KFold(3)).fit(X, y, groups=np.arange(60) % 10)


@pytest.mark.parametrize("cv", [None, 5])
def test_one_standard_error_takes_the_narrowest_model_that_is_as_good(cv):
    X, T = regression_data(150)
    search = ELMRegressorCV(
        [2, *range(10, 60, 5), *range(60, 80), 150], cv=cv, one_standard_error=True, **SMALL
    )
    table = pd.DataFrame(search.fit(X, T).cv_results_)
    best = table.loc[table.mean_test_score.idxmax()]
    error = best.std_test_score / np.sqrt((cv or 10) - 1)
    narrowest = table[table.mean_test_score >= best.mean_test_score - error].param_n_hidden.min()
    assert 2 < search.best_params_["n_hidden"] == narrowest < best.param_n_hidden


def test_the_defaults_vary_every_setting_and_fit_well():
    X, y = make_friedman1(1200, noise=1, random_state=0)
    search = ELMRegressorCV(random_state=0).fit(X[:200], y[:200])
    table = pd.DataFrame(search.cv_results_["params"])
    assert list(table) == ["activation", "n_hidden", "weight_scale", "alpha", "dropout"]
    assert (table.nunique() > 2).all()
    assert table.dropout.min() == 0
    assert search.alpha_ == search.best_params_["alpha"]
    assert search.score(X[200:], y[200:]) > 0.75


def test_a_large_table_is_widened_with_a_doubled_penalty_while_that_helps():
    X = np.random.default_rng(0).normal(size=(1600, 50))
    y = X[:, 0] * X[:, 1] > 0
    settings = {"activation": "mish", "weight_scale": 0.1, "dropout": 0, "random_state": 0}
    results = ELMClassifierCV(**settings).fit(X, y).cv_results_
    alphas = dict(zip(results["param_n_hidden"], results["param_alpha"], strict=True))
    assert sorted(alphas) == [125, 250, 500, 1000, 2000, 4000]
    assert alphas[4000] == 2 * alphas[2000] == 4 * alphas[1000]
    # A linear model gains nothing from more neurons than features.
    results = ELMClassifierCV(**settings | {"activation": "identity"}).fit(X, y).cv_results_
    assert 4000 not in results["param_n_hidden"]


@pytest.mark.parametrize("method", ["expected", "sampled"])
def test_dropout_is_chosen_only_where_it_helps(method):
    X, T = regression_data(100)
    settings = SMALL | {"alpha": 0, "dropout": [0, 0.05], "dropout_method": method, "cv": 5}
    assert ELMRegressorCV(80, **settings).fit(X, T).best_params_["dropout"] == 0.05
    exact = ELMRegressorCV(8, **settings | {"activation": "identity"}).fit(X, X.sum(axis=1))
    assert exact.best_params_["dropout"] == 0


def test_a_candidate_that_overflows_is_reported_and_never_wins():
    X, y = class_data(60)
    search = ELMClassifierCV(10, ["max_elu", "tanh"], weight_scale=1e4, dropout=0)
    with pytest.warns(FitFailedWarning, match=r"1 of 2 candidates failed.*overflow"):
        search.fit(X, y)
    assert search.best_params_["activation"] == "tanh"
    assert np.isnan(search.cv_results_["mean_test_score"][0])


def test_a_large_table_is_judged_on_a_sample_and_threads_change_nothing():
    X, y = class_data(7000)
    one, two = (
        ELMClassifierCV([3, 40], ["mish", "sine"], random_state=0, n_threads=n).fit(X, y)
        for n in (1, 2)
    )
    assert one.best_params_["n_hidden"] == 40
    assert_array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"alpha": []}, ValueError, "alpha is empty"),
        ({"scoring": "goodness"}, ValueError, "get_scorer_names"),
        ({"cv": [([0, 1], [99])]}, ValueError, "indices into the 30 rows"),
        ({"n_hidden": range(1, 10**9)}, MemoryError, "widths"),
        ({"n_hidden": range(1, 2000), "alpha": range(1000)}, MemoryError, "shorten"),
    ],
)
def test_refusals(settings, error, message):
    with pytest.raises(error, match=message):
        ELMClassifierCV(**settings).fit(*class_data(30))
