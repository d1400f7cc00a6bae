"""AutoELM's `explain`, against known Shapley values and against their definition."""

import _thread
import itertools
import math
import pickle
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import logit
from scipy.stats import spearmanr

import fastelm
from fastelm import AutoELMClassifier, AutoELMRegressor


def fitted(X, y, kind=AutoELMRegressor, effort=0.2, **fit):
    return kind(effort=effort, random_state=0, n_threads=1).fit(X, y, **fit)


def background(X, **fit):
    return fitted(X, X.sum(axis=1), effort=0.01, **fit)._background.columns.T


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def shapley(function, rows, others):
    """By the definition, over all the subsets of the columns."""
    d = rows.shape[1]
    values = np.zeros(rows.shape)
    for present in map(np.array, itertools.product([False, True], repeat=d)):
        mixed = np.where(present, rows[:, None], others)
        worth = function(mixed.reshape(-1, d)).reshape(len(rows), -1).mean(axis=1)
        for j, size in enumerate(present.sum() - present):
            values[:, j] += (1 if present[j] else -1) * worth / (d * math.comb(d - 1, size))
    return values


FUNCTIONS = {
    "additive": lambda X: 2 * X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] ** 2,
    "product": lambda X: X[:, 0] * X[:, 1],
    "product of three": lambda X: (1 + X[:, 0]) * X[:, 1] * X[:, 2],
    "and": lambda X: 1.0 * (X[:, :3] > -0.3).all(axis=1),
    "max": lambda X: X[:, :3].max(axis=1),
}


@pytest.mark.parametrize("n_columns", [3, 9])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_values_of_a_known_function(name, n_columns):
    random, function = np.random.default_rng(0), FUNCTIONS[name]
    X, rows = random.uniform(-1, 1, (1500, n_columns)), random.uniform(-1, 1, (20, n_columns))
    rows[abs(rows + 0.3) < 0.05] = 0  # no model knows just where a step is
    y = function(X)
    model = fitted(X, y)
    parts, expected = model.explain(rows).to_numpy(), np.zeros(rows.shape)
    expected[:, :3] = shapley(function, rows[:, :3], X[:, :3])
    missed = abs(model.predict(rows) - function(rows))  # which the parts must share between them
    assert rms(missed) < 0.3 * y.std()
    assert rms(parts[:, :3] - expected[:, :3]) < 0.03 * y.std() + rms(missed) / 3
    assert (abs(parts[:, :-1] - expected).max(axis=1) < 0.1 * y.std() + missed).all()
    assert_allclose(parts[:, -1], y.mean(), atol=0.05 * y.std())
    assert_allclose(parts.sum(axis=1), model.predict(rows), atol=1e-12)


@pytest.mark.parametrize("n_shops", [10, 150])
def test_the_values_of_categories(n_shops):
    random = np.random.default_rng(0)
    shop, red, big = random.integers([[n_shops], [2], [4]], size=(3, 3000))
    red, big = red == 0, big == 0
    effect = random.normal(size=n_shops)[shop]
    X = pd.DataFrame({"shop": [f"s{k}" for k in shop], "colour": np.where(red, "red", "blue")})
    X["big"], X["same"] = big, 1.0
    X.index = X.index[::-1] * 2
    y = effect + 4.0 * (red & big)
    model = fitted(X, y)
    parts, missed = model.explain(X[:30]), model.predict(X[:30]) - y[:30]
    assert list(parts) == ["shop", "colour", "big", "same", "base"]
    assert parts.index.equals(X.index[:30])
    assert rms(missed) < 0.3
    assert rms(parts["shop"] - (effect - effect.mean())[:30]) < 0.05 + rms(missed)
    assert_allclose(parts["colour"], 2 * (red - 0.5)[:30] * (big + 0.25)[:30], atol=0.15)
    assert_allclose(parts["big"], 2 * (big - 0.25)[:30] * (red + 0.5)[:30], atol=0.15)
    assert not parts["same"].any()


