"""Of many rows, a sample chooses the penalty and the link. It must be fair, and ignore units."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

import fastelm
from fastelm._model.features import FeatureMap
from fastelm._model.neurons import DirectLinks
from fastelm._model.rows import Rows
from fastelm._model.targets import Targets
from fastelm._runtime.team import ONE_THREAD
from fastelm._tables import Encoding

COMMON = {"random_state": 0, "n_threads": 1}
SEARCH = {"n_hidden": [20, 40], "activation": "mish", **COMMON}
ESTIMATORS = {
    "regressor": fastelm.ELMRegressor(40, **COMMON),
    "classifier": fastelm.ELMClassifier(40, **COMMON),
    "fixed penalty": fastelm.ELMClassifier(40, alpha=1, scale="robust", **COMMON),
    "search for numbers": fastelm.ELMRegressorCV(**SEARCH),
    "search for classes": fastelm.ELMClassifierCV(**SEARCH),
    "kernel regressor": fastelm.KernelELMRegressor(n_centers=40, **COMMON),
    "kernel classifier": fastelm.KernelELMClassifier(n_centers=40, **COMMON),
}
UNITS = np.array([1e-9, 3.7, 0.1, 1e12])
FORMS = {
    "units and origins": lambda X: (X + 273.15) * UNITS,
    "sparse": lambda X: sparse.csr_array(X * UNITS),
    "last digits": lambda X: X * (1 + 4e-16 * np.random.default_rng(1).normal(size=X.shape)),
}


def table(model, n=12_000):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(n, 2)), rng.integers(6, size=n), rng.exponential(size=n)]
    X[:, 3] *= rng.random(n) < 0.4
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 4 + 3 * rng.normal(size=n)
    return X, y > 0 if is_classifier(model) else y


def answer(model, X, y, unit=1.0, n_batches=0):
    """The outputs for some rows, and a search's score, with numeric targets in another unit."""
    model, numeric = clone(model), not is_classifier(model)
    y = (y + 40) * unit if numeric else y
    for rows in np.split(np.arange(len(y)), n_batches) if n_batches else ():
        model.partial_fit(X[rows], y[rows])
    if not n_batches:
        model.fit(X, y)
    outputs = model.predict(X[:200]) / unit if numeric else model.predict_proba(X[:200])
    return np.append(outputs, getattr(model, "best_score_", 0))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_fit_of_many_rows(name, form):
    model = ESTIMATORS[name]
    X, y = table(model)
    assert_allclose(answer(model, FORMS[form](X), y, 1e-3), answer(model, X, y), atol=1e-7)


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_long_stream_and_dask(name):
    model = ESTIMATORS[name]
    X, y = table(model)
    other = FORMS["units and origins"](X)
    assert_allclose(answer(model, other, y, 1e-3, 6), answer(model, X, y, 1, 6), atol=1e-7)
    spread = da.from_array(other, chunks=(5000, 4))
    assert_allclose(answer(model, spread, y, 1e-3), answer(model, X, y), atol=1e-7)


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_file_with_rows_goes_on_with_the_same_sample(name, tmp_path):
    X, y = table(ESTIMATORS[name])
    model = clone(ESTIMATORS[name]).fit(X[:6000], y[:6000])
    fastelm.save(model, tmp_path / "model.elm", keep_rows=True)
    ours, loaded = (
        each.partial_fit(X[3000:], y[3000:])._solved()[0].evidence.keys
        for each in (model, fastelm.load(tmp_path / "model.elm"))
    )
    assert_array_equal(loaded, ours)


@pytest.mark.parametrize("column", ["two values", "normal", "lognormal"])
def test_the_smallest_keys_are_a_fair_sample_of_one_column(column):
    rng, n = np.random.default_rng(0), 100_000
    x, y = rng.normal(size=(2, n, 1))
    X = {"two values": (x > 0) * 1.0, "normal": x, "lognormal": np.exp(x)}[column]
    targets = Targets(y) if column == "two values" else Targets((y[:, 0] > 0) * 1, np.arange(2))
    rows = Rows(X, targets, np.ones(n), Encoding.of_numbers(1))
    features = FeatureMap(rows.scaler("standard", ONE_THREAD), (DirectLinks(1),))
    keys = rows.core(features, rows.target_ends).keys()
    assert len(np.unique(keys)) == n
    sample = np.argsort(keys)[:5000]
    for values in (x[sample], y[sample]):
        assert_allclose([values.mean(), values.std()], [0, 1], atol=0.06)
