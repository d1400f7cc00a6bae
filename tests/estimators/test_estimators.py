"""The estimators as scikit-learn citizens: inputs, refusals and interruptions."""

import _thread
import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import fastelm
from fastelm import ELMClassifier, ELMClassifierCV, ELMRegressor, ELMRegressorCV, RandomLayer
from naive_models import class_data, regression_data

KINDS = [ELMClassifier, ELMRegressor, RandomLayer, ELMClassifierCV, ELMRegressorCV]


@estimator_checks.parametrize_with_checks([kind(n_threads=1) for kind in KINDS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_feature_names_are_checked(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind(20))


def test_pipeline_and_grid_search():
    X, T = regression_data(200)
    pipeline = make_pipeline(RandomLayer(40, random_state=0), Ridge(0.5)).fit(X, T)
    model = ELMRegressor(40, alpha=0.5, scale=None, random_state=0).fit(X, T)
    assert_allclose(pipeline.predict(X), model.predict(X))
    search = GridSearchCV(model, {"n_hidden": [1, 40]}, cv=3).fit(X, T)
    assert search.best_params_ == {"n_hidden": 40}


@pytest.mark.parametrize("kind", [*KINDS, fastelm.KernelELMRegressor])
def test_fitted_weights_cannot_be_assigned(kind):
    X, y = class_data(40)
    model = (kind() if kind is fastelm.KernelELMRegressor else kind(5)).fit(X, y)
    names = ["input_weights_", "biases_", "output_weights_", "intercept_"]
    fitted = [name for name in names if hasattr(model, name)]
    assert len(fitted) >= 2
    for name in fitted:
        with pytest.raises(AttributeError):
            setattr(model, name, 0 * getattr(model, name))


def test_random_layer_is_the_hidden_function():
    X = class_data(120)[0]
    W, b = fastelm.random_layer(5, 7, 3)
    layer = RandomLayer(7, "gelu", weight_scale=0.5, random_state=3).fit(X)
    assert_array_equal(layer.transform(X), fastelm.hidden(X, 0.5 * W, b, "gelu"))
    assert_allclose(layer.transform(sparse.csc_array(X)), layer.transform(X), atol=1e-14)
    assert list(layer.set_output(transform="pandas").transform(X))[-1] == "randomlayer6"


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "a", "ü"]),
        np.array([10**12, -5, 0]),
        np.array([True, False, True]),
        np.array([3, 1, 2], object),
        np.array(["2020-01-01", "1999-05-05", "2021-03-04"], "datetime64[D]"),
        pd.Categorical(["x", "z", "y"]),
    ],
)
def test_any_label_type(labels):
    X, codes = class_data(150)
    predicted = ELMClassifier(50, random_state=0).fit(X, labels[codes]).predict(X)
    classes, numbers = np.unique(np.asarray(labels[codes]), return_inverse=True)
    expected = ELMClassifier(50, random_state=0).fit(X, numbers).predict(X)
    assert_array_equal(predicted, classes[expected])


def test_class_weights_are_row_weights():
    X, y = class_data(150)
    for class_weight, factors in (({0: 5}, [5, 1, 1]), ("balanced", 50 / np.bincount(y))):
        by_class = ELMClassifier(30, class_weight=class_weight, random_state=0).fit(X, y)
        by_row = ELMClassifier(30, random_state=0).fit(X, y, np.take(factors, y))
        assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-8)


def test_a_memory_map_is_neither_copied_nor_written(tmp_path):
    X, y = class_data(20_000, 100)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    predicted = ELMClassifier(10, random_state=0).fit(mapped, y).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert_array_equal(predicted, ELMClassifier(10, random_state=0).fit(X, y).predict(X))


def test_a_sparse_matrix_too_large_to_be_dense():
    n_rows, y = 100_000, np.arange(100_000) % 2
    columns = np.column_stack([y, 2 + np.arange(n_rows)]).ravel()
    starts = np.arange(0, 2 * n_rows + 1, 2)
    X = sparse.csr_array((np.tile([1, 0.01], n_rows), columns, starts), (n_rows, 200_000))
    assert ELMClassifier(8, scale=None, random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_hidden": 0}, "n_hidden"),
        ({"activation": "mesh"}, "did you mean 'mish'"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": "best"}, "'auto'"),
        ({"dropout": 1}, "below 1"),
        ({"dropout_method": "mean"}, "'expected' or 'sampled'"),
        ({"scale": "zscore"}, "scale"),
        ({"weight_scale": 0}, "weight_scale"),
        ({"fit_intercept": "no"}, "fit_intercept"),
        ({"class_weight": {"0": 2}}, "the classes are"),
        ({"class_weight": {0: -2}}, "negative"),
        ({"n_threads": 0}, "n_threads"),
        ({"activation": "max_elu", "weight_scale": 1e4}, "overflow"),
        ({"activation": "identity", "weight_scale": 1e200}, "overflow"),
    ],
)
@pytest.mark.parametrize("kind", [ELMClassifier, ELMClassifierCV])
def test_a_refused_fit_names_the_cause_and_changes_nothing(kind, settings, message):
    X, y = class_data(40)
    model = kind(10, random_state=0).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X[:, :3], y % 2)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("scale", ["standard", "l2"])
def test_predict_refuses_what_is_not_finite(value, message, scale):
    X, y = class_data(40)
    model = ELMClassifier(10, "binary_step", scale=scale).fit(X, y)
    X[7, 2] = value
    with pytest.raises(ValueError, match=message):
        model.predict(X)


@pytest.mark.parametrize("kind", KINDS)
def test_a_billion_neurons_are_refused(kind):
    with pytest.raises(MemoryError, match="lower n_hidden"):
        kind(10**9).fit(*class_data(1000, 500))


@pytest.mark.parametrize("kind", [ELMClassifier, ELMClassifierCV])
@pytest.mark.parametrize("fitted", [False, True])
def test_ctrl_c_leaves_no_half_fitted_model(kind, fitted):
    X, y = class_data(400_000, 2)
    model = kind(10, random_state=0)
    if fitted:
        model.fit(X[:50, :1], y[:50])
    before = pickle.dumps(model.set_params(n_hidden=2000))
    timer = threading.Timer(0.3, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        timer.cancel()
    assert pickle.dumps(model) == before
    if not fitted:
        with pytest.raises(NotFittedError):
            model.predict(X)
