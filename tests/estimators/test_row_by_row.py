"""Small batches wait, and a reader rotates them into a factor. Nobody can tell but by the time."""

import copy
import logging
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastelm
from fastelm import ELMClassifier, ELMRegressor, ReadoutClassifier, ReadoutRegressor
from naive_models import class_data, regression_data

PLAIN = {"scale": None, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore:.*far outside its training range")


def read_as_it_goes(model, X, y, size=1, **arrays):
    for first in range(0, len(y), size):
        rows = slice(first, first + size)
        model.partial_fit(X[rows], y[rows], **{name: a[rows] for name, a in arrays.items()})
        model.predict(X[rows])
    return model


def ridge_outputs(model, X, T, weights):
    """By least squares on the weighted rows, stacked on the penalty."""
    H = fastelm.hidden(X, model.input_weights_, model.biases_, model.activation)
    A = np.c_[H, np.full(len(H), float(model.fit_intercept))]
    roots, penalty = np.sqrt(weights)[:, None], np.sqrt(model.alpha) * np.eye(A.shape[1])[:-1]
    padded = np.r_[roots * T, np.zeros((len(penalty), T.shape[1]))]
    return A @ np.linalg.lstsq(np.r_[roots * A, penalty], padded)[0]


@pytest.fixture
def routes(caplog):
    caplog.set_level(logging.DEBUG, "fastelm.trace")
    return lambda: [step.route for record in caplog.records for step in record.steps]


@pytest.mark.parametrize(
    ("start", "n_first"), [("fit", 60), ("partial_fit", 60), ("partial_fit", 2100), (None, 0)]
)
@pytest.mark.parametrize(
    ("alpha", "intercept", "size"), [(0.1, True, 1), (1e-12, False, 7), (0, True, 40)]
)
def test_small_batches_give_the_ridge_of_all_rows(start, n_first, alpha, intercept, size, routes):
    X, T = regression_data(n_first + 300)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(X))
    model = ELMRegressor(27, "sigmoid", alpha=alpha, fit_intercept=intercept, **PLAIN)
    if start:
        getattr(model, start)(X[:n_first], T[:n_first], weights[:n_first])
    read_as_it_goes(model, X[n_first:], T[n_first:], size, sample_weight=weights[n_first:])
    if alpha or start == "fit" or n_first > 2048:
        assert routes().count("running") > 0.7 * 300 / size
    assert_allclose(model.predict(X), ridge_outputs(model, X, T, weights), atol=1e-8)


@pytest.mark.parametrize("n_outputs", [1, 2, 8, 13])
@pytest.mark.parametrize("width", [1, 8, 21])
def test_any_numbers_of_features_and_targets(width, n_outputs):
    X, T = np.split(np.random.default_rng(0).normal(size=(50, width + n_outputs)), [width], axis=1)
    model = read_as_it_goes(ReadoutRegressor(0.5).partial_fit(X[:3], T[:3]), X[3:], T[3:], 20)
    centred = X - X.mean(0)
    B = np.linalg.solve(centred.T @ centred + 0.5 * np.eye(width), centred.T @ T)
    assert_allclose(model.predict(X), centred @ B + T.mean(0), atol=1e-12)


def test_collinear_neurons_keep_their_digits_under_a_tiny_penalty():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    T = np.sin(3 * X[:, :1]) * np.cos(2 * X[:, 1:])
    model = read_as_it_goes(ELMRegressor(100, "sigmoid", alpha=1e-13, **PLAIN), X, T, 3)
    assert_allclose(model.predict(X), ridge_outputs(model, X, T, np.ones(400)), atol=1e-7)


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("scale", [None, "standard"])
def test_reading_copying_and_saving_change_no_bit(start, scale, tmp_path):
    X, y = class_data(2400)
    unread = getattr(ELMClassifier(20, alpha=0.1, scale=scale, random_state=0), start)(
        X[:2100], y[:2100]
    )
    read = read_as_it_goes(copy.copy(unread), X[2100:2130], y[2100:2130], 3)
    outputs = read.decision_function(X)
    twins = [copy.copy(read), pickle.loads(pickle.dumps(read))]
    for keep_rows in (False, True):
        fastelm.save(read, tmp_path / "model", keep_rows=keep_rows)
        loaded = fastelm.load(tmp_path / "model")
        assert_array_equal(loaded.decision_function(X), outputs)
    read_as_it_goes(copy.copy(read), X[:20], y[:20])  # a branch, which the others must not see
    for first in range(2100, 2400, 3):
        unread.partial_fit(X[first : first + 3], y[first : first + 3])
    for model in (read, loaded, *twins):
        read_as_it_goes(model, X[2130:], y[2130:], 3)
        assert_array_equal(model.decision_function(X), unread.decision_function(X))
        assert_array_equal(model.predict_proba(X), unread.predict_proba(X))


