"""The variants of the plain estimators, against their formulas in NumPy."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import check_estimator

import fastelm
from fastelm import (
    Activation,
    ELMClassifier,
    ELMClassifierCV,
    ELMRegressor,
    ELMRegressorCV,
    RandomLayer,
    random_layer,
)
from fastelm._model.storage import load_model

rng = np.random.default_rng(0)
X = rng.normal(1, 2, size=(400, 4))
y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 4 + rng.normal(0, 0.1, 400)
LABELS = np.digitize(y, [-0.3, 0.8])
WEIGHTS = rng.uniform(0.5, 2, 400)
VARIANT = {"init": "orthogonal", "direct_links": True, "depth": 2, "forgetting": 0.999}
SMALL_GRID = {"weight_scale": 1.0, "dropout": 0.0, "random_state": 0}


def snake(z):
    return z + np.sin(z) ** 2


def ridge(H, y, weights, alpha):
    """The fitted values, with an intercept that is not penalised."""
    A = np.c_[H, np.ones(len(H))]
    penalty = np.diag([alpha] * H.shape[1] + [0])
    return A @ np.linalg.solve(A.T * weights @ A + penalty, A.T @ (weights * y))


@pytest.mark.parametrize("init", ["uniform", "normal", "orthogonal"])
@pytest.mark.parametrize(("direct_links", "depth"), [(False, 1), (True, 1), (False, 3), (True, 3)])
def test_against_the_formula(init, direct_links, depth):
    model = ELMRegressor(30, snake, alpha=0.1, init=init, direct_links=direct_links, depth=depth)
    model.set_params(random_state=1).fit(X, y)
    assert_array_equal(model.input_weights_, random_layer(4, 30, 1, init=init)[0])
    outputs = [(X - X.mean(0)) / X.std(0)]
    for W, b in model.layers_:
        outputs.append(snake(outputs[-1] @ W + b))
    assert len(outputs) == depth + 1
    H = np.hstack(outputs) if direct_links else outputs[-1]
    assert_allclose(model.predict(X), ridge(H, y, np.ones(400), 0.1), atol=1e-8)
    assert_allclose(model.predict(X), H @ model.output_weights_ + model.intercept_, atol=1e-10)


@pytest.mark.parametrize("factor", [0.5, 0.97, 0.9999])
@pytest.mark.parametrize("cuts", [[], [1, 2, 50, 399], range(20, 400, 20)])
def test_forgetting_is_a_weight_for_each_later_row(factor, cuts):
    model = ELMRegressor(20, "tanh", alpha=0.01, scale=None, forgetting=factor, random_state=0)
    for batch in np.split(np.arange(400), list(cuts)):
        model.partial_fit(X[batch], y[batch], WEIGHTS[batch])
    H = np.tanh(X @ model.input_weights_ + model.biases_)
    expected = ridge(H, y, WEIGHTS * factor ** np.arange(399, -1, -1), 0.01)
    assert_allclose(model.predict(X), expected, atol=1e-8)


def test_the_rows_of_fit_fade_together():
    model = ELMRegressor(20, "tanh", alpha=0.01, scale=None, forgetting=0.98, random_state=0)
    model.fit(X[:300], y[:300]).partial_fit(X[300:], y[300:])
    H = np.tanh(X @ model.input_weights_ + model.biases_)
    expected = ridge(H, y, 0.98 ** np.minimum(np.arange(399, -1, -1), 100), 0.01)
    assert_allclose(model.predict(X), expected, atol=1e-8)


@pytest.mark.parametrize("n_batches", [1, 40])
def test_a_forgetful_stream_follows_a_change(n_batches):
    points = np.random.default_rng(1).normal(size=(20_000, 3))
    labels = (points[:, 0] * points[:, 1] > 0) ^ (np.arange(20_000) >= 18_000)
    stream = ELMClassifier(40, scale=None, forgetting=0.995, random_state=0)
    for batch in np.array_split(np.arange(19_500), n_batches):
        stream.partial_fit(points[batch], labels[batch])
    # The penalty and the probabilities must be judged on recent rows, as in a fit to those alone.
    recent = slice(18_500, 19_500)
    fresh = clone(stream).fit(points[recent], labels[recent], 0.995 ** np.arange(999, -1, -1))
    loss, least = (log_loss(labels[-500:], m.predict_proba(points[-500:])) for m in (stream, fresh))
    assert loss < 1.1 * least < 0.5 * np.log(2)


def test_a_stream_that_has_forgotten_everything_says_so():
    with pytest.raises(ValueError, match="forgotten"):
        ELMRegressor(5, forgetting=0.1).partial_fit(X, y, np.arange(400) < 3)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_search_scores_the_variant_that_it_returns(depth):
    variant = {"init": "normal", "direct_links": True, "depth": depth, "random_state": 0}
    grid = {"n_hidden": [5, 20], "activation": [snake, "relu"], "weight_scale": ["auto"]}
    search = ELMRegressorCV(**grid, alpha=0.1, dropout=0.0, cv=KFold(3), **variant).fit(X, y)
    slow = GridSearchCV(ELMRegressor(alpha=0.1, **variant), grid, cv=KFold(3)).fit(X, y)
    scores = [np.sort(each.cv_results_["mean_test_score"]) for each in (search, slow)]
    assert_allclose(*scores, atol=1e-8)
    assert_allclose(search.predict(X), slow.predict(X), atol=1e-8)


def test_a_failing_function_fails_only_its_own_candidates():
    with pytest.warns(FitFailedWarning, match="'log' failed"):
        search = ELMRegressorCV(20, [np.log, snake], **SMALL_GRID).fit(X, y)
    assert search.best_params_["activation"] is snake


def test_a_tuned_model_goes_on_learning(tmp_path):
    search = ELMClassifierCV([10, 30], "tanh", scale=None, **SMALL_GRID)
    assert not hasattr(search, "partial_fit")
    search.set_params(incremental=True).fit(X[:300], LABELS[:300])
    whole = clone(search.best_estimator_).fit(X, LABELS)
    fastelm.save(search, tmp_path / "search")
    for each in (search, fastelm.load(tmp_path / "search")):
        each.partial_fit(X[300:], LABELS[300:])
        assert_allclose(each.decision_function(X), whole.decision_function(X), atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [
        ELMClassifier(15, snake, **VARIANT),
        ELMRegressorCV([8, 15], snake, **SMALL_GRID, **VARIANT, incremental=True),
    ],
    ids=["single", "search"],
)
def test_scikit_learn_checks_of_the_variants(model):
    check_estimator(clone(model).set_params(n_threads=1), on_skip=None)


@pytest.mark.parametrize(
    "model",
    [
        ELMClassifier(15, snake, **VARIANT),
        ELMRegressor(15, Activation.custom("snake", snake)),
        ELMRegressorCV(15, [lambda z: 0 * z, snake, "identity"], **SMALL_GRID, **VARIANT),
        RandomLayer(15, snake, init="normal"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_file_holds_no_code_and_asks_for_the_function(model, tmp_path):
    path, model = tmp_path / "model", clone(model).fit(X, LABELS)
    fastelm.save(model, path)
    with pytest.raises(ValueError, match=r"activations=\{'snake': function\}"):
        fastelm.load(path)
    with pytest.raises(ValueError, match="does not compute what it did"):
        fastelm.load(path, activations={"snake": np.sin})
    loaded = fastelm.load(path, activations={"snake": lambda z: np.sin(z) ** 2 + z})
    method = "transform" if isinstance(model, RandomLayer) else "predict"
    assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    if method == "predict":
        with pytest.raises(ValueError, match="'snake' is code"):
            load_model(path).predict(X)


def test_a_loaded_or_pickled_stream_goes_on(tmp_path):
    model = ELMRegressor(15, partial(snake), **VARIANT).partial_fit(X[:300], y[:300])
    fastelm.save(model, tmp_path / "model", keep_rows=True)
    copies = [fastelm.load(tmp_path / "model", activations={"snake": snake})]
    copies.append(pickle.loads(pickle.dumps(model)))
    expected = model.partial_fit(X[300:], y[300:]).predict(X)
    for each in copies:
        assert_array_equal(each.partial_fit(X[300:], y[300:]).predict(X), expected)


@pytest.mark.parametrize(
    "change", [{"init": "normal"}, {"direct_links": True}, {"depth": 2}, {"activation": snake}]
)
def test_the_features_cannot_change_between_batches(change):
    model = ELMRegressor(5).partial_fit(X, y).set_params(**change)
    with pytest.raises(ValueError, match=f"{next(iter(change))} cannot change"):
        model.partial_fit(X, y)


@pytest.mark.parametrize("kind", [ELMRegressor, ELMRegressorCV])
@pytest.mark.parametrize(
    "bad",
    [{"init": "he"}, {"direct_links": "yes"}, {"depth": 0}, {"forgetting": 0}, {"forgetting": 1.1}],
)
def test_bad_settings_are_named(kind, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        kind(**bad).fit(X, y)
