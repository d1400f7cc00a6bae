"""What AutoELM learns, and what it must not believe. Each problem has a known best answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss

from fastelm import AutoELMClassifier, AutoELMRegressor


@pytest.fixture
def random():
    return np.random.default_rng(0)


def classifier(effort=0.3, **arguments):
    return AutoELMClassifier(effort=effort, random_state=0, n_threads=1, **arguments)


def regressor(effort=0.3):
    return AutoELMRegressor(effort=effort, random_state=0, n_threads=1)


SHAPES = {
    "linear": lambda X: X @ np.arange(10),
    "oblique": lambda X: np.sin(X[:, :4].sum(axis=1) / 2),
    "rule": lambda X: 1.0 * ((X[:, 0] > 0.3) & (X[:, 1] < 0.5)),
    "product": lambda X: X[:, 0] * X[:, 1],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_it_learns_each_shape_among_noise_columns(shape, random):
    X = random.normal(size=(1500, 10))
    y = SHAPES[shape](X)
    model = regressor().fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > (0.999 if shape == "linear" else 0.93)


def test_it_learns_from_thirty_rows(random):
    X = random.normal(size=(300, 4))
    y = X @ [1, 2, 3, 0] + 0.3 * random.normal(size=300)
    assert regressor(1).fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.93


def test_it_learns_from_more_columns_than_are_held_densely(random):
    X = sparse.csr_array((random.random((2400, 1500)) < 0.01) * 1.0)
    y = X @ random.normal(size=1500)
    assert regressor(0.05).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.8


@pytest.mark.parametrize(("n_rows", "n_columns"), [(60, 5), (400, 10), (80, 1000)])
def test_noise_gets_the_base_rate(n_rows, n_columns, random):
    X, y = random.normal(size=(n_rows + 300, n_columns)), np.arange(n_rows) % 4 == 0
    probabilities = classifier().fit(X[:n_rows], y).predict_proba(X[n_rows:])[:, 1]
    assert np.abs(probabilities - 0.25).mean() < 0.04


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_of_a_row_do_not_vouch_for_each_other(jitter, random):
    X = np.repeat(random.normal(size=(100, 5)), 5, axis=0) + jitter * random.normal(size=(500, 5))
    model = classifier().fit(X, np.repeat(np.arange(100) % 2, 5))
    assert np.abs(model.predict_proba(random.normal(size=(300, 5))) - 0.5).mean() < 0.05


def test_rows_of_one_group_do_not_vouch_for_each_other(random):
    groups = np.repeat(np.arange(60), 8)

    def confidence(**given):
        X = random.normal(size=(60, 5))[groups] + 0.3 * random.normal(size=(480, 5))
        model = classifier().fit(X, groups % 2, **given)
        return np.abs(model.predict_proba(random.normal(size=(300, 5))) - 0.5).mean()

    assert confidence() > 0.15
    # Among 60 groups the labels sometimes do follow the features, so one table would not tell.
    assert np.median([confidence(groups=groups) for _ in range(5)]) < 0.05


def test_combinations_that_recur_are_learnt_although_all_rows_are_copies(random):
    X = random.integers(0, 2, (600, 3))
    parity = X.sum(axis=1) % 2
    assert classifier().fit(X, parity).predict_proba(X)[np.arange(600), parity].min() > 0.9


def test_a_rare_class_gets_useful_probabilities(random):
    X = random.normal(size=(40_000, 3))
    truth = expit(2.5 * X[:, 0] - 9.6)
    y = random.random(40_000) < truth
    assert y.mean() < 0.002
    predicted = classifier(0.05).fit(X[:20_000], y[:20_000]).predict_proba(X[20_000:])[:, 1]
    assert log_loss(y[20_000:], predicted) < 1.12 * log_loss(y[20_000:], truth[20_000:])


def test_intervals_cover_what_they_claim(random):
    X = random.normal(size=(5000, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * random.standard_t(3, 5000)
    model = regressor().fit(X[:1000], y[:1000])
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X[1000:], coverage).T
        # Three standard errors, for the few hundred rows that were held out.
        tolerance = 3 * np.sqrt(coverage * (1 - coverage) / 400)
        inside = (low <= y[1000:]) & (y[1000:] <= high)
        assert inside.mean() == pytest.approx(coverage, abs=tolerance)


def test_predictions_are_bounded_far_outside_the_training_range(random):
    X = random.normal(size=(200, 3))
    y = X[:, 0] ** 2 + X[:, 1]
    model = regressor().fit(X, y)
    with pytest.warns(UserWarning, match="outside"):
        far = model.predict(1e12 * random.normal(size=(50, 3)))
    assert np.abs(far - y.mean()).max() < 2 * np.ptp(y)


def test_one_wild_cell_does_no_harm(random):
    X = random.normal(size=(600, 2))
    y, wild = X[:, 0] > 0, X[:200].copy()
    wild[3, 0] = 99999999
    with pytest.warns(UserWarning, match="1e\\+08|99999999"):
        model = classifier().fit(wild, y[:200])
    assert model.score(X[200:], y[200:]) > 0.97


def test_rare_noise_categories_do_no_harm(random):
    table = pd.DataFrame(random.normal(size=(500, 2)), columns=["a", "b"])
    table["tag"] = [f"t{k}" for k in random.integers(0, 80, 500)]
    y = table["a"] + 2 * table["b"] + 0.3 * random.normal(size=500)
    assert regressor().fit(table[:200], y[:200]).score(table[200:], y[200:]) > 0.965


def test_later_dates_do_no_harm(random):
    times = pd.date_range("2024-03-04", periods=1700, freq="30min")
    lamp = (times.hour >= 7) & (times.hour < 19)
    table = pd.DataFrame({"time": times, "lux": 300 * lamp + 60 * random.normal(size=1700)})
    model = classifier().fit(table[:300], lamp[:300])
    with pytest.warns(UserWarning, match="time"):
        assert model.score(table[1400:], lamp[1400:]) > 0.97


def test_a_wild_target_does_no_harm(random):
    X = random.uniform(size=(200, 3))
    y = np.r_[99999, 20 + 18 * X[1:, 0]]
    with pytest.warns(UserWarning, match="99999"):
        model = regressor(0.1).fit(X, y)
    assert model.score(X[1:], y[1:]) > 0.99


@pytest.mark.parametrize("n_rows", [60, 500])
@pytest.mark.parametrize("span", [30, 1e4, 1e8])
def test_it_learns_the_difference_of_two_close_columns(span, n_rows, random):
    start, duration = 1.7e9 + span * random.random(800), random.random(800)
    X = np.c_[start, random.normal(size=800), 1000 * (start + duration)]  # the end, in milliseconds
    model = regressor(0.1).fit(X[:n_rows], duration[:n_rows])
    assert model.score(X[500:], duration[500:]) > 0.99
    assert model.feature_importances_[[0, 2]].min() > 0.3


def test_a_difference_serves_every_member_despite_gaps(random):
    before, used, tariff = random.lognormal(12, 1, 800), *random.uniform(-1, 1, (2, 800))
    X, y = np.c_[before, before + used + 1, tariff], used * tariff > 0
    X[:400:15, 1] = np.nan
    assert classifier().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_rounding_between_two_copies_of_a_column_is_no_input(dtype, random):
    celsius = random.normal(15, 8, 100)
    model = regressor(0.1).fit(np.c_[celsius, 1.8 * celsius + 32].astype(dtype), celsius**2)
    assert not any(len(warp.others) for warp in model.__fastelm_model__().features.groups)


@pytest.mark.parametrize(
    ("X", "y", "reason"),
    [
        (np.eye(6), np.full(6, 7.0), "y never varies"),
        (np.ones((6, 2)), np.arange(6.0), "X never varies"),
        (np.arange(40.0)[:, None], np.c_[np.arange(40.0), np.ones(40)], r"\[1\] of y: y never"),
        (np.eye(8), np.arange(8.0), "better than chance"),
    ],
)
def test_a_constant_model_says_why(X, y, reason):
    with pytest.warns(UserWarning, match=f"the model is a constant.*{reason}"):
        regressor(0.1).fit(X, y)
