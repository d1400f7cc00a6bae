"""AutoELM's intervals fit the row, and with `time` they are those for the future."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastelm
from fastelm._model.storage import read_file
from fastelm._selection.coverage import coverage_by_tenths

OLD_FILES = Path(__file__).parents[1] / "data" / "models-v2"


@pytest.fixture
def random():
    return np.random.default_rng(0)


def fitted(X, y, effort=0.2, kind=fastelm.AutoELMRegressor, **more):
    return kind(effort=effort, random_state=0, n_threads=1).fit(X, y, **more)


def covered(model, X, y, coverage=0.9):
    low, high = model.predict_interval(X, coverage).T
    return (low <= y) & (y <= high)


def by_tenths(model, X, y):
    return coverage_by_tenths(y, model.predict(X), model.predict_interval(X))


def uneven_noise(random, n_rows):
    X = random.uniform(size=(n_rows, 3))
    return X, X[:, 1] + (0.05 + X[:, 0]) ** 2 * random.normal(size=n_rows)


def test_coverage_is_counted_in_each_tenth():
    predictions = np.arange(20.0)[::-1]
    y, ends = np.where(predictions == 19, 5, 1), np.tile([0.0, 1.0], (20, 1))
    assert coverage_by_tenths(y, predictions, ends).tolist() == [1] * 9 + [0.5]
    weights = np.r_[3, np.ones(17), 0, 0]
    shares = coverage_by_tenths(y, predictions, ends, weights)
    assert_array_equal(shares, [np.nan, *[1] * 8, 0.25])


def test_intervals_follow_the_noise(random):
    X, y = uneven_noise(random, 6000)
    inside = covered(fitted(X[:3000], y[:3000]), X[3000:], y[3000:])
    assert inside[X[3000:, 0] > 0.8].mean() > 0.83
    assert 0.8 < inside[X[3000:, 0] < 0.2].mean() < 0.97


def test_intervals_follow_the_noise_of_a_category(random):
    X = pd.DataFrame({"x": random.normal(size=8000), "tool": random.choice(list("abcd"), 8000)})
    y = X["x"] + np.where(X["tool"] == "c", 1, 0.1) * random.normal(size=8000)
    inside = covered(fitted(X[:4000], y[:4000]), X[4000:], y[4000:])
    assert_allclose(inside.groupby(X["tool"]).mean(), 0.9, atol=0.06)


@pytest.mark.parametrize(("floor", "cap"), [(-0.3, 0.3), (-np.inf, -0.5), (0.7, np.inf)])
def test_rows_between_the_bounds_do_not_take_all_the_misses(floor, cap, random):
    X = random.normal(size=(8000, 2))
    y = np.clip(X[:, 0] + 0.05 * random.normal(size=8000), floor, cap)
    model = fitted(X[:4000], y[:4000])
    low, high = model.predict_interval(X[4000:]).T
    inside = (low <= y[4000:]) & (y[4000:] <= high)
    inner = (floor < X[4000:, 0]) & (X[4000:, 0] < cap)
    # Three standard errors, for the 200 or so such rows that are held out.
    assert inside[inner].mean() == pytest.approx(0.9, abs=3 * np.sqrt(0.9 * 0.1 / 200))
    assert inside.mean() > 0.9


def test_large_counts_in_time_are_covered_beside_small_ones(random):
    X = random.normal(size=(16_000, 2))
    y = random.poisson(np.exp(0.7 + 0.8 * X[:, 0]) * random.gamma(10, 0.1, 16_000))
    model = fitted(X[:10_000], y[:10_000], time=np.arange(10_000))
    assert by_tenths(model, X[10_000:], y[10_000:])[7:].mean() == pytest.approx(0.9, abs=0.035)


def test_rush_hours_are_covered(random):
    hour, weather = np.arange(12_000) % 24, random.normal(size=12_000)
    rush = 300 * np.exp(-((hour - 8) ** 2) / 2) + 350 * np.exp(-((hour - 17) ** 2) / 4)
    y = random.poisson((8 + rush) * np.exp(0.2 * weather) * random.gamma(12, 1 / 12, 12_000))
    X = np.c_[hour, weather]
    assert_allclose(by_tenths(fitted(X[:6000], y[:6000]), X[6000:], y[6000:]), 0.9, atol=0.07)


def test_skewed_errors_miss_as_often_on_each_side(random):
    X = random.normal(size=(8000, 2))
    y = X[:, 0] + random.exponential(size=8000)
    low, high = fitted(X[:4000], y[:4000]).predict_interval(X[4000:]).T
    assert_allclose([np.mean(y[4000:] < low), np.mean(y[4000:] > high)], 0.05, atol=0.025)


@pytest.mark.parametrize("log_odds", [-3.5, -1, 1])
def test_amounts_that_are_often_zero(random, log_odds):
    X = random.normal(size=(7000, 3))
    occurs = X[:, 0] + log_odds + random.logistic(size=7000) > 0
    y = occurs * np.exp(5 + X[:, 1] / 2 + random.normal(size=7000))
    model = fitted(X[:3000], y[:3000])
    assert by_tenths(model, X[3000:], y[3000:]).min() > 0.78
    inside = covered(model, X[3000:], y[3000:])
    assert inside[~occurs[3000:]].mean() > 0.9
    assert inside.mean() > 0.87
    assert model.predict_interval(X, 0.99).min() == 0


def test_even_noise_gets_one_width(random):
    X = random.normal(size=(1500, 30))
    widths = np.ptp(fitted(X, X[:, 0] + random.normal(size=1500)).predict_interval(X), axis=1)
    assert np.ptp(widths) < 1e-9


def test_intervals_nest_around_the_prediction(random):
    X, y = uneven_noise(random, 1500)
    model = fitted(X, y)
    ends = np.array([model.predict_interval(X, share) for share in (0.1, 0.5, 0.9, 0.903, 0.99)])
    in_order = np.vstack([ends[::-1, :, 0], model.predict(X), ends[:, :, 1]])
    assert (np.diff(in_order, axis=0) >= 0).all()


def test_intervals_keep_to_the_promises_of_the_model(random, tmp_path):
    X, y = uneven_noise(random, 1000)
    counts, order = random.integers(0, 3, 1000), random.permutation(1000)
    model = fitted(X, y, sample_weight=counts)
    ends = model.predict_interval(X)
    assert np.ptp(np.ptp(ends, axis=1)) > 1
    rows = np.repeat(order, counts[order])
    other = fitted(sparse.csr_matrix(X[rows] * 1000), y[rows] * 1e6)
    assert_allclose(other.predict_interval(sparse.csr_matrix(X * 1000)) / 1e6, ends, atol=1e-6)
    assert_allclose(model.predict_interval(X[:1]), ends[:1], rtol=1e-12)
    fastelm.save(model, tmp_path / "m.elm")
    assert_array_equal(fastelm.load(tmp_path / "m.elm").predict_interval(X), ends)


def test_dask_frames_get_the_same_intervals_and_times(random):
    dask_frames = pytest.importorskip("dask.dataframe")
    X, y = uneven_noise(random, 600)
    frame = pd.DataFrame(X, columns=list("abc"))
    parts = dask_frames.from_pandas(frame, npartitions=3)
    ends = fitted(frame, y, time="c").predict_interval(frame)
    for time in ("c", parts["c"]):
        assert_allclose(fitted(parts, y, time=time).predict_interval(parts), ends, atol=1e-12)


def test_new_rows_draw_a_warning_once(random):
    X, y = uneven_noise(random, 600)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = fitted(frame, y)
    with pytest.warns(UserWarning, match="'a'") as heard:
        model.predict_interval(frame.assign(a=1e6))
    assert len(heard) == 1


def test_a_stored_model_keeps_its_one_width(tmp_path):
    model, X = fastelm.load(OLD_FILES / "auto.elm"), pd.read_csv(OLD_FILES / "new.csv")
    stored = read_file(OLD_FILES / "auto.elm", lambda record: record.tensors)
    fastelm.save(model, tmp_path / "again.elm", keep_rows=True)
    for coverage in (0.5, 0.813):
        half = stored["held_out_errors"][stored["coverages"] >= coverage - 1e-12][0]
        for each in (model, fastelm.load(tmp_path / "again.elm")):
            ends = each.predict_interval(X, coverage)
            assert_array_equal(ends, model.predict(X)[:, None] + [-half, half])


@pytest.mark.parametrize("drift", ["level", "slope"])
def test_later_rows_are_covered_as_a_series_drifts(random, drift):
    X, time = random.normal(size=(2400, 3)), np.arange(2400) / 2000
    y = X[:, 0] + 2 * time * (1 if drift == "level" else X[:, 1]) + 0.3 * random.normal(size=2400)
    blind, told = (fitted(X[:2000], y[:2000], time=each) for each in (None, time[:2000]))
    assert covered(blind, X[2000:], y[2000:]).mean() < 0.65
    assert covered(told, X[2000:], y[2000:]).mean() == pytest.approx(0.9, abs=0.08)


def test_probabilities_are_those_for_the_future(random):
    X, time = random.normal(size=(2000, 2)), np.arange(2000)
    y = X[:, 0] * np.clip(12 - time / 100, 0.5, None) + random.logistic(size=2000) > 0
    blind, told = (
        fitted(X, y, kind=fastelm.AutoELMClassifier, time=each).predict_proba([[1.0, 0.0]])[0, 1]
        for each in (None, time)
    )
    assert told == pytest.approx(1 / (1 + np.exp(-0.5)), abs=0.08)
    assert blind > 0.75


def test_only_the_order_of_the_times_matters(random):
    # Rows recur at other times, with their targets.
    days = random.integers(0, 40, 300)
    X = pd.DataFrame({"a": random.integers(0, 4, 300), "b": random.integers(0, 3, 300)})
    y, order = X["a"].to_numpy() + random.poisson(1 + days / 10), random.permutation(300)
    dates = pd.Timestamp("2024-01-20") + pd.to_timedelta(days, "D")
    expected = fitted(X, y, time=days).predict_interval(X)
    zoned = pd.Series(dates.tz_localize("UTC"))
    for time in (days**2 - 7.5, dates, zoned, list(dates.strftime("%d/%m/%Y")), list(dates.date)):
        assert_array_equal(fitted(X, y, time=time).predict_interval(X), expected)
    shuffled = fitted(X.iloc[order], y[order], time=days[order])
    assert_allclose(shuffled.predict_interval(X), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("when", "X's columns are 'a'"),
        ("shop", "takes dates or numbers"),
        (np.arange(19), "X has 20 rows but time has 19"),
        (np.ones((20, 2)), "one value for each row"),
        (3, "one value for each row"),
        (np.full(20, 5), "same in every row"),
        ([*range(19), None], r"missing or unreadable in row 19"),
        (np.r_[np.inf, 1:20], r"missing or unreadable in row 0"),
        (["01/02/2024", "02/01/2024"] * 10, "read in two ways"),
    ],
)
def test_times_that_cannot_be_used(time, message):
    X = pd.DataFrame({"a": np.sin(np.arange(20)), "shop": ["north", "south"] * 10})
    with pytest.raises(ValueError, match=message):
        fitted(X, X["a"], time=time)


def test_a_row_that_several_splits_hold_out_counts_once(random):
    X, y = uneven_noise(random, 50)
    with pytest.warns(UserWarning, match="too few"):
        assert np.isinf(fitted(X, y, time=np.arange(50)).predict_interval(X, 0.96)).all()


def test_an_absent_row_needs_no_time(random):
    X, y = uneven_noise(random, 100)
    time = np.r_[np.nan, 1:100]
    with_absent = fitted(X, y, time=time, sample_weight=np.isfinite(time))
    assert_allclose(with_absent.predict(X), fitted(X[1:], y[1:], time=time[1:]).predict(X))
