"""What AutoELM learns about categories, and about the columns of a very wide table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fastelm
from fastelm import AutoELMClassifier, AutoELMRegressor


@pytest.fixture
def random():
    return np.random.default_rng(0)


def quick(kind=AutoELMRegressor, **arguments):
    return kind(**{"effort": 0.1, "random_state": 0, "n_threads": 1} | arguments)


def table_of(*codes):
    return pd.DataFrame({f"c{j}": [f"v{k}" for k in column] for j, column in enumerate(codes)})


def lookups_of(model):
    return model.__fastelm_model__().features.lookups


@pytest.mark.parametrize(("n_categories", "n_each"), [(600, 8), (20, 7), (2500, 2)])
def test_every_category_has_its_own_mean(n_categories, n_each, random):
    codes = np.tile(np.arange(n_categories), n_each + 1)
    X, y = table_of(codes), 10 * random.normal(size=n_categories)[codes]
    y += random.normal(size=len(y))
    model = quick().fit(X[n_categories:], y[n_categories:])
    assert model.score(X[:n_categories], y[:n_categories]) > 0.95


@pytest.mark.parametrize("n_classes", [2, 5])
def test_it_keeps_up_with_logistic_regression_on_codes(n_classes, random):
    codes = [random.integers(0, n, 5000) for n in (200, 80, 30, 4)]
    logits = sum(random.normal(size=(200, n_classes))[each] for each in codes)
    X, y = table_of(*codes), (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    own, rival = (
        log_loss(y[3500:], each.fit(X[:3500], y[:3500]).predict_proba(X[3500:]))
        for each in (quick(AutoELMClassifier), make_pipeline(OneHotEncoder(), LogisticRegression()))
    )
    assert own < 1.02 * rival


def test_two_columns_that_matter_only_together(random):
    a, b, noise = (random.integers(0, n, 6000) for n in (25, 30, 200))
    effects = random.normal(size=(25, 30))
    effects -= effects.mean(axis=0) + effects.mean(axis=1)[:, None]
    X, y = table_of(a, noise, b), effects[a, b] + 0.1 * random.normal(size=6000)
    assert quick().fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.9


@pytest.mark.parametrize("unit", [1, 0.01, 1e9])
def test_particular_values_of_a_number(unit, random):
    codes = random.integers(0, 300, 4000)
    X = np.c_[
        unit * np.sort(random.choice(100_000, 300, replace=False))[codes], random.random(4000)
    ]
    y = random.normal(size=300)[codes] + X[:, 1]
    model = quick().fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.97
    assert model.score(X[3000:].astype(np.float32), y[3000:]) > 0.97
    compressed = quick().fit(sparse.csr_array(X[:3000]), y[:3000])
    assert_allclose(compressed.predict(sparse.csr_array(X)), model.predict(X), atol=1e-8)


def test_a_smooth_curve_of_a_number_needs_no_means(random):
    X = random.integers(0, 100, (2000, 2))
    y = np.exp(X[:, 0] / 20) + X[:, 1] + 5 * random.normal(size=2000)
    assert lookups_of(quick().fit(X, y)).n_outputs == 0


def test_a_number_between_the_known_values_gets_the_smooth_part(random):
    x = random.integers(0, 100, 3000)
    y = x / 5 + 2 * random.normal(size=100)[x] + 0.3 * random.normal(size=3000)
    model, between = quick().fit(x[:, None], y), np.arange(5, 95) + 0.5
    assert model.score(x[:, None], y) > 0.99
    assert np.sqrt(np.mean((model.predict(between[:, None]) - between / 5) ** 2)) < 1.5


def test_no_mean_leaks_its_own_row(random):
    """Most of a rare category's mean is the row's own target, which would pass for a signal."""
    codes = [random.integers(0, n, 4000) for n in (1000, 400, 100)]
    X, x = table_of(*codes), random.normal(size=4000)
    chances = expit(x + 0.7 * random.normal(size=100)[codes[2]])
    X["x"], y = x, random.random(4000) < chances
    predicted = quick(AutoELMClassifier).fit(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1]
    assert log_loss(y[3000:], predicted) < 1.05 * log_loss(y[3000:], chances[3000:])


def test_a_category_of_one_record_has_no_mean_and_an_unseen_one_is_typical(random):
    codes = np.r_[random.integers(0, 100, 1500), 100, [101] * 3]
    X, y = table_of(codes), random.normal(size=102)[codes]
    X["x"] = np.r_[random.normal(size=1501), [0.5] * 3]  # the last three rows are copies
    y[1500:] = 4
    model = quick().fit(X, y)
    predicted = model.predict(pd.DataFrame({"c0": ["v100", "v101", "new"], "x": 0.5}))
    assert predicted[0] == predicted[1] == predicted[2]
    assert max(len(table.keys) for table in lookups_of(model).tables) == 100
    with pytest.warns(UserWarning, match="unseen"):
        unseen = quick().fit(X[:1500], y[:1500]).predict(X[1500:])
    assert np.abs(unseen - y.mean()).max() < 0.3


def test_the_means_ignore_order_and_threads_and_are_saved(random, tmp_path):
    a, b = random.integers(0, 40, (2, 1500))
    X, y = table_of(a, b), np.c_[np.sin(a * b), np.cos(a) + np.cos(b)]
    y += 0.1 * random.normal(size=y.shape)
    weights = random.integers(0, 3, 1500)
    repeated = random.permutation(np.repeat(np.arange(1500), weights))
    model = quick().fit(X, y, weights)
    assert lookups_of(model).n_outputs > 0
    assert np.corrcoef(model.predict(X)[:, 1], y[:, 1])[0, 1] > 0.97
    other = quick(n_threads=2).fit(X.iloc[repeated], y[repeated])
    assert_allclose(other.predict(X), model.predict(X), atol=1e-9)
    fastelm.save(model, tmp_path / "model.elm")
    assert_array_equal(fastelm.load(tmp_path / "model.elm").predict(X), model.predict(X))


@pytest.mark.filterwarnings("ignore:.*(wild|far)")
@pytest.mark.parametrize("flaw", ["wild cell", "wild cells", "offset", "heavy tail", "even"])
def test_the_useful_column_of_700_is_found(flaw, random):
    X = random.normal(size=(900, 700))
    y = np.tanh(3 * X[:, -1])
    if flaw == "offset":
        X[:, -1] += 1.7e9
    elif flaw == "heavy tail":
        X[:, -1] = np.sinh(4 * X[:, -1])
    elif flaw == "even":
        y = np.minimum(np.abs(X[:, -1]), 1.5)
    else:
        wild = [99999] if flaw == "wild cell" else [-999, -999, 1e12, 300]
        X[np.abs(X[:400, -1]).argsort()[: len(wild)], -1] = wild
    assert quick().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9
