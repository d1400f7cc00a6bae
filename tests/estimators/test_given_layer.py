"""`init=(W, b)`: the caller's own layer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastelm
from fastelm import ELMClassifier, ELMRegressor
from naive_models import class_data, regression_data, ridge


def layer(n_features=5, dtype=float):
    rng = np.random.default_rng(1)
    return rng.normal(size=(n_features, 12)).astype(dtype), rng.normal(size=12).astype(dtype)


@pytest.mark.parametrize("activation", ["tanh", "rrelu"])
@pytest.mark.parametrize("scale", [None, "standard"])
@pytest.mark.parametrize("has_biases", [True, False])
def test_against_the_formula(activation, scale, has_biases):
    (X, T), (W, b) = regression_data(100), layer(dtype=np.float32)
    init = np.asfortranarray(W), b.tolist() if has_biases else None
    model = ELMRegressor(activation=activation, alpha=0.1, scale=scale, init=init).fit(X, T)
    H = fastelm.hidden((X - X.mean(0)) / X.std(0) if scale else X, W, b * has_biases, activation)
    B, c = ridge(H, T, 0.1)
    assert_array_equal(model.input_weights_, W)
    assert_allclose(model.predict(X), H @ B + c, atol=1e-9)


@pytest.mark.parametrize("variant", [{}, {"direct_links": True, "depth": 2}])
def test_a_drawn_layer_that_is_given_makes_the_same_model(variant):
    X, y = class_data(100)
    drawn = ELMClassifier(12, random_state=0, **variant).fit(X, y)
    given = ELMClassifier(init=drawn.layers_[0], random_state=0, **variant).fit(X, y)
    assert_array_equal(given.predict_proba(X), drawn.predict_proba(X))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_callers_arrays_are_neither_kept_nor_written(method):
    (X, y), (W, b) = class_data(100), layer()
    model = getattr(ELMClassifier(init=(W, b)), method)(X, y)
    assert_array_equal(W, layer()[0])
    W[:], b[:] = 0, 0
    assert_array_equal(
        model.predict_proba(X), ELMClassifier(init=layer()).fit(X, y).predict_proba(X)
    )
    assert_array_equal(model.partial_fit(X, y).input_weights_, layer()[0])
    with pytest.raises(ValueError, match="init cannot change"):
        model.set_params(init=(W, b)).partial_fit(X, y)


@pytest.mark.parametrize("keep_rows", [False, True])
def test_it_clones_streams_pickles_and_saves(keep_rows, tmp_path):
    X, T = regression_data(300)
    whole = ELMRegressor(alpha=0.1, scale=None, init=(layer()[0], None)).fit(X, T)
    model = clone(whole).partial_fit(X[:1], T[:1]).partial_fit(X[1:200], T[1:200])
    fastelm.save(model, tmp_path / "a.elm", keep_rows=keep_rows)
    for copy in fastelm.load(tmp_path / "a.elm"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert_array_equal(clone(copy).fit(X, T).predict(X), whole.predict(X))
        assert_allclose(copy.partial_fit(X[200:], T[200:]).predict(X), whole.predict(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"init": layer()[0]}, r"pair init=\(W, b\)"),
        ({"init": layer()[:1]}, "1 items"),
        ({"init": layer()[::-1]}, "W must be 2-dimensional"),
        ({"init": (layer()[0].T, layer()[1])}, r"b has shape \(12,\)"),
        ({"init": layer(4)}, "X gives 5 features"),
        ({"init": (layer()[0] * np.inf, None)}, "W contains infinity"),
        ({"init": (layer()[0], [np.nan] * 12)}, "b contains NaN"),
        ({"init": layer(), "weight_scale": "auto"}, "multiply W"),
        ({"init": layer(), "weight_scale": 2}, "multiply W"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_bad_layer_is_refused(settings, message, method):
    with pytest.raises(ValueError, match=message):
        getattr(ELMClassifier(**settings), method)(*class_data(30))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("change", [{"soil": "loam"}, {"depth": np.nan}, {"slope": np.arange(60)}])
def test_a_batch_that_would_add_inputs_is_refused(method, change):
    X, T = regression_data(60)
    X = pd.DataFrame({"depth": X[:, 0], "soil": ["clay", "sand"] * 30})
    model = getattr(ELMRegressor(init=layer(3)), method)(X, T)
    before = model.predict(X)
    with pytest.raises(ValueError, match=r"X gives [45] features"):
        model.partial_fit(X.assign(**change), T)
    assert_array_equal(model.predict(X), before)


def test_a_category_that_slowly_becomes_common_is_refused_in_a_batch_and_not_in_predict():
    X, T = regression_data(200)
    X = pd.DataFrame({"depth": X[:, 0], "soil": ["clay", "sand"] * 100})
    X.loc[:1, "soil"] = "peat", "silt"
    model = ELMRegressor(init=layer(4)).partial_fit(X, T)
    for _ in range(3):
        model.partial_fit(X[:1], T[:1])
    with pytest.raises(ValueError, match="X gives 5 features"):
        model.partial_fit(X[:1], T[:1])
    assert model.predict(X).shape == T.shape


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y, init: fastelm.ELMClassifierCV(init=init).fit(X, y),
        lambda X, y, init: fastelm.RandomLayer(init=init).fit(X),
        lambda X, y, init: fastelm.sweep(X, y, "relu", [5], init=init),
    ],
)
def test_what_draws_its_own_layers_says_so(call):
    with pytest.raises(ValueError, match="only by ELMClassifier and ELMRegressor"):
        call(*class_data(30), layer())
