"""A saved ELM holds sums that give no row back, and goes on from them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from scipy.optimize import least_squares
from sklearn.base import clone
from sklearn.metrics import log_loss

import fastelm
from fastelm import ELMClassifier, ELMRegressor
from naive_models import class_data, hidden_of, regression_data

PLAIN = {"scale": None, "random_state": 0, "n_threads": 1}
OLD_FILES = Path(__file__).parents[1] / "data"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.elm"


def reloaded(model, path):
    fastelm.save(model, path)
    return fastelm.load(path)


def stored_sums(path):
    """The mean of H, a root of the scatter without any diagonal part, and the cross sums."""
    stored = {name.removeprefix("evidence."): a for name, a in load_file(path).items()}
    width = len(stored["output_weights"])
    if "factor" in stored:
        return stored["mean"][:width], stored["factor"], stored["cross"]
    root, rest = stored["moments"][:width].T, stored["moments"][width:]
    assert not np.tril(root, -1).any()
    return stored["mean"][:width], root, rest @ root


def error_of_search(residual, row):
    """How far from the row a search ends that starts close to it, in its farthest column."""
    return np.abs(least_squares(residual, row + 0.01, max_nfev=20).x - row).max()


def rows_found_in_span(model, mean, root, X):
    _, lengths, directions = np.linalg.svd(root)
    null = directions[np.count_nonzero(lengths > 1e-9 * lengths[0]) :]
    errors = [error_of_search(lambda x: null @ (hidden_of(model, [x])[0] - mean), x) for x in X]
    return np.count_nonzero(np.array(errors) < 0.02)


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("n_rows", [40, 300, 2500])
def test_a_file_holds_no_row_and_no_hash(start, n_rows, path):
    X, T = regression_data(n_rows)
    model = getattr(ELMRegressor(60, "tanh", **PLAIN), start)(X, T)
    assert_array_equal(reloaded(model, path).predict(X), model.predict(X))
    stored = np.concatenate([array.ravel() for array in load_file(path).values()])
    assert stored.dtype == np.float64
    assert not np.isin(np.c_[X, T, hidden_of(model, X)], stored[np.abs(stored) != 1]).any()


@pytest.mark.parametrize("history", ["few", "copies", "other targets", "forgotten", "loaded"])
def test_few_rows_are_not_found_in_the_span_of_the_sums(history, path):
    X, T = regression_data(30)
    model = ELMRegressor(80, "tanh", **PLAIN)
    H = hidden_of(clone(model).fit(X, T), X)
    assert rows_found_in_span(clone(model).fit(X, T), H.mean(0), H - H.mean(0), X[-4:]) == 4
    if history == "few":
        model.fit(X, T)
    elif history == "loaded":
        model = reloaded(model.fit(X[:25], T[:25]), path).partial_fit(X[25:], T[25:])
    elif history == "forgotten":
        model.set_params(forgetting=0.7).partial_fit(*regression_data(500, seed=1)).partial_fit(
            X, T
        )
    else:
        noise = np.random.default_rng(0).normal(size=(6000, 1)) * (history == "other targets")
        model.fit(np.tile(X, (200, 1)), np.tile(T, (200, 1)) + noise)
    fastelm.save(model, path)
    assert "evidence.factor" in load_file(path)
    assert rows_found_in_span(model, *stored_sums(path)[:2], X[-4:]) == 0


@pytest.mark.parametrize(("n_rows", "alpha"), [(60, "auto"), (400, 1e3), (6000, 1.0)])
def test_the_row_of_a_class_of_one_is_not_found(n_rows, alpha, path):
    X, y = class_data(n_rows)
    y[7] = 3
    model = ELMClassifier(80, "tanh", alpha=alpha, **PLAIN).fit(X, y)
    assert_array_equal(reloaded(model, path).predict_proba(X), model.predict_proba(X))
    H, (mean, root, cross) = hidden_of(model, X), stored_sums(path)

    def error(column, directions):
        return error_of_search(
            lambda x: directions @ (hidden_of(model, [x])[0] - mean - column), X[7]
        )

    assert error((H - H.mean(0)).T @ (y == 3), np.eye(80)) < 1e-6
    assert min(error(cross[3], np.eye(80)), error(cross[3], root)) > 0.02


@pytest.mark.parametrize("n_rows", [300, 6000])
def test_a_direct_link_does_not_show_the_one_row_that_stirs_it(n_rows, path):
    X, T = regression_data(n_rows)
    X[:, 0] = np.arange(n_rows) == 7
    model = ELMRegressor(20, direct_links=True, **PLAIN).fit(X, T)
    assert_array_equal(reloaded(model, path).predict(X), model.predict(X))
    centred, (mean, root, _) = X - X.mean(0), stored_sums(path)
    assert_allclose(centred.T @ centred[:, 0] + X.mean(0), X[7], atol=1e-9)
    assert np.abs((root.T @ root)[1:5, 0] + mean[1:5] - X[7, 1:]).max() > 0.5


def test_a_model_of_two_rows_is_saved_only_with_them(path):
    X, T = regression_data(2)
    for model in ELMRegressor(9).fit(X, T), ELMRegressor(9).partial_fit(X, T).partial_fit(X, T):
        with pytest.raises(ValueError, match="keep_rows"):
            fastelm.save(model, path)
        assert not path.exists()
    fastelm.save(model, path, keep_rows=True)


@pytest.mark.parametrize("n_first", [41, 1500])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "settings",
    [
        {"alpha": 0, "fit_intercept": False},
        {"alpha": 0.1, "dropout": 0.1},
        {"alpha": 0.1, "dropout": 0.1, "dropout_method": "sampled"},
        {"alpha": 0.1, "forgetting": 0.999},
    ],
)
def test_more_rows_than_neurons_go_on_exactly(settings, start, n_first, path):
    X, y = class_data(1600)
    y[-50:] = 3
    model = ELMClassifier(40, **settings, **PLAIN)
    getattr(model, start)(X[:n_first], y[:n_first] % 2)
    y = y if start == "partial_fit" else y % 2  # only a stream takes new classes
    loaded = model
    for rows in slice(n_first, n_first + 1), slice(n_first + 1, None):
        loaded = reloaded(loaded, path).partial_fit(X[rows], y[rows])
        model.partial_fit(X[rows], y[rows])
    assert_allclose(loaded.decision_function(X), model.decision_function(X), atol=1e-7)


@pytest.mark.parametrize("tiny_class", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"alpha": 1.0, "fit_intercept": False},
        {"dropout": 0.1},
        {"alpha": 1.0, "dropout": 0.1, "dropout_method": "sampled"},
    ],
)
def test_coarse_sums_are_solved_by_the_model_and_go_on_well(settings, tiny_class, path):
    X, y = class_data(1300)
    y[0] = 3 if tiny_class else y[0]
    model = ELMClassifier(150, **settings, **PLAIN).fit(X[:100], y[:100])
    loaded = reloaded(model, path).partial_fit(X[:1], y[:1], sample_weight=1e-12)
    assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-7)
    for each in (model, loaded):
        each.partial_fit(X[100:300], y[100:300])
    assert loaded.score(X[300:], y[300:]) > model.score(X[300:], y[300:]) - 0.015


@pytest.mark.parametrize("n_later", [1, 20, 400])
def test_the_penalty_and_the_link_wait_for_enough_rows_of_every_class(n_later, path):
    X, y = class_data(3000)
    model = ELMClassifier(40, **PLAIN).fit(X[:1000], y[:1000])
    one_class = 1000 + np.flatnonzero(y[1000:] == 0)[:n_later]
    loaded = reloaded(model, path).partial_fit(X[one_class], y[one_class])
    links = [each.__fastelm_model__().readout.link for each in (model, loaded)]
    assert (loaded.alpha_, links[1]) == (model.alpha_, links[0])
    assert loaded.partial_fit(X[1000:2000], y[1000:2000]).alpha_ != model.alpha_
    losses = [log_loss(y[2000:], each.predict_proba(X[2000:])) for each in (loaded, model)]
    assert losses[0] < 1.05 * losses[1]


def test_each_target_keeps_its_own_penalty(path):
    X, T = regression_data(201)
    T[:, 1] = np.random.default_rng(0).normal(size=201)
    model = ELMRegressor(30, **PLAIN).fit(X[:200], T[:200])
    assert_array_equal(reloaded(model, path).partial_fit(X[200:], T[200:]).alpha_, model.alpha_)


@pytest.mark.parametrize("name", ["models-v1/stream", "models-v1/classifier", "models-v2/stack"])
def test_an_older_file_loses_its_rows_when_it_is_saved_again(name, path):
    fastelm.save(fastelm.load(OLD_FILES / f"{name}.elm"), path)
    assert "evidence.sample" in load_file(OLD_FILES / f"{name}.elm")
    assert not [name for name in load_file(path) if name.endswith(("sample", "keys", "targets"))]
