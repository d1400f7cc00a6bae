"""AutoELM as an estimator: scikit-learn's checks, weights, threads, files and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils import estimator_checks

import fastelm
from fastelm import AutoELMClassifier, AutoELMRegressor
from fastelm._runtime import resources

KINDS = [AutoELMClassifier, AutoELMRegressor]


def quick(kind, **arguments):
    return kind(**{"effort": 0.1, "random_state": 0, "n_threads": 1} | arguments)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def examples(kind, n_rows=150, n_columns=4):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    y = np.sin(2 * X[:, 0]) + (X[:, 1] > 0) * X[:, 2] + 0.2 * random.normal(size=n_rows)
    return X, np.digitize(y, [-0.5, 0.5]) if kind is AutoELMClassifier else y


@estimator_checks.parametrize_with_checks([kind(effort=0.05, n_threads=1) for kind in KINDS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_is_a_repeated_row_and_the_order_is_no_matter(kind):
    X, y = examples(kind)
    random = np.random.default_rng(1)
    weights = random.integers(0, 4, len(y))
    repeated = random.permutation(np.repeat(np.arange(len(y)), weights))
    weighted = quick(kind).fit(X, y, weights)
    assert_allclose(outputs(weighted, X), outputs(quick(kind).fit(X[repeated], y[repeated]), X))
    assert not np.allclose(outputs(weighted, X), outputs(quick(kind).fit(X, y), X), atol=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_is_the_same_on_two_threads_and_each_row_stands_alone(kind):
    X, y = examples(kind, 2800)
    one, two = (quick(kind, n_threads=n).fit(X, y) for n in (1, 2))
    assert_array_equal(outputs(one, X), outputs(two, X))
    assert_array_equal(outputs(one, X[7:8]), outputs(one, X)[7:8])


@pytest.mark.parametrize("n_columns", [6, 600])
def test_sparse_rows_give_the_dense_model(n_columns):
    X, y = examples(AutoELMRegressor, 80, n_columns)
    X[np.abs(X) < 0.5] = 0
    dense, compressed = (quick(AutoELMRegressor).fit(each, y) for each in (X, sparse.csr_array(X)))
    assert_allclose(compressed.predict(sparse.csr_array(X)), dense.predict(X), atol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_a_raw_table_is_saved_loaded_and_credited_by_its_own_columns(kind, tmp_path):
    random = np.random.default_rng(0)
    shop = random.choice(["north", "south", "east"], 300)
    table = pd.DataFrame(
        {
            "noise": np.where(random.random(300) < 0.2, np.nan, random.normal(size=300)),
            "shop": shop,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, 300), "D"),
            "size": random.normal(size=300),
        }
    )
    y = 2.0 * (shop == "south") + np.abs(table["size"]) * 1.5
    y = y > 1.6 if kind is AutoELMClassifier else y
    model, other = (quick(kind, random_state=seed).fit(table, y) for seed in (0, 1))
    assert model.feature_importances_.sum() == pytest.approx(1)
    shares = model.feature_importances_ + other.feature_importances_
    assert shares[[1, 3]].min() > 3 * shares[[0, 2]].max()

    fastelm.save(model, tmp_path / "model.elm")
    for copy in (fastelm.load(tmp_path / "model.elm"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(outputs(copy, table[table.columns[::-1]]), outputs(model, table))
        assert_array_equal(copy.feature_importances_, model.feature_importances_)
        if kind is AutoELMRegressor:
            assert_array_equal(copy.predict_interval(table), model.predict_interval(table))


def test_the_units_of_the_targets_and_columns_are_no_matter():
    X, y = examples(AutoELMRegressor)
    plain = quick(AutoELMRegressor).fit(X, y)
    huge = quick(AutoELMRegressor).fit(X, y * 2.0**600)
    assert_allclose(huge.predict(X) / 2.0**600, plain.predict(X), atol=1e-12)
    for factor in (1e-200, 1e200):
        assert quick(AutoELMRegressor).fit(X * factor, y).score(X * factor, y) > 0.8


def test_class_weights_move_the_probabilities():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.arange(200) < 20
    for class_weight, share in ((None, 0.1), ("balanced", 0.5), ({True: 3, False: 1}, 0.25)):
        model = quick(AutoELMClassifier, class_weight=class_weight).fit(X, y)
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(share, abs=0.05)


def test_rows_that_tell_nothing_give_a_constant():
    X = np.ones((6, 2))
    assert_allclose(quick(AutoELMRegressor).fit(X, np.arange(6.0)).predict(X), 2.5)
    assert_allclose(quick(AutoELMRegressor).fit(np.eye(6), np.full(6, 7.0)).predict(np.eye(6)), 7)
    model = quick(AutoELMClassifier).fit(X, [0, 0, 0, 0, 1, 1])
    assert_allclose(model.predict_proba(X)[:, 1], 1 / 3)
    assert_array_equal(model.feature_importances_, [0.5, 0.5])


@pytest.mark.parametrize("effort", [0, -1, np.nan, 1e9, "high", True, None])
def test_a_bad_effort_is_refused(effort):
    with pytest.raises(ValueError, match="effort must be a number"):
        AutoELMRegressor(effort=effort).fit(*examples(AutoELMRegressor))


def test_a_fit_beyond_the_memory_is_refused_before_it_starts(monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 2e8)
    with pytest.raises(MemoryError, match=r"this fit needs about .* or a lower effort"):
        quick(AutoELMRegressor, effort=100).fit(*examples(AutoELMRegressor, 5000))


def test_other_refusals():
    X, y = examples(AutoELMRegressor, 30)
    with pytest.raises(ValueError, match="one group"):
        quick(AutoELMRegressor).fit(X, y, groups=np.zeros(30))
    with pytest.raises(ValueError, match="weight of zero"):
        quick(AutoELMClassifier, class_weight={0: 0, 1: 0}).fit(X, np.arange(30) % 2)
    with pytest.raises(ValueError, match="one target"):
        quick(AutoELMRegressor).fit(X, X[:, :2]).predict_interval(X)
    model = quick(AutoELMRegressor).fit(X, y)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, 90)
    with pytest.warns(UserWarning, match="too few"):
        assert np.isinf(model.predict_interval(X, 0.99)).all()