@pytest.mark.parametrize("task", ["counts", 2, 3, 6])
def test_few_columns_get_the_exact_values_of_the_model(task):
    """The last column follows the first so closely that their difference is an input."""
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 4))
    X[:, 2] = random.integers(20, size=400)
    X[:, 3] = X[:, 0] + 0.02 * X[:, 3]
    score = np.exp(-(X[:, :2] ** 2).sum(axis=1)) + 10 * (X[:, 3] - X[:, 0]) + 0.3 * (X[:, 2] % 2)
    if task == "counts":
        model = fitted(X, random.poisson(np.exp(3 * score)))
    else:
        model = fitted(X, pd.qcut(score, task, labels=False), AutoELMClassifier)
    for row, parts in zip(X[:3, None], model.explain(X[:3]).to_numpy(), strict=True):

        def answer(rows, row=row):
            if task == "counts":
                return model.predict(rows)
            if task == 2:
                return model.decision_function(rows)
            logits, own = model.decision_function(rows), model.predict(row)[0]
            return logits[:, own] - np.logaddexp.reduce(np.delete(logits, own, 1), axis=1)

        expected = shapley(answer, row, model._background.columns.T)[0]
        assert_allclose(parts[:-1], expected, atol=1e-3 * abs(expected).max())
        assert parts.sum() == pytest.approx(answer(row)[0], abs=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_row_adds_up_to_the_log_odds(n_classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 8))
    y = pd.qcut(X[:, 0] + random.normal(size=300), n_classes, labels=False)
    model = fitted(X, np.array(["a", "b", "c"])[y], AutoELMClassifier)
    p = model.predict_proba(X[:10])
    expected = logit(p[:, 1] if n_classes == 2 else p.max(axis=1))
    assert_allclose(model.explain(X[:10]).sum(axis=1), expected, atol=1e-9)


@pytest.fixture(scope="module")
def ten_columns():
    X = np.random.default_rng(0).normal(size=(300, 10))
    X[abs(X) < 0.5] = 0
    return X, fitted(X, X[:, 0] * X[:, 1] + abs(X[:, 2]))


