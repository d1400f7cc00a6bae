"""The same data gives the same model, in whatever form it comes and however the model is asked.

Every estimator, and the sweep, goes through each change on a seeded table.
"""

import threading
from functools import cache
from typing import NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score

import fastelm

COMMON = {"random_state": 0, "n_threads": 1}
SEARCH = {"n_hidden": [20, 40], "activation": "mish", "incremental": True, **COMMON}
ESTIMATORS = {
    "ELMRegressor": fastelm.ELMRegressor(40, **COMMON),
    "ELMClassifier": fastelm.ELMClassifier(40, **COMMON),
    "ELMRegressorCV": fastelm.ELMRegressorCV(**SEARCH),
    "ELMClassifierCV": fastelm.ELMClassifierCV(**SEARCH),
    "KernelELMRegressor": fastelm.KernelELMRegressor(**COMMON),
    "KernelELMClassifier": fastelm.KernelELMClassifier(**COMMON),
    "AutoELMRegressor": fastelm.AutoELMRegressor(effort=0.05, **COMMON),
    "AutoELMClassifier": fastelm.AutoELMClassifier(effort=0.05, **COMMON),
}
SWEEPS = ["sweep of numbers", "sweep of classes"]
EVERYTHING = [*ESTIMATORS, *SWEEPS]
REGRESSIONS = [name for name in EVERYTHING if "Regressor" in name or "numbers" in name]
STREAMS = ["ELMRegressor", "ELMClassifier"]
N_ROWS = 300


class Data(NamedTuple):
    X: object
    y: object
    new: object
    weights: object = None


def data_for(name, raw=False):
    """Cells have few digits, so that float32 holds them. `raw` adds text, gaps and dates."""
    rng, n = np.random.default_rng(0), N_ROWS + 100
    X = np.c_[rng.normal(size=(n, 2)), rng.integers(6, size=n), rng.exponential(size=n)]
    X[:, 3] *= rng.random(n) < 0.4
    X = (X * 256).round() / 256
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 4 + X[:, 3] / 2 + 0.1 * rng.normal(size=n)
    if raw:
        X = pd.DataFrame(X, columns=list("abcd"))
        X["shop"] = np.tile(["left", "right"], n // 2).astype(object)
        X.loc[200:230, "shop"], X.loc[::11, "shop"], X.loc[::7, "b"] = "new", None, np.nan
        X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(2000, size=n), "h")
        y += 2.0 * (X["shop"] == "left").to_numpy() - (X["shop"] == "new").to_numpy()
    y = y if name in REGRESSIONS else np.digitize(y, np.quantile(y, [0.3, 0.7]))
    return Data(X[:N_ROWS], y[:N_ROWS], X[N_ROWS:])


def outputs_of(model, X):
    return np.asarray(model.predict_proba(X) if is_classifier(model) else model.predict(X))


def answer(name, data):
    """An estimator's outputs for the new rows, or a sweep's scores."""
    if name in SWEEPS:
        settings = {"cv": 4, "sample_weight": data.weights, **COMMON}
        return fastelm.sweep(data.X, data.y, "mish", [10, 30], **settings).scores
    model = clone(ESTIMATORS[name]).fit(data.X, data.y, sample_weight=data.weights)
    return outputs_of(model, data.new)


@cache
def usual(name, raw=False):
    return answer(name, data_for(name, raw))


@cache
def fitted(name):
    X, y, _, _ = data_for(name, raw=True)
    return clone(ESTIMATORS[name]).fit(X, y)


def rounded(X):
    return X * (1 + 4e-16 * np.random.default_rng(len(X)).normal(size=X.shape))


