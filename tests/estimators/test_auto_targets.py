"""AutoELM on bounded and skewed targets, and beyond the training range."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

import fastelm
from fastelm._model.record import Record
from fastelm._model.response import Response
from fastelm._model.targets import Targets
from fastelm._model.wild import wild_targets


@pytest.fixture
def random():
    return np.random.default_rng(0)


def fitted(X, y, effort=0.2, **given):
    return fastelm.AutoELMRegressor(effort=effort, random_state=0, n_threads=1).fit(X, y, **given)


def response_of(model):
    """The floor, cap and softness of the first target."""
    return tuple(model.__fastelm_model__().response.terms[:, 0])


def lognormal(means, sigma, random):
    return means * np.exp(sigma * random.normal(size=len(means)) - sigma**2 / 2)


def prices(random, n_rows=600):
    X = random.normal(size=(n_rows, 3))
    return X, lognormal(1000 * np.exp(0.7 * X[:, 0] + 0.4 * X[:, 1]), 0.3, random)


def test_counts_are_not_negative(random):
    X = random.normal(size=(4000, 4))
    y = random.poisson(np.exp(2.5 * np.tanh(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2)).astype(float)
    model = fitted(X[:2000], y[:2000])
    assert model.predict(X[2000:]).min() >= 0
    assert model.predict_interval(X[2000:]).min() >= 0


@pytest.mark.parametrize("n_targets", [2, 10])
def test_each_target_has_its_own_floor(n_targets, random):
    X = random.uniform(size=(150, 1))
    y = X + 0.01 * random.uniform(size=(150, n_targets)) - np.arange(n_targets) % 2
    below = fitted(X, y, 0.05).predict([[-1.0]])[0]
    assert_array_equal(below[::2], 0)
    assert_allclose(below[1::2], -2, atol=0.1)


@pytest.mark.parametrize("offset", [0, -30])
def test_rows_that_pile_up_at_an_end_make_it_a_bound(offset, random):
    X = random.normal(size=(2000, 4))
    y = np.clip(50 + 150 * (X[:, 0] + np.sin(2 * X[:, 1])), 0, 100) + offset
    model = fitted(X[:1000], y[:1000])
    assert response_of(model) == (offset, 100 + offset, 0)
    assert np.mean(model.predict(X[1000:]) == y[1000:]) > 0.65
    assert model.score(X[1000:], y[1000:]) > 0.97


def test_a_target_of_two_values_stays_between_them(random):
    X = random.normal(size=(300, 2))
    assert response_of(fitted(X, 1.0 * (X[:, 0] > 1), 0.05)) == (0, 1, 0)


def test_the_greatest_of_a_few_values_is_no_cap(random):
    X = random.integers(1, 7, (400, 3)).astype(float)
    assert fitted(X, 10 * X[:, 0]).predict([[12, 3, 3]]) == pytest.approx(120, rel=0.05)


NOISES = {
    "lognormal": lambda means, X, random: lognormal(means, 0.6, random),
    # The mean of the logarithms would be 40% too low on one side.
    "uneven": lambda means, X, random: lognormal(means, np.where(X[:, 2] > 0, 1, 0.1), random),
    "counts": lambda means, X, random: random.poisson(means).astype(float),
    "claims": lambda means, X, random: random.gamma(2 * random.poisson(means / 4), 2),
}


@pytest.mark.parametrize("noise", NOISES)
def test_a_skewed_target_gets_its_mean(noise, random):
    X = random.normal(size=(16_000, 3))
    means = np.exp(0.7 * X[:, 0] + 0.5 * np.sin(2 * X[:, 1]))
    model = fitted(X[:12_000], NOISES[noise](means, X, random)[:12_000], 0.1)
    assert response_of(model)[2] > 0
    X, means = X[12_000:], means[12_000:]
    predicted = model.predict(X)
    assert predicted.mean() == pytest.approx(means.mean(), rel=0.04)
    for rows in (*np.array_split(np.argsort(predicted), 5), X[:, 2] > 0):
        assert predicted[rows].mean() == pytest.approx(means[rows].mean(), rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_rare_claims_add_up_to_their_total(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(3000, 4))
    y = (random.random(3000) < expit(X[:, 0] - 2.5)) * random.lognormal(7, 1.5, 3000)
    assert fitted(X, y, 0.1).predict(X).mean() == pytest.approx(y.mean(), rel=0.03)


def test_a_skewed_target_that_is_a_sum_keeps_its_own_scale(random):
    X = random.normal(size=(800, 3))
    assert response_of(fitted(X, np.maximum(X @ [1, 1, 0], 0))) == (0, np.inf, 0)


def test_a_soft_response_keeps_the_promises(random):
    X, y = prices(random)
    model, order = fitted(X, y), random.permutation(len(y))
    assert response_of(model)[2] > 0
    expected = model.predict(X)
    other = fastelm.AutoELMRegressor(effort=0.2, random_state=0, n_threads=2)
    assert_allclose(other.fit(sparse.csr_array(X[order]), y[order]).predict(X), expected, 1e-9)
    for unit in (1e-150, 1e150):
        assert_allclose(fitted(X, unit * y).predict(X), unit * expected, 1e-6)
    counts = random.integers(0, 3, len(y))
    repeated = fitted(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(fitted(X, y, sample_weight=counts).predict(X), repeated.predict(X), 1e-6)


def test_responses_and_trends_are_saved_and_exported(random, tmp_path):
    X, y = prices(random)
    model = fitted(X, np.c_[y, np.clip(X[:, 0], -1, 1), X[:, 1]], 0.05)
    fastelm.save(model, tmp_path / "model")
    expected = model.predict(3 * X)
    assert_array_equal(fastelm.load(tmp_path / "model").predict(3 * X), expected)
    runtime = pytest.importorskip("onnxruntime")
    fastelm.to_onnx(model, tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    exported = session.run(None, {session.get_inputs()[0].name: 3 * X})[0]
    assert_allclose(exported, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("terms", [(1, 0, 0), (0, 1, -1), (-np.inf, 1, 1), (np.nan, 1, 0)])
def test_a_damaged_response_is_refused(terms):
    record = Record(tensors={"response": np.array(terms, float)[:, None]})
    with pytest.raises(ValueError, match="response"):
        Response.read(record, 1)


@pytest.mark.parametrize(("largest", "is_wild"), [(1e6, False), (9_999_999_999, True)])
def test_a_large_claim_among_zeros_is_kept(largest, is_wild, random):
    y = np.r_[largest, np.zeros(4000), random.lognormal(7, 0.7, 400)]
    assert wild_targets(Targets(y[:, None]), np.ones(len(y))).sum() == is_wild


def test_a_straight_line_goes_on(random):
    area = random.uniform(40, 120, (300, 1))
    model = fitted(area, 2000 * area[:, 0] + 2000 * random.normal(size=300), 1)
    assert model.predict([[200.0], [280.0]]) == pytest.approx([400_000, 560_000], rel=0.1)
    with pytest.warns(UserWarning, match="outside"):
        assert model.predict([[99_999.0]]) == pytest.approx(240_000, rel=0.1)


def test_only_the_plain_columns_go_on(random):
    X = random.uniform(size=(1000, 7))
    y = 10 * X[:, 0] - 6 * X[:, 1] + 3 * np.sin(6 * X[:, 2]) + 10 * np.minimum(X[:, 3], 0.85)
    model = fitted(X, y - 20 + 0.3 * random.normal(size=1000), 1)
    slopes = model.predict(0.5 + 3 * np.eye(7)) - model.predict(0.5 + 2 * np.eye(7))
    assert_allclose(slopes, [10, -6, 0, 0, 0, 0, 0], rtol=0.1, atol=1e-9)
    slopes = model.predict(0.5 - 2 * np.eye(7)) - model.predict(0.5 - 3 * np.eye(7))
    assert_allclose(slopes, [10, -6, 0, 10, 0, 0, 0], rtol=0.1, atol=1e-9)


@pytest.mark.parametrize("growth", [lambda x: np.exp(2 * x), lambda x: x])
def test_a_price_goes_on_growing_as_it_did(growth, random):
    X = random.uniform(0.5, 2, (1000, 2))
    model = fitted(X, lognormal(growth(X[:, 0]) * np.exp(2 * X[:, 1]), 0.05, random), 0.5)
    assert response_of(model)[2] > 0
    assert model.predict([[3, 1.25]]) == pytest.approx(growth(3) * np.exp(2.5), rel=0.25)


def test_a_logit_goes_on(random):
    X = random.uniform(-1, 1, (10_000, 2))
    model = fastelm.AutoELMClassifier(effort=0.1, random_state=0, n_threads=1)
    model.fit(X, random.random(10_000) < expit(2 * X[:, 0]))
    no, yes = model.predict_proba([[-4, 0], [4, 0]]).T
    assert np.log(yes / no) == pytest.approx([-8, 8], rel=0.2)


@pytest.mark.parametrize("given", [{}, {"time": "day"}])
def test_steady_growth_in_time_goes_on(given, random):
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1500)})
    y = (
        100
        + 0.1 * np.arange(1500)
        + 5 * (table["day"].dt.day_of_week > 4)
        + random.normal(size=1500)
    )
    model = fitted(table[:700], y[:700], 0.5, **given)
    assert model.predict(table[1400:]).mean() == pytest.approx(y[1400:].mean(), rel=0.05)


def test_a_level_that_wanders_stays_flat(random):
    days = np.arange(200.0)[:, None]
    models = (fitted(days, np.cumsum(random.normal(size=200)) - 100, 0.05) for _ in range(10))
    assert sum(np.ptp(model.predict([[400], [800]])) > 0 for model in models) <= 1
