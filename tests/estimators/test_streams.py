"""A stream ends as `fit` does, whatever comes late, and is whole to another thread."""

import pickle
import sys
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastelm
from fastelm import ELMClassifier, ELMClassifierCV, ELMRegressor
from fastelm._model.training import Training
from naive_models import class_data, regression_data

MODEL = ELMRegressor(40, random_state=0, n_threads=1)  # it keeps 4,096 rows


def streamed(model, X, y, size, **arrays):
    for first in range(0, len(y), size):
        rows = slice(first, first + size)
        model.partial_fit(X[rows], y[rows], **{name: a[rows] for name, a in arrays.items()})
    return model


def reloaded(model, folder, **options):
    fastelm.save(model, folder / "model", **options)
    return fastelm.load(folder / "model")


def with_late(kind, n_early, n_late=300):
    """A table in which something starts to happen after `n_early` rows, and its target."""
    rng, n_rows = np.random.default_rng(0), n_early + n_late
    x, amount = rng.normal(size=(2, n_rows))
    happens = (np.arange(n_rows) >= n_early) & (rng.random(n_rows) < 0.5)
    if kind == "sparse":
        return sparse.csr_array(np.c_[x, happens * 1e-3]), x + 5 * happens
    if kind == "matrix":
        return np.c_[x, 7 + happens * 1e4], x + 5 * happens
    column = {
        "category": np.where(happens, "c", rng.choice(["a", "b"], n_rows)),
        "one value": np.where(happens, "a", "b"),
        "empty text": np.where(happens, "a", None),
        "empty number": np.where(happens, 1e3 * amount, np.nan),
        "empty date": pd.to_datetime(np.where(happens, "2024-03-01", None)),
        "gap": np.where(happens, np.nan, amount),
        "gap in text": np.where(happens, None, rng.choice(["a", "b"], n_rows)),
    }[kind]
    return pd.DataFrame({"late": column, "x": x}), x + 5 * happens


KINDS = ["category", "one value", "empty text", "empty number", "empty date", "gap", "gap in text"]
KINDS += ["matrix", "sparse"]


@pytest.mark.parametrize("n_early", [100, 7000])
@pytest.mark.parametrize("kind", KINDS)
def test_what_comes_late_is_learnt(kind, n_early):
    X, y = with_late(kind, n_early)
    model = streamed(clone(MODEL), X[:n_early], y[:n_early], 1000)
    streamed(model, X[n_early:], y[n_early:], 100)
    assert model.score(X[-600:], y[-600:]) > 0.98


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "variant", [{}, {"direct_links": True, "depth": 2, "weight_scale": "auto"}, {"scale": None}]
)
def test_a_loaded_model_grows_and_its_sums_stay_exact(kind, variant, tmp_path):
    X, y = with_late(kind, 300, 60)
    model = clone(MODEL).set_params(alpha=0.1, n_hidden=15, **variant).fit(X[:300], y[:300])
    model = streamed(reloaded(model, tmp_path), X[300:], y[300:], 30)
    fitted = model.__fastelm_model__()
    matrix = fitted.encoding.apply(X)
    H = fitted.features.matrix(matrix, fastelm._core.Team(1, False))
    B = np.linalg.solve((Hc := H - H.mean(0)).T @ Hc + 0.1 * np.eye(H.shape[1]), Hc.T @ y)
    assert_allclose(model.predict(X), Hc @ B + y.mean(), atol=1e-5)
    assert "scale" in variant or model.score(X, y) > 0.9
    assert_array_equal(reloaded(model, tmp_path).predict(X), model.predict(X))


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("n_early", [100, 5000])
@pytest.mark.parametrize("kind", ["empty text", "empty number"])
def test_a_column_that_the_first_frames_lacked_is_learnt(kind, n_early, start):
    X, y = with_late(kind, n_early)
    model = getattr(clone(MODEL), start)(X[["x"]][:n_early], y[:n_early])
    assert streamed(model, X[n_early:], y[n_early:], 100).score(X[-600:], y[-600:]) > 0.98
    assert model.feature_names_in_.tolist() == ["x", "late"]
    with pytest.raises(ValueError, match="late"):
        model.partial_fit(X[["x"]], y)


