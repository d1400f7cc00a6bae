"""Fits and sweeps of Dask collections equal those of the same rows in memory."""

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import fastelm
from fastelm import ELMClassifier, ELMClassifierCV, ELMRegressor, sweep
from fastelm._estimators import spread
from fastelm._runtime import resources

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

rng = np.random.default_rng(0)
X = rng.normal(size=(6000, 5)) * [1, 10, 0.1, 1, 1] + [0, 1e4, 0, 0, 0]
T = np.column_stack([np.sin(X[:, 0]), X[:, 3] * X[:, 4]]) + rng.normal(size=(6000, 2)) / 9
LABELS = np.array(["low", "mid", "top"])[np.digitize(T[:, 0], [0, 0.8])]
LABELS[:2000][LABELS[:2000] == "top"] = "mid"  # the first blocks lack a class
WEIGHTS = rng.choice([0, 1, 2.5], 6000) * (np.arange(6000) >= 700)
BLOCKS = da.from_array(X, chunks=((700, 0, 1, 2299, 3000), 2))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ELMClassifier(40, class_weight="balanced"), LABELS),
        (ELMClassifier(40, alpha=0.1, dropout=0.2, dropout_method="sampled", scale="l2"), LABELS),
        (ELMRegressor(40, scale="minmax"), T),
        (ELMRegressor(40, alpha=1.0, scale="robust", fit_intercept=False), T[:, 0]),
        (ELMRegressor(30, "identity", alpha=0), T),  # of low rank, so it needs triangles
    ],
)
def test_a_fit_equals_the_local_one(model, y):
    local = model.set_params(random_state=0).fit(X, y, WEIGHTS)
    fitted = clone(model).fit(BLOCKS, da.from_array(y, chunks=1100), WEIGHTS)
    assert fitted.alpha_ == pytest.approx(local.alpha_)
    outputs = "predict_proba" if y is LABELS else "predict"
    assert_allclose(getattr(fitted, outputs)(BLOCKS), getattr(local, outputs)(X), atol=1e-6)


def test_the_model_saves_and_goes_on_learning(tmp_path):
    model = ELMRegressor(30, alpha=0.1, random_state=0)
    fastelm.save(clone(model).fit(BLOCKS, T), tmp_path / "model.elm")
    fitted, local = fastelm.load(tmp_path / "model.elm"), model.fit(X, T)
    for each in (fitted, local):
        each.partial_fit(X[:500], -T[:500])
    assert_allclose(fitted.predict(X), local.predict(X), atol=1e-8)


def test_few_rows_and_sparse_blocks():
    rows = sparse.csr_matrix(np.maximum(X[:60, [0, 3, 4]], 0))
    model = ELMRegressor(100, alpha=0.1, random_state=0)
    fitted = clone(model).fit(da.from_array(rows, chunks=(25, 3), asarray=False), T[:60])
    assert_allclose(fitted.predict(rows), model.fit(rows, T[:60]).predict(rows), atol=1e-8)


def raw_frame():
    frame = pd.DataFrame(X[:2000], columns=list("abcde"))
    frame.loc[1500::7, "a"] = np.nan
    return frame.assign(kind=np.where(X[:2000, 3] > 0, "up", "down"), label=LABELS[:2000])


@pytest.mark.parametrize("columns", [["b", "c"], ["a", "b"], ["b", "kind"]])
def test_a_frame_is_encoded_as_a_local_one_is(columns):
    frame = raw_frame()
    parts, frame = dd.from_pandas(frame, npartitions=4), frame[frame.e > -1]
    parts = parts[parts.e > -1]
    model = ELMClassifier(20, random_state=0)
    fitted = clone(model).fit(parts[columns], parts.label)
    expected = model.fit(frame[columns], frame.label).predict_proba(frame[columns])
    assert_array_equal(fitted.feature_names_in_, columns)
    assert_allclose(fitted.predict_proba(parts[columns]), expected, atol=1e-7)