@pytest.mark.parametrize(
    "change",
    [
        {"alpha": 5},
        {"fit_intercept": False},
        {"dropout": 0.2},
        {"alpha": [1, 9]},
        {"alpha": "auto"},
    ],
)
def test_settings_may_change_while_rows_wait(change):
    X, T = regression_data(90)
    model = ELMRegressor(20, alpha=0.1, **PLAIN).fit(X[:60], T[:60])
    read_as_it_goes(model, X[60:80], T[60:80]).set_params(**change)
    read_as_it_goes(model, X[80:], T[80:])
    assert_allclose(model.predict(X), clone(model).fit(X, T).predict(X), atol=1e-9)


def test_classes_and_forgetting_may_begin_while_rows_wait():
    X, y = class_data(90)
    y[:75] = np.where(y[:75] == 1, 0, y[:75])
    model = ELMClassifier(20, alpha=0.1, **PLAIN).fit(X[:60], y[:60])
    read_as_it_goes(model, X[60:85], y[60:85]).set_params(forgetting=0.9)
    read_as_it_goes(model, X[85:], y[85:])
    weights = 0.9 ** np.minimum(np.arange(90)[::-1], 5)
    expected = ridge_outputs(model, X, np.eye(3)[y], weights)
    assert_allclose(model.decision_function(X), expected, atol=1e-9)


def test_a_row_that_overflows_is_refused_at_once():
    X, T = regression_data(50)
    model = read_as_it_goes(ReadoutRegressor(1.0), X, T, 10)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(1e200 * X[:1], T[:1])
    assert pickle.dumps(model) == before


@pytest.mark.filterwarnings("ignore:.*wildly far")
@pytest.mark.parametrize("n_rows", [200, 2100])
@pytest.mark.parametrize("where", ["cell", "target", "nowhere"])
def test_a_young_stream_finds_the_wild_first_row_as_fit_does(where, n_rows):
    X, T = regression_data(n_rows)
    X[:, 1] = np.exp(2 * X[:, 1]) * (where == "nowhere") + X[:, 1]
    X[0, 0] += 1e3 * (where == "cell")
    T[0, 0] += 1e3 * (where == "target")
    model = ELMRegressor(20, alpha=0.1, **PLAIN).partial_fit(X[:8], T[:8])
    read_as_it_goes(model, X[8:], T[8:], 30)
    far = np.r_[X[:20], 1e4 * X[:1]]
    for new in (X[1:], far):
        assert_allclose(model.predict(new), clone(model).fit(X, T).predict(new), atol=1e-7)


@pytest.mark.parametrize("scale", [None, "standard"])
def test_tasks_narrower_than_the_layer_are_summed(scale, routes):
    X, y = class_data(2700)
    order = np.argsort(y, kind="stable")
    X, y = X[order], y[order]
    model = read_as_it_goes(
        ELMClassifier(1000, "relu", alpha=9, scale=scale, random_state=0), X, y, 900
    )
    if scale is None:
        assert routes() == ["sample", "dual", "sums", "primal", "sums", "primal"]
    assert "triangle" not in routes()
    assert_allclose(
        model.decision_function(X), clone(model).fit(X, y).decision_function(X), atol=1e-8
    )


@pytest.mark.parametrize(
    ("n_first", "shift", "reviews"), [(1500, 0, False), (1500, 1, True), (700, 0, True)]
)
def test_outgrowing_fit_takes_a_review_only_if_the_scaling_is_in_doubt(n_first, shift, reviews):
    X, T = regression_data(2400)
    X[2000:] += shift
    model = ELMRegressor(10, alpha=1, random_state=0).partial_fit(X[:n_first], T[:n_first])
    model.partial_fit(X[n_first:2000], T[n_first:2000]).partial_fit(X[2000:], T[2000:])
    offset = model.__fastelm_model__().features.scaler.offset
    assert_allclose(offset, X[: None if reviews else n_first].mean(axis=0), atol=1e-12)


def test_wide_sums_take_new_classes_and_are_zero_below_their_diagonal():
    X, y = np.random.default_rng(0).normal(size=(600, 2611)), np.repeat([5, 0, 9, 3], 150)
    model = ReadoutClassifier(50.0)
    for rows in np.split(np.arange(600), [20, 300]):
        model.partial_fit(X[rows], y[rows])
    centred, T = X - X.mean(0), 2 * (y[:, None] == np.unique(y)) - 1
    kernel = centred @ centred.T
    expected = kernel @ np.linalg.solve(kernel + 50 * np.eye(600), T - T.mean(0)) + T.mean(0)
    assert_allclose(model.decision_function(X), expected, atol=1e-9)
    assert not np.triu(model._stream.training.evidence.moments[:2611], 64).any()