@pytest.mark.filterwarnings("ignore:'doors' holds numbers")
def test_a_column_that_began_with_numbers_may_turn_out_to_be_categories():
    X = pd.DataFrame({"doors": np.repeat(["2", "4", "more"], 30), "x": np.sin(np.arange(90))})
    y = X.x + 3 * (X.doors == "more")
    assert_allclose(streamed(clone(MODEL), X, y, 10).predict(X), clone(MODEL).fit(X, y).predict(X))


def test_a_category_is_counted_across_batches_of_one_row():
    X, y = with_late("category", 500, 60)
    model = streamed(clone(MODEL).fit(X[:500], y[:500]), X[500:], y[500:], 1)
    assert "late=c" in model.__fastelm_model__().encoding.output_names
    assert model.score(X[500:], y[500:]) > 0.95


@pytest.mark.parametrize("columns", [["shop"], ["shop", "x"], ["x"]])
def test_a_short_stream_is_the_fit_of_its_rows_in_any_order(columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice(list("abc"), 40), "x": rng.normal(50, 9, 40)})
    y = (X.x / 9 + (X.shop == "b")).to_numpy()
    X.loc[5, "x"] = np.nan
    X, order = X[columns], np.argsort(X.shop.to_numpy())
    model = clone(MODEL).set_params(weight_scale="auto")
    expected = clone(model).fit(X, y).predict(X)
    assert_allclose(streamed(model, X.iloc[order], y[order], 1).predict(X), expected, atol=1e-7)