def test_a_rows_values_depend_on_nothing_else(ten_columns, tmp_path):
    X, model = ten_columns
    parts = model.explain(X[:6]).to_numpy()
    fastelm.save(model, tmp_path / "model.elm")
    for copy in (fastelm.load(tmp_path / "model.elm"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.set_params(n_threads=2).explain(X[5::-1]), parts[::-1])
    assert_array_equal(model.explain(X[3:4]), parts[3:4])
    assert_allclose(model.explain(sparse.csr_array(X[:6])), parts, atol=1e-12)


def test_the_units_are_no_matter(ten_columns):
    X, model = ten_columns
    other = fitted(X * 1e-9 + 1e-7, 1e200 * (X[:, 0] * X[:, 1] + abs(X[:, 2])))
    assert_allclose(other.explain(X[:4] * 1e-9 + 1e-7) / 1e200, model.explain(X[:4]), atol=1e-4)
    assert_allclose(other.feature_importances_, model.feature_importances_, atol=1e-4)


def test_explaining_can_be_interrupted(ten_columns):
    X, model = ten_columns
    many, start = np.tile(X, (300, 1)), time.monotonic()
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.explain(many)
    assert time.monotonic() - start < 5


def test_many_sparse_columns():
    random = np.random.default_rng(0)
    X = sparse.random_array((600, 3000), density=0.002, rng=random).toarray()
    X[:, 7] = random.random(600) < 0.25
    X[:, -1] = 0
    model = fitted(sparse.csr_array(X), 4 * X[:, 7], effort=0.05)
    parts = model.explain(sparse.csr_array(X[:8])).to_numpy()
    assert_allclose(parts[:, 7], 4 * (X[:8, 7] - X[:, 7].mean()), atol=0.2)
    assert not parts[:, -2].any()
    assert model.feature_importances_[7] > 0.99


def test_the_names_of_the_columns(ten_columns):
    X = pd.DataFrame(ten_columns[0][:, :2])
    assert list(fitted(X, X[0]).explain(X[:1])) == [0, 1, "base"]
    X.columns = ["height", "base"]
    with pytest.warns(UserWarning, match="the base is named 'base_'"):
        assert list(fitted(X, X["base"]).explain(X[:1])) == ["height", "base", "base_"]


@pytest.mark.filterwarnings("ignore:the model is a constant")
def test_a_constant_is_all_base():
    X = np.eye(6)
    assert_allclose(fitted(X, np.full(6, 7.0)).explain(X[:1]), [[0] * 6 + [7]])


@pytest.mark.filterwarnings("ignore:.*training")
def test_what_cannot_be_explained_says_why(ten_columns, tmp_path):
    X = ten_columns[0]
    with pytest.raises(ValueError, match="one target, but y had 2; fit a model to each"):
        fitted(X, X[:, :2], effort=0.01).explain(X)
    old = fastelm.load(Path(__file__).parents[1] / "data" / "models-v2" / "auto.elm")
    fastelm.save(old, tmp_path / "again.elm", keep_rows=True)
    again = fastelm.load(tmp_path / "again.elm")
    assert_array_equal(again.feature_importances_, old.feature_importances_)
    with pytest.raises(ValueError, match=r"without the background.*fit it again"):
        again.explain(np.zeros((1, again.n_features_in_)))


@pytest.mark.filterwarnings("ignore:the model is a constant")
class TestBackground:
    def test_it_keeps_the_distributions_and_their_dependence(self):
        random = np.random.default_rng(0)
        size, noise = random.normal(size=(2, 6000))
        X = np.c_[np.exp(size), size + 0.2 * noise, noise, size > 1, random.poisson(2, 6000)]
        rows = background(X)
        assert_allclose(rows.mean(axis=0), X.mean(axis=0), atol=0.05)
        assert_allclose(spearmanr(rows).statistic, spearmanr(X).statistic, atol=0.05)
        assert_array_equal(rows[:, 3:], rows[:, 3:].round())

    def test_it_follows_the_weights(self):
        X = np.random.default_rng(0).normal(size=(600, 2))
        weights = np.where(X[:, 0] > 0, 5, 1) * (X[:, 1] < 1)
        rows = background(X, sample_weight=weights)
        assert_allclose(rows.mean(axis=0), np.average(X, 0, weights), atol=0.05)
        assert rows[:, 1].max() < 1

    @pytest.mark.parametrize(("n_rows", "n_columns"), [(4, 8), (12, 40), (60, 8), (400, 8)])
    def test_it_holds_no_row_and_no_rare_cell(self, n_rows, n_columns):
        random = np.random.default_rng(0)
        X = random.normal(size=(n_rows, n_columns))
        rows, unseen = background(X), random.permuted(X, axis=0)
        assert not np.isin(rows, X).any()
        own, others = (cdist(each, rows).min(axis=1) for each in (X, unseen))
        assert own.min() > 0.5 * others.min()
        assert np.median(own) > 0.8 * np.median(others)

    @pytest.mark.parametrize("n_rows", [3, 12, 60])
    def test_it_holds_no_row_of_flags(self, n_rows):
        X = np.random.default_rng(0).integers(2, size=(n_rows, 60)) * 1.0
        assert cdist(X, background(X), "hamming").min() > 0.1

    def test_its_rows_are_valid(self):
        random = np.random.default_rng(0)
        table = pd.DataFrame({"shop": [f"s{k}" for k in random.zipf(1.3, 900) % 400]})
        table["size"] = np.where(random.random(900) < 0.2, np.nan, random.normal(size=900))
        model = fitted(table, random.normal(size=900), effort=0.01)
        X, rows = model._model.encoding.apply(table), model._background.columns.T
        known = rows[:, 0] >= 0
        assert cdist(rows[known, :-2], X[:, :-2]).min(axis=1).max() == 0
        assert_array_equal(rows[:, 1:-2].sum(axis=1), 1)
        assert all(np.count_nonzero(X[:, 0] == code) > 1 for code in rows[known, 0])
        assert_array_equal(rows[rows[:, -1] == 1, -2], X[X[:, -1] == 1, -2][0])
        assert rows[:, -1].mean() == pytest.approx(0.2, abs=0.03)