FORMS = {
    "sparse": (sparse.csr_array, 1e-6),
    "column-major": (np.asfortranarray, 1e-6),
    "frame": (lambda X: pd.DataFrame(X, columns=list("abcd")), 1e-6),
    "masked nowhere": (np.ma.masked_invalid, 1e-6),
    "float32": (np.float32, 1e-4),
    "rounded": (rounded, 1e-6),
    "other units": (lambda X: X * [1e-200, 3.7, 0.1, 1e200], 1e-6),
    "other origins": (lambda X: X + np.array([1.7e9, -273.15, 2000, 1]), 1e-4),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", EVERYTHING)
def test_the_form_unit_and_last_digits_of_the_columns(name, form):
    (X, y, new, _), (change, tolerance) = data_for(name), FORMS[form]
    assert_allclose(answer(name, Data(change(X), y, change(new))), usual(name), atol=tolerance)


@pytest.mark.parametrize(("unit", "origin"), [(1e-300, 0), (1e300, 0), (30, 1.7e9)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", REGRESSIONS)
def test_the_unit_and_origin_of_the_target(name, dtype, unit, origin):
    X, y, new, _ = data_for(name)
    found = answer(name, Data(X.astype(dtype), unit * y + origin, new.astype(dtype)))
    assert_allclose(found if name in SWEEPS else (found - origin) / unit, usual(name), atol=1e-4)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", EVERYTHING)
def test_a_factor_on_all_the_weights(name, raw):
    data, weights = data_for(name, raw), np.random.default_rng(1).uniform(0.5, 2, N_ROWS)
    tiny, large = (answer(name, data._replace(weights=k * weights)) for k in (1e-6, 5e3))
    assert_allclose(tiny, large, atol=1e-5)
    shares = np.full(N_ROWS, 1 / N_ROWS)
    assert_allclose(answer(name, data._replace(weights=shares)), usual(name, raw), atol=1e-5)


@pytest.mark.parametrize("held", [1e20, np.nan, np.inf, "masked", "text"])
@pytest.mark.parametrize("name", EVERYTHING)
def test_a_row_of_weight_zero(name, held):
    raw = held == "text"
    X, y, new, _ = data_for(name, raw)
    rows = np.r_[5, np.arange(150), 5, np.arange(150, N_ROWS)]
    weights = np.r_[0, np.ones(150), 0, np.ones(N_ROWS - 150)]
    X, y, absent = X.take(rows, axis=0), y[rows], weights == 0
    if raw:
        X = X.astype({"a": object})
        X.loc[absent, ["a", "shop", "day"]] = "unknown", "closed", pd.Timestamp("1900-01-01")
    elif held == "masked":
        X, y = np.ma.array(X, mask=np.repeat(absent[:, None], 4, 1)), np.ma.array(y, mask=absent)
    else:
        X[absent], y = held, np.where(absent, held, y)
    assert_allclose(answer(name, Data(X, y, new, weights)), usual(name, raw), atol=1e-6)


@pytest.mark.parametrize("where", ["X", "y", "weights"])
@pytest.mark.parametrize("name", EVERYTHING)
def test_what_lies_under_a_mask_is_never_used(name, where):
    data = data_for(name)._replace(weights=np.ones(N_ROWS))
    masked = np.ma.array(getattr(data, where))
    masked[7] = np.ma.masked
    with pytest.raises(ValueError, match="masked"):
        answer(name, data._replace(**{where: masked}))


@pytest.mark.parametrize("name", [name for name in REGRESSIONS if name in ESTIMATORS])
def test_a_second_noisy_target(name):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (800, 4))
    price, rate = 3e4 * (X[:, 0] + rng.normal(size=800)), 0.05 * np.sin(3 * X[:, 1]) * X[:, 2]
    alone, both = (
        answer(name, Data(X[:400], y[:400], X[400:])) for y in (rate, np.c_[price, rate])
    )
    assert r2_score(rate[400:], both[:, 1]) > r2_score(rate[400:], alone) - 0.05


@pytest.mark.parametrize("name", ["ELMRegressor", "KernelELMRegressor"])
def test_rows_whose_first_feature_and_target_trade_places(name):
    rng = np.random.default_rng(0)
    X, y, order = (
        rng.integers(2, size=(400, 3)) * 1.0,
        rng.integers(2, size=400) * 1.0,
        rng.permutation(400),
    )
    model = clone(ESTIMATORS[name]).set_params(alpha=1e-6)
    means = pd.Series(y).groupby(X @ [1, 2, 4]).transform("mean")
    assert_allclose(model.fit(X[order], y[order]).predict(X), means, atol=1e-4)


@pytest.mark.parametrize("name", EVERYTHING)
def test_a_row_number_in_a_frame_of_numbers(name):
    X, y, new, _ = data_for(name)
    X, new = (pd.DataFrame(each, columns=list("abcd")) for each in (X, new))
    with pytest.warns(UserWarning, match="'id', which numbers the rows"):
        found = answer(name, Data(X.assign(id=np.argsort(np.argsort(y))), y, new))
    assert_allclose(found, usual(name), atol=1e-6)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("order", ["as it is", "shuffled", "by a column", "by the target"])
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_in_any_order(name, order, raw):
    X, y, new, _ = data_for(name, raw)
    keys = {
        "as it is": np.arange(N_ROWS),
        "shuffled": np.random.default_rng(0).random(N_ROWS),
        "by a column": X["shop"].fillna("") if raw else X[:, 3],
        "by the target": y,
    }[order]
    model = clone(ESTIMATORS[name])
    for rows in np.split(np.argsort(np.asarray(keys), kind="stable"), [1, 20, 120, 270]):
        model.partial_fit(X.take(rows, axis=0), y[rows])
    assert_allclose(outputs_of(model, new), usual(name, raw), atol=1e-6)


@pytest.mark.parametrize("name", EVERYTHING)
def test_dask_arrays(name):
    X, y, new, _ = data_for(name)
    lazy = da.from_array(X, chunks=(70, 2)), da.from_array(y, chunks=110)
    assert_allclose(answer(name, Data(*lazy, new)), usual(name), atol=1e-6)


@pytest.mark.parametrize("step", ["none", "shuffle", "sort", "merge"])
@pytest.mark.parametrize("name", EVERYTHING)
def test_dask_frames_whose_rows_move_and_whose_categories_differ(name, step):
    X, y, new, _ = data_for(name, raw=True)
    lazy = dd.from_pandas(X.assign(y=y, key=np.arange(N_ROWS) % 7), npartitions=4)
    lazy = {
        "none": lambda: lazy.astype({"shop": "category"}),
        "shuffle": lambda: lazy.shuffle("key"),
        "sort": lambda: lazy.sort_values("key"),
        "merge": lambda: lazy.merge(dd.from_pandas(pd.DataFrame({"key": range(7)}), 3), on="key"),
    }[step]()
    found = answer(name, Data(lazy[list(X)], lazy["y"], new))
    if name in SWEEPS and step != "none":  # rows in another order fall into other folds
        assert found.mean() == pytest.approx(usual(name, True).mean(), abs=0.05)
    else:
        assert_allclose(found, usual(name, True), atol=1e-6)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_row_alone_in_a_batch_and_from_a_file(name, tmp_path):
    model, new = fitted(name), data_for(name, raw=True).new
    together = outputs_of(model, new)
    alone = np.concatenate([outputs_of(model, new[row : row + 1]) for row in range(15)])
    assert_allclose(alone, together[:15], atol=1e-9)
    fastelm.save(model, tmp_path / "m.elm", keep_rows="Kernel" in name)
    assert_array_equal(outputs_of(fastelm.load(tmp_path / "m.elm"), new), together)


@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_onnx_runtime(name, tmp_path):
    serving = pytest.importorskip("serving")
    model, new = fitted(name), data_for(name, raw=True).new.copy()
    new.iloc[:3, 0] = 1e9, -1e9, 12
    served = serving.Served.of(model, tmp_path, keep_rows="Kernel" in name)
    serving.assert_serves_alike(model, served, new)
    feed = {column: serving.as_input(new[column], kind) for column, kind in served.inputs.items()}
    feed["shop"][new["shop"].isna()] = None
    assert_array_equal(served(feed)["prediction"], served(new)["prediction"])


@pytest.mark.parametrize("name", [*STREAMS, "ELMRegressorCV", "ELMClassifierCV"])
def test_a_prediction_while_another_thread_streams(name):
    X, y, new, _ = data_for(name)
    batches = np.split(np.arange(N_ROWS), range(100, N_ROWS, 10))
    alone, shared = clone(ESTIMATORS[name]), clone(ESTIMATORS[name])
    states = [outputs_of(alone.partial_fit(X[rows], y[rows]), new) for rows in batches]
    shared.partial_fit(X[batches[0]], y[batches[0]])

    def stream():
        for rows in batches[1:]:
            shared.partial_fit(X[rows], y[rows])

    writer, seen = threading.Thread(target=stream), []
    writer.start()
    while writer.is_alive():
        seen.append(outputs_of(shared, new))
    writer.join()
    assert all(any(np.allclose(each, state, atol=1e-8) for state in states) for each in seen)
    assert_allclose(outputs_of(shared, new), states[-1], atol=1e-8)


@pytest.mark.parametrize("kind", [fastelm.ELMRegressorCV, fastelm.ELMClassifierCV])
def test_a_free_scorer_gets_the_callers_frame(kind):
    X, y, _, _ = data_for(kind.__name__, raw=True)
    seen = []

    def scorer(model, X, y):
        seen.append((X, y))
        return model.score(X, y)

    kind(20, "mish", weight_scale=1, dropout=0, cv=3, scoring=scorer).fit(X, pd.Series(y))
    assert pd.concat([frame for frame, _ in seen]).sort_index().equals(X)
    assert all(frame.index.equals(target.index) for frame, target in seen)
