"""Columns of hundreds and thousands of categories, in the encoding and in each kind of model."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastelm
from fastelm._tables import Encoding
from fastelm._tools.files import learn_columns, read_table


def shops(n_shops=600, n_each=10):
    rng, shop = np.random.default_rng(0), np.tile(np.arange(n_shops), n_each)
    y = 10 * rng.normal(size=n_shops)[shop] + rng.normal(size=len(shop))
    return pd.DataFrame({"shop": [f"S{each}" for each in shop]}), y


def text_of(frame, weights=None, coded=False):
    encoding = Encoding.learn_and_apply(frame, weights, coded)[0]
    return next((f for f in encoding.features if f.name == "shop"), None)


@pytest.mark.parametrize(
    "model",
    [
        fastelm.ELMRegressor(400, random_state=0),
        fastelm.ELMRegressorCV([50, 400], "mish", cv=3, random_state=0),
        fastelm.KernelELMRegressor(n_centers=300, random_state=0),
    ],
    ids=["plain", "search", "kernel"],
)
def test_every_category_is_learnt(model, tmp_path):
    X, y = shops(300, 5)
    model.fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.95
    fastelm.save(model, tmp_path / "m.elm", keep_rows=True)
    assert_allclose(fastelm.load(tmp_path / "m.elm").predict(X[:1]), model.predict(X)[:1])


def test_a_sweep_learns_every_category():
    X, y = shops(300, 10)
    assert fastelm.sweep(X, y, ["mish"], [400], alpha=0.01, random_state=0).scores.mean() > 0.95


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.filterwarnings("ignore:.*looks like a row id")
def test_a_stream_learns_categories_that_at_first_all_differ(beside):
    X, y = shops(2200 if beside else 300, 3 if beside else 10)
    X = X.assign(price=np.random.default_rng(1).normal(size=len(X))) if beside else X
    model = fastelm.ELMRegressor(20 if beside else 400, random_state=0)
    for start in range(0, len(X), 300):
        model.partial_fit(X[start : start + 300], y[start : start + 300])
    assert len(model.input_weights_) > (1500 if beside else 299)
    assert beside or model.score(X, y) > 0.95


def test_a_fitted_model_gains_categories():
    X, y = shops(300, 6)
    early = np.arange(len(y)) % 300 < 100
    model = fastelm.ELMRegressor(400, random_state=0).fit(X[early], y[early])
    assert model.partial_fit(X[~early], y[~early]).score(X, y) > 0.95


def test_dask_learns_every_category():
    dd = pytest.importorskip("dask.dataframe")
    X, y = shops(300, 6)
    weights = np.arange(len(y)) >= 600
    model = fastelm.ELMRegressor(400, random_state=0)
    assert model.fit(dd.from_pandas(X, 3), y, 1.0 * weights).score(X, y) > 0.95


@pytest.mark.filterwarnings("ignore:.*(unseen in training|far outside)")
def test_a_wide_matrix_has_the_cells_of_the_narrow_ones():
    rng, frame = np.random.default_rng(0), shops(300, 6)[0]
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=1800), "D")
    rest = pd.DataFrame({"start": start, "end": start + pd.Timedelta(days=9)})
    rest["kind"], rest["mass"] = (
        rng.choice(["a", "b", None], 1800),
        rng.choice([0, 2, np.nan], 1800),
    )
    whole = pd.concat([frame, rest], axis=1)
    later = whole[:50].assign(
        start=start[:50] + pd.Timedelta(days=200), shop=["new", *frame.shop[1:50]]
    )
    later["end"] += pd.Timedelta(days=200)
    encoding = Encoding.learn(whole)
    X = encoding.apply(later)
    assert sparse.issparse(X)
    assert X.has_canonical_format
    assert_array_equal(X[:, 300:].toarray(), Encoding.learn(rest).apply(later[rest.columns]))
    names = np.array(encoding.output_names)[X[:, :300].toarray().argmax(axis=1)]
    assert_array_equal(names[1:], "shop=" + later.shop[1:])
    assert_array_equal(encoding.apply(later.to_numpy()[:2]).toarray(), X[:2].toarray())


def test_memory_follows_the_rows_and_not_the_categories():
    frame = shops(5000, 4)[0]
    tracemalloc.start()
    X = Encoding.learn_and_apply(frame)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (X.shape, X.nnz) == ((20_000, 5000), 20_000)
    assert peak < 2e7


def test_the_transformer_gives_an_array_unless_asked():
    frame = shops(300, 2)[0]
    X = fastelm.TableEncoder().fit_transform(frame)
    assert type(X) is np.ndarray
    assert_array_equal(fastelm.TableEncoder(sparse_output=True).fit_transform(frame).toarray(), X)
    assert sparse.issparse(fastelm.TableEncoder(sparse_output=True).fit_transform(np.eye(3)))


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.filterwarnings("ignore:.*looks like a row id")
def test_an_id_is_left_out_even_if_its_records_repeat(coded):
    rng = np.random.default_rng(0)
    frame = shops(500, 1)[0].assign(mass=rng.normal(size=500))
    counts = rng.integers(1, 4, size=500)
    assert text_of(frame, None, coded) is None
    assert text_of(frame, counts, coded) is None
    assert text_of(frame.loc[frame.index.repeat(counts)], None, coded) is None
    assert text_of(frame.astype({"shop": "category"}), counts, coded)
    few_return = frame.assign(shop=[*frame.shop[:460], *frame.shop[:40]])
    assert text_of(few_return, None, coded) is None
    all_return = frame.assign(shop=[*frame.shop[:250]] * 2)
    assert len(text_of(all_return, None, coded).known) == 250


def test_a_command_keeps_the_columns_that_autoelm_would(tmp_path):
    frame, y = shops(400, 2)
    frame.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    examples = learn_columns(read_table(tmp_path / "t.csv"))
    assert examples.X.shape == (800, 400)
    assert not examples.take(np.arange(700)).table.ignored


def coded_rows(cells, new):
    encoding = Encoding.learn_and_apply(pd.DataFrame({"shop": cells}), coded=True)[0]
    encoding = Encoding.from_record(json.loads(json.dumps(encoding.to_record())))
    X = encoding.apply(pd.DataFrame({"shop": new}))
    for row, cell in zip(X, new, strict=True):
        assert_array_equal(encoding.apply(np.array([[cell]], object))[0], row)
    assert_array_equal(X[:, 1:].sum(axis=1), 1)
    return [(row[0], encoding.output_names[1 + row[1:].argmax()]) for row in X]


def test_codes_of_common_small_rare_unseen_and_missing_values():
    cells = ["a"] * 60 + ["b"] * 50 + ["c"] * 2 + ["d"]
    pool = -1, "shop (other)"
    assert coded_rows([*cells, None], ["B", "c", "d", "e", None]) == [
        (1, "shop=b"),
        (2, "shop (other)"),
        pool,
        pool,
        (3, "shop (missing)"),
    ]
    assert coded_rows(cells, [None]) == [pool]
    assert coded_rows(cells[:110], [None]) == [(0, "shop=a")]


def test_an_unseen_value_warns_where_training_had_no_rare_one():
    with pytest.warns(UserWarning, match="unseen in training.*an average category"):
        found = coded_rows(shops(100, 2)[0].shop, ["S0", "new"])
    assert found == [(0, "shop (other)"), (-1, "shop (other)")]


@pytest.mark.parametrize(
    "damage", [{"coded": "S1"}, {"coded": [1]}, {"coded": ["S1", "S1"]}, {"coded": []}]
)
def test_damaged_codes_are_refused(damage):
    record = Encoding.learn_and_apply(shops(100, 2)[0], coded=True)[0].to_record()
    record["features"][0] |= damage
    with pytest.raises(ValueError, match="damaged"):
        Encoding.from_record(record)


def test_declared_integers_have_one_code_in_every_library():
    pl = pytest.importorskip("polars")
    frame = pd.DataFrame({"shop": pd.Categorical(np.tile(np.arange(1000), 2))})
    encoding, X = Encoding.learn_and_apply(frame, coded=True)
    assert len(np.unique(X[:, 0])) == 1000
    some = frame.iloc[[999, 127, 5]]
    texts = pl.DataFrame({"shop": ["999", "127", "5"]}, {"shop": pl.Categorical})
    for form in some, some.astype(int), some.astype(float), pa.Table.from_pandas(some), texts:
        assert_array_equal(encoding.apply(form), X[[999, 127, 5]])


@pytest.mark.filterwarnings("ignore:.*(far outside|wildly far)")
def test_a_trend_goes_on_for_autoelm_unless_dates_overlap_or_are_wild():
    day, year = pd.Series(pd.date_range("2020-01-01", periods=101)), pd.Timedelta(days=365)

    def gain(frame, coded=True, years=1):
        encoding, X = Encoding.learn_and_apply(frame, coded=coded)
        encoding = Encoding.from_record(encoding.to_record())
        return encoding.apply(frame[100:101] + years * year)[0, 0] - X[100, 0]

    assert gain(day.to_frame("day")) == 365
    assert gain(day.to_frame("day"), years=9) == 500
    assert gain(day.to_frame("day"), coded=False) == 0
    assert gain(pd.DataFrame({"start": day, "end": day + pd.Timedelta(days=9)})) == 0
    assert gain(day.mask(day.index == 3, day[0] + 100 * year).to_frame("day")) == 0
