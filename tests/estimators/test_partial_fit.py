import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fastelm import ELMClassifier, ELMClassifierCV, ELMRegressor
from fastelm._runtime.team import ONE_THREAD
from naive_models import class_data, regression_data

PLAIN = {"scale": None, "random_state": 0}


def stream(model, X, y, cuts):
    for rows in np.split(np.arange(len(y)), cuts):
        model.partial_fit(X[rows], y[rows])
    return model


@pytest.mark.parametrize("n_rows", [25, 1500])
@pytest.mark.parametrize(
    "settings",
    [
        {"alpha": 0, "fit_intercept": False},
        {"alpha": 0.1},
        {"alpha": 0.1, "dropout": 0.1},
        {"alpha": 0, "dropout": 0.1, "dropout_method": "sampled"},
        {"alpha": 1, "class_weight": {2: 4}},
    ],
)
def test_a_stream_sorted_by_class_ends_where_fit_does(n_rows, settings):
    X, y = class_data(n_rows)
    order = np.argsort(-y, kind="stable")
    X, y = X[order], y[order]
    whole = ELMClassifier(40, **settings, **PLAIN).fit(X, y)
    streamed = stream(clone(whole), X, y, [1, 2, 3, 10, n_rows - 1])
    assert_array_equal(streamed.classes_, [0, 1, 2])
    assert_allclose(streamed.output_weights_, whole.output_weights_, atol=1e-7)
    assert_allclose(streamed.intercept_, whole.intercept_, atol=1e-7)


def test_named_classes_give_the_probabilities_of_fit():
    X, y = class_data(3000)
    whole = ELMClassifier(40, alpha=0.1, **PLAIN).fit(X, y)
    streamed = clone(whole).partial_fit(X[:1], y[:1], classes=[2, 0, 1])
    stream(streamed, X[1:], y[1:], [700, 2500])
    assert_allclose(streamed.predict_proba(X), whole.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("intercept", [False, True])
def test_collinear_neurons_do_not_drift(intercept):
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    y = np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1])
    whole = ELMRegressor(300, "sigmoid", alpha=0, fit_intercept=intercept, **PLAIN).fit(X, y)
    streamed = stream(clone(whole), X, y, [1, 2, *range(50, 2000, 50)])
    # The normal equations cannot fit this closer than about 1e-2.
    assert np.abs(streamed.predict(X) - y).max() < 1e-3
    assert_allclose(streamed.predict(X), whole.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    ("alpha", "form"), [(0, "triangle"), (1e-9, "triangle"), (1e-2, "scatter")]
)
def test_large_batches_square_collinear_neurons_only_under_enough_ridge(alpha, form):
    X = np.random.default_rng(0).uniform(-1, 1, (2400, 2))
    y = np.sin(3 * X[:, :1]) * np.cos(2 * X[:, 1:])
    model = stream(ELMRegressor(200, "sigmoid", alpha=alpha, **PLAIN), X, y, [600, 610, 1500])
    assert model._solved()[0].caught_up(ONE_THREAD).evidence.form.name == form
    in_small_batches = stream(clone(model), X, y, range(100, 2400, 100))
    assert_allclose(model.predict(X), in_small_batches.predict(X), atol=1e-8 if alpha else 1e-6)
    assert np.abs(model.set_params(alpha=0).partial_fit(X, y).predict(X) - y).max() < 0.05


@pytest.mark.parametrize("n_first", [10, 200, 2000])
@pytest.mark.parametrize("activation", ["mish", "identity"])
def test_partial_fit_continues_a_fit(n_first, activation):
    X, T = regression_data(2500)
    whole = ELMRegressor(30, activation, alpha=0.01, **PLAIN).fit(X, T)
    continued = clone(whole).fit(X[:n_first], T[:n_first]).partial_fit(X[n_first:], T[n_first:])
    assert_allclose(continued.predict(X), whole.predict(X), atol=1e-9)


@pytest.mark.parametrize("n_rows", [30, 600])
def test_auto_is_chosen_again_on_all_rows_so_far(n_rows):
    X, T = regression_data(n_rows)
    whole = ELMRegressor(60, **PLAIN).fit(X, T)
    streamed = clone(whole).partial_fit(X[:5], T[:5])
    assert streamed.alpha_ != pytest.approx(whole.alpha_)
    assert streamed.partial_fit(X[5:], T[5:]).alpha_ == pytest.approx(whole.alpha_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_scaling_is_learnt_from_all_the_rows(form):
    X, T = regression_data(400)
    X = 1000 * X + 5000
    streamed = stream(ELMRegressor(20, alpha=1, random_state=0), form(X), T, [1, 2, 100, 300])
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = ELMRegressor(20, alpha=1, **PLAIN).fit(scaled, T).predict(scaled)
    assert_allclose(streamed.predict(X), expected, atol=1e-9)


def test_the_state_does_not_grow():
    X, y = class_data(40_000)
    model = ELMClassifier(20, random_state=0)
    sizes = [len(pickle.dumps(model.partial_fit(X[k::80], y[k::80]))) for k in range(80)]
    assert max(sizes[40:]) < 1.02 * max(sizes[:40])


def test_a_batch_without_weight_changes_nothing():
    X, T = regression_data(60)
    model = ELMRegressor(10, **PLAIN).partial_fit(X, T)
    before = model.predict(X)
    assert_array_equal(model.partial_fit(X, -T, sample_weight=0).predict(X), before)


def test_a_refused_batch_leaves_the_model_intact():
    X, y = class_data(100)
    model = ELMClassifier(20, "max_elu", **PLAIN).partial_fit(X, y, classes=[0, 1, 2])
    before = pickle.dumps(model)
    late_overflow = np.vstack([np.tile(X, (30, 1)), 1e4 * X])
    for arguments, message in [
        ((X[:, :3], y), "3 features"),
        ((X * np.nan, y), "NaN"),
        ((X, y + 1), r"labels \[3\]"),
        ((X, y, [0, 1]), "differs"),
        ((X, y, None, -np.ones(100)), "negative"),
        ((late_overflow, np.tile(y, 31)), "overflow"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
        assert pickle.dumps(model) == before


def test_what_cannot_be_streamed_is_refused():
    X, y = class_data(50)
    with pytest.raises(ValueError, match="balanced"):
        ELMClassifier(class_weight="balanced").partial_fit(X, y)
    with pytest.raises(ValueError, match="n_hidden cannot change"):
        ELMClassifier(5).partial_fit(X, y).set_params(n_hidden=6).partial_fit(X, y)
    with pytest.raises(ValueError, match="2 targets, but the model has 1"):
        ELMRegressor(5).partial_fit(X, y).partial_fit(X, X[:, :2])
    with pytest.raises(ValueError, match="fit a clone"):
        ELMClassifierCV(5).fit(X, y).best_estimator_.partial_fit(X, y)