@pytest.mark.parametrize("n_rows", [3500, 25_000])
@pytest.mark.parametrize("shape", [np.exp, np.positive])
def test_a_sorted_stream_is_as_good_as_fit(shape, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    X = X[np.argsort(X[:, 0])]
    y = X[:, 0] + np.sin(X[:, 1]) * X[:, 2]
    X[:, 0] = shape(X[:, 0])
    least = clone(MODEL).fit(X, y).score(X, y)
    assert streamed(clone(MODEL), X, y, 500).score(X, y) > least - 0.01


def test_memory_and_the_work_for_a_row_stay_bounded(monkeypatch):
    n_read, with_rows = [], Training.with_rows
    monkeypatch.setattr(
        Training,
        "with_rows",
        lambda self, rows, *rest: n_read.append(len(rows.weights)) or with_rows(self, rows, *rest),
    )
    X, T = regression_data(30_000)
    X[:, 0] = np.exp(np.arange(30_000) / 1000)  # it drifts all the time
    model, sizes = clone(MODEL).set_params(n_hidden=5), []
    for rows in np.split(np.arange(30_000), 60):
        sizes.append(len(pickle.dumps(model.partial_fit(X[rows], T[rows]))))
    assert max(sizes[30:]) < 1.1 * max(sizes[:20])
    assert sum(n_read) < 7 * 30_000


@pytest.mark.parametrize("start", ["short", "long", "settled", "loaded"])
@pytest.mark.parametrize("where", ["cell", "frame", "target"])
def test_a_wild_value_alone_in_its_batch_spoils_nothing(where, start, tmp_path):
    n_rows = {"long": 3000, "settled": 5000}.get(start, 300)
    X, T = regression_data(n_rows + 101)
    X, y = pd.DataFrame(X, columns=list("abcde")), T[:, 0]
    X = X.assign(f=np.resize(["p", "q"], len(X))) if where == "frame" else X
    least = clone(MODEL).fit(X, y).score(X, y) - 0.03
    model = streamed(clone(MODEL), X[:n_rows], y[:n_rows], 1000)
    model = reloaded(model, tmp_path) if start == "loaded" else model
    row, target = X[n_rows : n_rows + 1], y[n_rows : n_rows + 1]
    wild = (row, target + 99999) if where == "target" else (row.assign(a=-99999.0), target)
    with pytest.warns(UserWarning, match="wildly far"):
        model.partial_fit(*wild)
    with warnings.catch_warnings(action="ignore"):
        assert model.score(X, y) > least
        assert model.partial_fit(X[-100:], y[-100:]).score(X, y) > least


@pytest.mark.filterwarnings("ignore:.*wildly far")
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_a_shift_of_level_is_followed(start):
    X = np.random.default_rng(0).normal(size=(340, 2))
    X[300:, 0] += 200
    y = X[:, 1] + 500 * (np.arange(340) >= 300)
    model = streamed(getattr(clone(MODEL), start)(X[:300], y[:300]), X[300:], y[300:], 1)
    assert np.abs(model.predict(X) - y).mean() < 1


def test_rows_without_weight_are_absent_whatever_they_hold():
    X, y = class_data(60)
    weights = np.arange(60) % 3 * 1.0
    spoilt, labels = np.where(weights[:, None] > 0, X, np.nan), np.where(weights > 0, y, 9)
    model = ELMClassifier(20, random_state=0)
    expected = clone(model).fit(X[weights > 0], y[weights > 0], weights[weights > 0])
    for size in (1, 7):
        found = streamed(clone(model), spoilt, labels, size, sample_weight=weights)
        assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("cut", [200, 5000, 7100])
@pytest.mark.parametrize("kind", ["empty date", "category", "sparse"])
def test_with_its_rows_a_loaded_stream_goes_on_exactly(kind, cut, tmp_path):
    X, y = with_late(kind, 7000, 500)
    model = streamed(clone(MODEL).set_params(n_hidden=8, forgetting=0.9999), X[:cut], y[:cut], 900)
    loaded = reloaded(model, tmp_path, keep_rows=True)
    first, second = (streamed(each, X[cut:], y[cut:], 2000).predict(X) for each in (model, loaded))
    assert_array_equal(first, second)


def test_reading_a_stream_does_not_change_it():
    X, y = with_late("category", 2500)
    read, unread = clone(MODEL), streamed(clone(MODEL), X, y, 200)
    for first in range(0, len(y), 200):
        read.partial_fit(X[first : first + 200], y[first : first + 200]).predict(X[:1])
    assert_array_equal(read.predict(X), unread.predict(X))


@pytest.mark.filterwarnings("ignore:.*unseen in training")
@pytest.mark.parametrize(
    "model",
    [
        ELMClassifier(10, random_state=0),
        ELMClassifierCV(10, "mish", weight_scale=1, dropout=0, incremental=True, random_state=0),
    ],
    ids=["single", "search"],
)
def test_another_thread_sees_one_whole_model(model, tmp_path):
    """Every batch brings a category and a class, so no two models have the same shapes."""
    rng = np.random.default_rng(0)
    batches = [
        (
            pd.DataFrame({"x": rng.normal(size=20), "shop": ["a", f"shop {k}"] * 10}),
            np.resize([0, k + 1], 20),
        )
        for k in range(15)
    ]
    X, alone = batches[0][0], clone(model)
    wholes = [alone.partial_fit(*batch).predict_proba(X) for batch in batches]
    model, interval = clone(model).partial_fit(*batches[0]), sys.getswitchinterval()
    writer = threading.Thread(target=lambda: [model.partial_fit(*each) for each in batches[1:]])
    sys.setswitchinterval(1e-5)
    try:
        writer.start()
        while writer.is_alive():
            for found in model.predict_proba(X), reloaded(model, tmp_path).predict_proba(X):
                assert_array_equal(found, wholes[found.shape[1] - 2])
    finally:
        sys.setswitchinterval(interval)
        writer.join()
    assert_array_equal(model.predict_proba(X), wholes[-1])