def test_the_ranges_of_a_large_frame_cover_the_rows_outside_its_sample(monkeypatch):
    monkeypatch.setattr(spread, "_SAMPLE_ROWS", 100)
    frame = raw_frame()
    parts = dd.from_pandas(frame, npartitions=3)
    model = ELMClassifier(20).fit(parts[["b", "kind"]], parts.label)
    number = model.__fastelm_model__().encoding.features[0]
    assert (number.low, number.high) == (frame.b.min(), frame.b.max())


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        (BLOCKS, T[:-1], "6000 rows but y has 5999"),
        (BLOCKS[:, 0], T, "2-dimensional"),
        (dd.from_pandas(pd.Series(X[:, 0])), T, "2-dimensional"),
        (BLOCKS[:0], T[:0], "no rows"),
        (da.where(BLOCKS > 1e4 + 30, np.nan, BLOCKS), T, "NaN"),
        (BLOCKS, np.where(T > 3, np.inf, T), "infinity"),
    ],
)
def test_bad_input_is_named(rows, y, message):
    with pytest.raises(ValueError, match=message):
        ELMRegressor(5).fit(rows, y)


def test_other_estimators_collect_the_rows_if_they_fit(monkeypatch):
    search = ELMClassifierCV([5, 10], "tanh", cv=2, random_state=0)
    expected = clone(search).fit(X, LABELS).predict(X)
    assert_array_equal(search.fit(BLOCKS, LABELS).predict(X), expected)
    monkeypatch.setattr(resources, "available_memory", lambda: 10**8)
    with pytest.raises(MemoryError, match="leave X on the workers"):
        search.fit(da.zeros((10**7, 5)), da.zeros(10**7))


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (LABELS, {"scoring": ["accuracy", "roc_auc_ovr"], "alpha": [0, 1]}),
        (T, {"cv": GroupKFold(2), "groups": np.arange(6000) % 9}),
        (T, {"cv": TimeSeriesSplit(2), "activation": "identity"}),
    ],
)
def test_a_sweep_equals_the_local_one(y, options):
    options = {"activation": "tanh", "n_hidden": [3, 30], "cv": 3, "random_state": 0} | options
    found, local = (
        sweep(*data, **options).to_frame().select_dtypes("number")
        for data in ((BLOCKS, da.from_array(y, chunks=999)), (X, y))
    )
    assert_allclose(found, local, rtol=1e-6)


N_BLOCKS, BLOCK_SHAPE, WORKER_BYTES = 30, (12_000, 250), 700e6


def test_more_rows_than_a_worker_holds_and_one_worker_is_killed(tmp_path):
    def block(block_id):
        rows = np.random.default_rng(block_id[0]).random(BLOCK_SHAPE)
        # The third pass gathers the evidence, after those for the ranges and the scaling.
        if block_id[0] == N_BLOCKS // 2:
            with open(tmp_path / "visits", "a") as visits:
                visits.write("x")
            if (tmp_path / "visits").read_text() == "xxx":
                psutil.Process().kill()
        return rows

    chunks = (BLOCK_SHAPE[0],) * N_BLOCKS, BLOCK_SHAPE[1:]
    rows = da.map_blocks(block, chunks=chunks, meta=np.empty((0, 0)))
    y = np.arange(len(rows)) % 7 / 7
    assert rows.nbytes > WORKER_BYTES
    model = ELMRegressor(8, "tanh", alpha=1.0, weight_scale="auto", random_state=0)
    options = {"activation": "tanh", "n_hidden": 8, "cv": 2, "scale": None, "random_state": 0}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=WORKER_BYTES,
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers, received = set(client.nthreads()), []
        gather = client.gather
        client.gather = lambda *a, **k: received.append(gather(*a, **k)) or received[-1]
        fitted = clone(model).fit(rows, y)
        scores = sweep(rows, y, **options).scores
        assert len(workers - set(client.nthreads())) == 1
        assert 0 < distributed.sizeof.safe_sizeof(received) < rows.nbytes / N_BLOCKS

    local = rows.compute(scheduler="sync")
    assert_allclose(fitted.output_weights_, model.fit(local, y).output_weights_, rtol=1e-6)
    assert_allclose(scores, sweep(local, y, **options).scores, rtol=1e-6)
