"""Fits and sweeps of Dask collections equal those of the same rows in memory."""

from dataclasses import replace
from itertools import pairwise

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
from fastelm._estimators import dask_inputs
from fastelm._runtime import resources

dask = pytest.importorskip("dask")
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


def encoding_of(model):
    return model.__fastelm_model__().encoding


def untidy_frame(n_rows=3000):
    """Most of what there is to learn is in a few rows, of one partition or one in each."""
    frame = pd.DataFrame({"x": X[:n_rows, 0], "eye": np.tile(["left", "right"], n_rows // 2)})
    frame["tick"] = X[:n_rows, 3].round(3).astype(str)
    frame["late"] = np.nan
    frame["code"] = 1 + np.arange(n_rows) // 1100
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n_rows) % 9 * 7, "D")
    frame["flag"], frame["same"] = np.arange(n_rows) % 2.0, "one"
    frame.loc[7::600, "eye"], frame.loc[2001:2004, "eye"] = "both", "none"
    frame.loc[[5, 2900], "tick"], frame.loc[1000:1002, "tick"] = "<-2", "unknown"
    frame.loc[2990:, "late"] = np.arange(10)
    frame.loc[1234, ["x", "flag"]] = np.nan, 0.5
    frame.loc[2222, "x"] = 1e9
    frame.loc[77, "day"] += pd.Timedelta(hours=30)
    return frame


@pytest.mark.parametrize("n_sampled", [300, 3000])
def test_what_few_rows_hold_is_learnt_beyond_the_sample_too(monkeypatch, n_sampled):
    monkeypatch.setattr(dask_inputs, "_SAMPLE_ROWS", n_sampled)
    frame, model = untidy_frame(), ELMRegressor(10, alpha=1.0, random_state=0)
    ends = 0, 1000, 1003, 1003, 2200, 3000
    parts = [frame[a:b].astype({"code": "category"}) for a, b in pairwise(ends)]
    parts = dd.from_delayed(list(map(dask.delayed, parts)), verify_meta=False)
    frame = frame.astype({"code": "category"})
    with pytest.warns(UserWarning, match="'x' has '1000000000' in row 2222"):
        fitted = clone(model).fit(parts, T[:3000])
    with pytest.warns(UserWarning, match="'x' has '1000000000' in row 2222"):
        model.fit(frame, T[:3000])
    found, expected = encoding_of(fitted), encoding_of(model)
    assert found.output_names == expected.output_names
    for ours, theirs in zip(found.features, expected.features, strict=True):
        # Beyond the sample, a typical value is the sample's.
        typical = {k: v for k, v in vars(theirs).items() if k in ("fill", "words")}
        assert replace(ours, **typical if n_sampled < len(frame) else {}) == theirs
    assert fitted._solved()[0].constants == model._solved()[0].constants == {"same": "one"}
    if n_sampled == len(frame):
        assert_allclose(fitted.output_weights_, model.output_weights_, atol=1e-8)


@pytest.mark.parametrize("form", [np.float32, sparse.csr_matrix])
def test_a_wild_cell_and_a_wild_target_that_no_sample_holds(monkeypatch, form):
    monkeypatch.setattr(dask_inputs, "_SAMPLE_ROWS", 200)
    rows, y = X[:, [0, 3, 4]].copy(), T.copy()
    rows[4321, 1], y[1234, 1] = -1e7, 1e12
    rows, model = form(rows), ELMRegressor(20, alpha=1.0, random_state=0)
    fits = []
    for each in (rows, da.from_array(rows, chunks=(2500, 3), asarray=False)):
        with pytest.warns(UserWarning, match="wildly far") as caught:
            fits.append((clone(model).fit(each, y), [str(w.message) for w in caught]))
    assert fits[1][1] == fits[0][1]
    # The cell becomes the median, which is the sample's.
    assert_allclose(fits[1][0].predict(rows[:99]), fits[0][0].predict(rows[:99]), atol=1e-3)


def test_a_row_of_weight_zero_is_absent_whatever_it_holds():
    absent = WEIGHTS == 0
    rows = np.ma.masked_array(np.where(absent[:, None], np.inf, X), absent[:, None] & (X > 0))
    blocks, y = da.from_array(rows, chunks=(700, 5)), np.where(absent, "stray", LABELS)
    model = ELMClassifier(20, random_state=0)
    fitted = clone(model).fit(blocks, da.from_array(y, chunks=2500), WEIGHTS)
    model.fit(X[~absent], LABELS[~absent], WEIGHTS[~absent])
    assert_allclose(fitted.predict_proba(X), model.predict_proba(X), atol=1e-6)
    with pytest.raises(ValueError, match="masked"):
        fitted.fit(blocks, y)
    with pytest.raises(ValueError, match="weight of zero"):
        fitted.fit(blocks, y, 0 * WEIGHTS)


def related_table(kind):
    rows, y = np.tile(X[:150], (3, 1)), np.tile(T[:150, 0] + X[150:300, 0], 3)
    if kind == "near":
        return rows + 1e-4 * X[:450, :1] * X.std(axis=0), y
    if kind == "one column":
        return np.column_stack([rows, X[:450, 3]]), y
    return (X[:450, [0, 3, 4]] > 0) * 1.0, (X[:450, 0] + X[450:900, 0] > 0) + 2.0


@pytest.mark.parametrize("kind", ["near", "one column", "by chance"])
def test_related_rows_are_held_out_as_in_memory(kind):
    rows, y = related_table(kind)
    blocks, model = da.from_array(rows, chunks=(160, -1)), ELMRegressor(100, random_state=0)
    assert clone(model).fit(blocks, y).alpha_ == pytest.approx(model.fit(rows, y).alpha_)
    found, local = (sweep(each, y, "tanh", 20, cv=3, random_state=0) for each in (blocks, rows))
    assert_allclose(found.scores, local.scores, atol=1e-6)


def test_beyond_the_judged_rows_whole_groups_are_sampled_and_the_stream_goes_on():
    rows = np.tile(X[:2800], (2, 1)) + 1e-4 * X[:5600, :1] * X.std(axis=0)
    y = np.tile(np.where(np.arange(2800) % 200, LABELS[:2800], "rare"), 2)
    model = ELMClassifier(30, random_state=0)
    fitted = clone(model).fit(da.from_array(rows, chunks=(2000, -1)), y)
    assert_allclose(fitted.predict_proba(X), model.fit(rows, y).predict_proba(X), atol=1e-7)
    for each in (fitted, model):
        each.partial_fit(X[-300:], LABELS[-300:])
    assert_allclose(fitted.predict_proba(X), model.predict_proba(X), atol=1e-7)


@pytest.mark.filterwarnings("ignore:.*wildly far")
@pytest.mark.parametrize("cv", [3, 60])
def test_a_fold_gets_a_matrix_of_its_own_as_in_memory(cv):
    rows = np.column_stack([X[:180], np.arange(180) == 17])
    rows[100, 3] = 1e6
    options = {"cv": cv, "alpha": 1.0, "scoring": "neg_mean_absolute_error", "random_state": 0}
    found, local = (
        sweep(each, T[:180], "tanh", 5, **options).scores
        for each in (da.from_array(rows, chunks=(100, -1)), rows)
    )
    assert_allclose(found, local, rtol=1e-6)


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
        (T, {"weight_scale": [1, "auto"], "dropout": [0, 0.1], "return_train_score": True}),
        (T, {"dropout": 0.1, "return_train_score": True, "scoring": "neg_median_absolute_error"}),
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
