"""AutoELM's importances, against scikit-learn's permutation importance on test rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import permutation_importance

from fastelm import AutoELMClassifier, AutoELMRegressor


def fitted(X, y, kind=AutoELMRegressor, effort=0.2, n_threads=1, **fit):
    return kind(effort=effort, random_state=0, n_threads=n_threads).fit(X, y, **fit)


def assert_as_in_scikit_learn(X, y, kind=AutoELMRegressor, atol=0.06):
    half = len(X) // 2
    model = fitted(X[:half], y[:half], kind)
    scoring = "neg_log_loss" if kind is AutoELMClassifier else "neg_mean_squared_error"
    rises = permutation_importance(
        model, X[half:], y[half:], scoring=scoring, n_repeats=2, random_state=0
    ).importances_mean.clip(0)
    assert_allclose(model.feature_importances_, rises / rises.sum(), atol=atol)
    return model.feature_importances_


def test_a_column_that_bends_counts_beside_correlated_ones():
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 5))
    X[:, 1] = X[:, 0] + 0.4 * X[:, 1]
    y = X[:, 0] + X[:, 1] + 3 * np.cos(2 * X[:, 2]) + X[:, 3] * X[:, 0] + random.normal(size=5000)
    shares = assert_as_in_scikit_learn(X, y)
    assert shares.argmax() == 2
    assert shares[4] < 0.005


def test_many_categories_count_only_if_they_help():
    random = np.random.default_rng(0)
    shop, till = random.integers(120, size=(2, 5000))
    X = pd.DataFrame({"shop": [f"s{k}" for k in shop], "till": [f"t{k}" for k in till]})
    X["size"] = random.normal(size=5000)
    y = random.normal(size=120)[shop] + X["size"] + random.normal(size=5000)
    assert assert_as_in_scikit_learn(X, y)[1] < 0.01


@pytest.mark.parametrize("n_classes", [2, 6])
def test_classes(n_classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 4))
    score = X[:, 0] + 0.7 * X[:, 1] ** 2 + 0.5 * random.normal(size=4000)
    y = score > np.quantile(score, 0.96) if n_classes == 2 else pd.qcut(score, 6, labels=False)
    assert assert_as_in_scikit_learn(X, y, AutoELMClassifier, atol=0.08)[2:].max() < 0.02


def test_a_rare_flag_gets_its_share():
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(3000, 2)), np.arange(3000) % 100 == 0]
    shares = fitted(X, X[:, 0] + 10 * X[:, 2]).feature_importances_
    assert_allclose(shares, [0.5, 0, 0.5], atol=0.12)


def test_hundreds_of_useless_columns_get_little_between_them():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 700))
    y = 2 * X[:, 5] + X[:, -1] + 0.5 * random.normal(size=600)
    shares = fitted(X, y, effort=0.1).feature_importances_
    assert_allclose(shares[[5, -1]], [0.8, 0.2], atol=0.08)
    assert shares[[5, -1]].sum() > 0.97


def test_each_target_counts_in_its_own_spread():
    X = np.random.default_rng(0).uniform(size=(600, 3))
    shares = fitted(X, X[:, :2] * [1e6, 1e-6]).feature_importances_
    assert_allclose(shares, [0.5, 0.5, 0], atol=0.05)


def test_weights_count_and_threads_and_order_do_not():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    y, weights = np.where(X[:, 2] > 0, X[:, 0], X[:, 1]), np.where(X[:, 2] > 0, 9, 1)
    shares = fitted(X, y, sample_weight=weights).feature_importances_
    assert shares[0] == pytest.approx(9 * shares[1], rel=0.3)
    again = fitted(X[::-1], y[::-1], n_threads=2, sample_weight=weights[::-1])
    assert_array_equal(again.feature_importances_, shares)
