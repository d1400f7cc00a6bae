"""What AutoELM says of later rows, and of rows beyond its range."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, root_mean_squared_error

import fastelm


@pytest.fixture
def random():
    return np.random.default_rng(0)


def fitted(X, y, effort=0.2, kind=fastelm.AutoELMRegressor, **more):
    return kind(effort=effort, random_state=0, n_threads=1).fit(X, y, **more)


def days(n_days):
    """A table of dates, and the swing of their season and weekday."""
    t = np.arange(n_days)
    swing = np.sin(2 * np.pi * t / 365.25) + np.array([0, -0.3, -0.2, 0, 0.3, 1, 0.7])[t % 7]
    return pd.DataFrame({"date": pd.date_range("2019-01-01", periods=n_days)}), swing


@pytest.mark.parametrize(("n_days", "start"), [(400, 350), (1100, 970), (800, 680)])
def test_a_late_step_is_not_put_down_to_the_season(random, n_days, start):
    X, swing = days(n_days + 100)
    y = 400 + 60 * swing + 150 * (X.index >= start) + 20 * random.normal(size=len(X))
    blind, told = (fitted(X[:n_days], y[:n_days], time=time) for time in (None, "date"))
    assert_array_equal(told.predict(X[n_days:]), blind.predict(X[n_days:]))
    low, high = told.predict_interval(X[n_days:]).T
    assert np.mean((low <= y[n_days:]) & (y[n_days:] <= high)) > 0.85


@pytest.mark.parametrize("start", [330, 350, 400])
def test_a_new_level_does_not_reach_back_in_time(random, start):
    X, swing = days(480)
    y = 400 + 60 * swing + 150 * (X.index >= start) + 20 * random.normal(size=480)
    errors = y - fitted(X, y, 1, time="date").predict(X)
    assert abs(errors[:start].mean()) < 15


def test_intervals_do_not_read_the_means_of_a_model_that_was_fitted_again(random, tmp_path):
    X, shop = days(300)[0].loc[np.repeat(np.arange(300), 10)], random.integers(0, 40, 3000)
    X["shop"] = [f"shop {k}" for k in shop]
    y = shop * (1 + 0.3 * random.normal(size=3000)) + 40 * (X.index > 270)
    model = fitted(X, y, time="date")
    fastelm.save(model, tmp_path / "m.elm")
    assert_array_equal(model.predict(X), fitted(X, y).predict(X))
    assert_array_equal(
        fastelm.load(tmp_path / "m.elm").predict_interval(X), model.predict_interval(X)
    )


def test_sales_that_compound_keep_their_seasons(random):
    X, swing = days(1320)
    y = random.poisson(100 * np.exp(np.arange(1320) / 1100 + swing / 5))
    blind, told = (
        root_mean_squared_error(y[1100:], fitted(X[:1100], y[:1100], time=time).predict(X[1100:]))
        for time in (None, "date")
    )
    assert told < min(blind, 1.3 * np.sqrt(y[1100:].mean()))


def test_slow_growth_is_judged_on_all_the_days(random):
    X, y = days(1500)[0], 400 + np.arange(1500) / 10 + 50 * random.normal(size=1500)
    later = pd.DataFrame({"date": X["date"].max() + pd.to_timedelta([0, 728], "D")})
    assert np.diff(fitted(X, y, time="date").predict(later)) == pytest.approx(72.8, rel=0.25)


@pytest.mark.parametrize("change", ["fades", "reverses"])
def test_old_rows_count_for_less_where_an_effect_changes(random, change):
    X, time = random.normal(size=(2400, 4)), np.arange(2400) / 2000
    logits = X[:, 0] + X[:, 1] * (4 * (time < 0.7) if change == "fades" else 3 - 4 * time)
    y = logits + random.logistic(size=2400) > 0
    model = fitted(X[:2000], y[:2000], 1, fastelm.AutoELMClassifier, time=time[:2000])
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < 0.64


def test_an_effect_that_reverses_is_followed_along_a_date(random):
    X = np.c_[random.normal(size=(2400, 4)), np.arange(2400) / 2000]
    y = X[:, 0] + X[:, 1] * (3 - 4 * X[:, 4]) + random.logistic(size=2400) > 0
    model = fitted(X[:2000], y[:2000], 1, fastelm.AutoELMClassifier, time=X[:2000, 4])
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < 0.6


@pytest.mark.parametrize(("sign", "limit", "share"), [(1, np.inf, 1), (-1, np.inf, 1), (1, 220, 0)])
def test_a_line_goes_on_past_a_thin_tail_that_keeps_to_it(random, sign, limit, share):
    area, other = random.lognormal(4.5, 0.45, 3000), random.normal(size=3000)
    y = np.minimum(area, limit) + 20 * other + 5 * random.normal(size=3000) - 150
    model = fitted(np.c_[sign * area, other], y)
    near, far = model.predict([[sign * area.max(), 0], [sign * 2 * area.max(), 0]])
    assert (far - near) / area.max() == pytest.approx(share, abs=0.1)


def test_no_interval_passes_a_cap(random, tmp_path):
    X = random.normal(size=(1000, 2))
    model = fitted(X, np.clip(70 + 20 * X[:, 0] + 15 * random.normal(size=1000), 0, 100))
    assert model.predict_interval(X, 0.99).max() == 100
    runtime = pytest.importorskip("onnxruntime")
    fastelm.to_onnx(model, tmp_path / "m.onnx")
    session = runtime.InferenceSession(tmp_path / "m.onnx")
    exported = session.run(None, {session.get_inputs()[0].name: X})[-1]
    assert_allclose(exported, model.predict_interval(X), atol=1e-6)


def test_intervals_go_on_widening_with_a_price(random):
    area = random.uniform(20, 200, size=(3000, 1))
    model = fitted(area, area[:, 0] * random.lognormal(7, 0.15, 3000))
    near, far = np.ptp(model.predict_interval([[200], [400]]), axis=1)
    assert far / near == pytest.approx(2, abs=0.4)
