"""The table encoder, on frames and arrays."""

import datetime as dt
import json
import pickle
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils import estimator_checks

from fastelm._estimators.encoder import TableEncoder
from fastelm._tables import Encoding
from fastelm._tables.frames import as_table

pytestmark = pytest.mark.filterwarnings("error")


def mixed(n=120):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "mass": np.where(np.arange(n) % 9, random.normal(size=n), np.nan),
            "count": pd.array([None if i % 11 == 0 else i % 4 for i in range(n)], "Int64"),
            "colour": ["red", "blue", None, "red"] * (n // 4 - 1) + ["pink", "teal", "red", "red"],
            "size": pd.Categorical([10, 20, 30] * (n // 3)),
            "member": random.random(n) < 0.5,
            "seen": pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(n) * 101, "h"),
            "wait": pd.to_timedelta(random.integers(1, 900, n), "min"),
        }
    )


def one(values, new=None):
    """The outputs' names and values, for a table of one column."""
    encoding, X = Encoding.learn_and_apply(pd.DataFrame({"x": values}))
    return encoding.output_names, X if new is None else encoding.apply(pd.DataFrame({"x": new}))


def test_each_output_has_a_name_a_source_and_a_kind():
    encoding, X = Encoding.learn_and_apply(mixed())
    described = zip(encoding.output_names, encoding.sources, encoding.indicators, strict=True)
    assert [row for row in described if not row[0].endswith("day")] == [
        ("mass", 0, False),
        ("mass (missing)", 0, True),
        ("count", 1, False),
        ("count (missing)", 1, True),
        ("colour=blue", 2, True),
        ("colour=red", 2, True),
        ("colour (other)", 2, True),
        ("colour (missing)", 2, True),
        ("size=10", 3, True),
        ("size=20", 3, True),
        ("size=30", 3, True),
        ("member", 4, True),
        ("seen", 5, False),
        ("seen (sin of day)", 5, False),
        ("seen (cos of day)", 5, False),
        ("seen (sin of year)", 5, False),
        ("seen (cos of year)", 5, False),
        ("wait", 6, False),
    ]
    assert set(np.unique(X[:, encoding.indicators])) == {0, 1}
    assert_array_equal(
        X[:, encoding.output_names.index("seen=Monday")], mixed().seen.dt.day_of_week == 0
    )
    assert_array_equal(X[:, -1], mixed().wait.dt.total_seconds())
    assert_array_equal(encoding.apply(mixed()), X)


def to_polars(frame):
    polars = pytest.importorskip("polars")
    return polars.from_pandas(frame.astype({"size": str}).astype({"size": "category"}))


FORMS = {
    "reordered, with more": lambda f: f.iloc[:, ::-1].assign(more="x"),
    "other letter case": lambda f: f.rename(columns=str.upper),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "arrow table": pa.Table.from_pandas,
    "objects": lambda f: f.astype(object),
    "object array": lambda f: f.to_numpy(),
    "rows": lambda f: f.to_numpy().tolist(),
    "text": lambda f: f.astype(object).map(lambda v: "" if pd.isna(v) else str(v)),
    "seconds": lambda f: f.assign(seen=f.seen.dt.as_unit("s"), wait=f.wait.dt.as_unit("s")),
    "nanoseconds": lambda f: f.assign(seen=f.seen.dt.as_unit("ns"), wait=f.wait.dt.as_unit("ns")),
    "zone": lambda f: f.assign(seen=f.seen.dt.tz_localize("UTC")),
    "ones": lambda f: f.astype({"member": int, "size": float}),
    "polars": to_polars,
}


@pytest.mark.parametrize("form", FORMS)
def test_one_table_in_many_forms(form):
    encoding, X = Encoding.learn_and_apply(mixed())
    assert_array_equal(encoding.apply(FORMS[form](mixed())), X)
    if form in ("nullable", "arrow", "arrow table", "seconds", "polars"):
        assert Encoding.learn(FORMS[form](mixed())) == encoding


def test_a_zone_that_training_lacked_is_named_and_read_in_utc():
    encoding, X = Encoding.learn_and_apply(mixed())
    zoned = mixed().assign(seen=mixed().seen.dt.tz_localize("UTC").dt.tz_convert("+09:00"))
    with pytest.warns(UserWarning, match="'seen'.*has a time zone"):
        assert_array_equal(encoding.apply(zoned), X)
    assert_array_equal(Encoding.learn_and_apply(zoned)[1], X)


def test_a_row_at_a_time_agrees_with_the_whole():
    encoding, X = Encoding.learn_and_apply(mixed())
    rows = mixed().astype(object).where(mixed().notna(), None).to_numpy()
    assert_allclose(np.vstack([encoding.apply(row[None]) for row in rows]), X, rtol=0, atol=1e-15)


def test_many_distinct_dates():
    times = pd.date_range("2024-01-01", periods=12_000, freq="61s")
    assert_array_equal(one(times.astype(str))[1], one(times)[1])


def test_objects_of_many_types():
    cells = [1, 2.5, "3", Decimal("4.5"), True, None, pd.NA, np.float32(0.5)]
    assert one(cells)[1][:, 0].tolist() == [1, 2.5, 3, 4.5, 1, 1.75, 1.75, 0.5]
    days = [dt.date(2024, 1, 31), "2024-02-01", pd.Timestamp("2024-02-02 12:00"), pd.NaT]
    assert one(days)[1][:, 0].tolist() == [45322, 45323, 45324.5, 45323]
    times = [dt.time(1, 30), dt.timedelta(1, 60), pd.Timedelta("-1h"), "2:30 PM", "PT1M", "1h 2m"]
    with pytest.warns(UserWarning, match="'2:30 PM' in row 3 .* hours and minutes"):
        assert one(times)[1][:, 0].tolist() == [5400, 86460, -3600, 52200, 60, 3720]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, int, bool])
def test_plain_numbers_stay_exactly_themselves(dtype):
    X = np.random.default_rng(0).normal(0, 9, (40, 4)).clip(0).astype(dtype)
    X[:, 1], X[:, 2] = 1, X[:, 2] > 0
    for table in X, pd.DataFrame(X, columns=list("abcd")), sparse.csr_array(X):
        encoding, matrix = Encoding.learn_and_apply(table)
        assert encoding.plain
        assert not encoding.indicators.any()
        for result in matrix, encoding.apply(table):
            assert result.dtype == (np.float32 if dtype is np.float32 else np.float64)
            assert_array_equal(sparse.csr_array(result).toarray(), X)


def test_a_weight_repeats_or_removes_a_row():
    weights = np.random.default_rng(1).integers(0, 4, 120)
    weights[-4:-2] = 7, 0
    repeated = mixed().iloc[np.repeat(np.arange(120), weights)]
    encoding, X = Encoding.learn_and_apply(mixed(), weights)
    assert encoding == Encoding.learn(repeated)
    assert "colour=pink" in encoding.output_names
    assert len(X) == 120
    assert Encoding.learn(mixed(), np.full(120, 2.0**-9)) == Encoding.learn(mixed())


def test_a_gap_is_information():
    names, X = one(["x", None, "x", ""])
    assert (names, X.tolist()) == (["x=x", "x (missing)"], [[1, 0], [0, 1]] * 2)
    assert one([1, np.nan])[1].tolist() == [[1, 0], [1, 1]]
    with pytest.warns(UserWarning, match="'x' had no gaps in training"):
        assert one([1, 2, 9], [np.nan])[1].tolist() == [[2]]


def test_rare_and_unseen_categories_share_a_pool():
    names, X = one(["a", "b"] * 50 + ["c", "d", "d"], ["c", "new", "B"])
    assert (names[2], X.tolist()) == ("x (other)", [[0, 0, 1], [0, 0, 1], [0, 1, 0]])
    with pytest.warns(UserWarning, match="unseen in training, in 1 row: 'new'"):
        assert one(list("aaab"), ["new"])[1].tolist() == [[1, 0]]
    assert len(one([f"town {i % 500}" for i in range(5000)])[0]) == 500


def test_what_a_frame_declares_wins():
    assert one(pd.Categorical(["a", "A", "NA"], ["NA", "A", "a", "z"]))[0] == ["x=A", "x=a", "x=NA"]
    assert one(["01", "02", "10"])[0] == ["x=01", "x=02", "x=10"]


def test_a_column_that_never_varied_has_no_effect():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [5.0, 5.0], "c": ["k", "k"], "d": [None, None]})
    encoding = Encoding.learn(frame)
    assert encoding.apply(frame.assign(b=-9, c="other", d=3)).tolist() == [[1, 5], [2, 5]]
    assert encoding.apply(np.array([[1.0, 7, 0, 0]])).tolist() == [[1, 5]]


def test_ids_and_free_text_are_left_out():
    frame = mixed().assign(who=[f"P{i}" for i in range(120)])
    with pytest.warns(UserWarning, match="'who' looks like a row id or free text.*'P0'.*left out"):
        encoding = Encoding.learn(frame)
    assert encoding.apply(mixed()).shape == (120, Encoding.learn(mixed()).n_outputs)


def test_later_dates_keep_their_calendar_and_lose_their_trend():
    times = pd.date_range("2024-03-04", periods=300, freq="30min")
    _, last = one(times, times[-1:])
    with pytest.warns(UserWarning, match="'x' is far outside.*2024-03-04 to 2024-03-10"):
        names, later = one(times, times[-1:] + pd.Timedelta("29D"))
    assert names == ["x", "x (sin of day)", "x (cos of day)"]
    assert_allclose(later, last, rtol=0, atol=1e-9)


@pytest.mark.parametrize("wild", [99999999, -999])
def test_a_wild_cell_is_named(wild):
    values = np.random.default_rng(0).normal(size=200)
    one(np.exp(2 * values))  # a heavy tail is not wild
    values[17] = wild
    with pytest.warns(UserWarning, match=f"'x' has '{wild}' in row 17 .*wildly"):
        encoded = one(values)[1].ravel()
    assert_array_equal(np.delete(encoded, 17), np.delete(values, 17))
    assert encoded[17] == np.median(np.delete(values, 17))


@pytest.mark.parametrize("n_rows", [1, 2, 9, 60_000, 60_001])
def test_a_gap_becomes_the_median(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    X[:, 1] = X[:, 1].round()
    X[::12, 2] += 9  # the very rows that a sample takes
    table = replace(as_table(np.vstack([X, [np.nan] * 3])), n_threads=2)
    encoded = Encoding.learn_and_apply(table)[1]
    assert_array_equal(encoded[:, ::2], np.vstack([X, np.median(X, axis=0)]))


def test_a_wild_cell_is_found_among_many():
    values = np.random.default_rng(0).normal(size=5000)
    values[17] = 999
    with pytest.warns(UserWarning, match="'999' in row 17 .*wildly"):
        one(values)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_far_values_are_bounded(form):
    encoding = Encoding.learn(form([[0.0, 0], [1, 1]]))
    far = form([[0, 3], [0, 1e9]])
    with pytest.warns(UserWarning, match="'x1'"):
        assert encoding.apply(far).max() == 6


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (mixed().drop(columns="colour"), "missing from this table: 'colour'"),
        (np.ones((2, 3)), "X has 3 features.*expecting 7"),
        (mixed().assign(mass=np.inf), "infinity, in 'mass', row 0"),
        (mixed().assign(mass=1j), "Complex"),
        (np.ones(7), "Reshape"),
        (mixed()[:0], "0 sample"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(ValueError, match=message):
        Encoding.learn(mixed()).apply(X)


def test_the_record_and_a_pickle_hold_everything():
    encoding = Encoding.learn(mixed())
    record = json.loads(json.dumps(encoding.to_record(), allow_nan=False))
    assert Encoding.from_record(record) == encoding == pickle.loads(pickle.dumps(encoding))
    with pytest.raises(ValueError, match="upgrade"):
        Encoding.from_record(record | {"version": 4})


@pytest.mark.parametrize("damage", [None, float("nan"), [[]], {"a": "b"}])
def test_every_field_of_a_record_is_checked(damage):
    record = Encoding.learn(mixed()).to_record()
    for part in record, *record["features"]:
        for key, value in part.items():
            part[key] = damage
            with pytest.raises(ValueError, match=r"damaged|upgrade"):
                Encoding.from_record(record)
            part[key] = value


def test_arrays_load_no_heavy_library(run_python):
    script = """
        import sys, numpy as np
        from fastelm._tables import Encoding
        X = np.array([["a", "1 Feb 2024 6:00 PM", 1.5], ["b", "2024-03-01", None]], object)
        Encoding.learn(X).apply(X)
        print([name for name in ("pandas", "sklearn", "pyarrow") if name in sys.modules])
    """
    assert run_python(script) == "[]"


def test_the_transformer_passes_the_checks_of_scikit_learn():
    estimator_checks.check_estimator(TableEncoder(), on_skip=None)
    for check in "get_feature_names_out", "get_feature_names_out_pandas":
        getattr(estimator_checks, f"check_transformer_{check}")("TableEncoder", TableEncoder())


def test_the_transformer_names_its_outputs():
    encoder = TableEncoder().set_output(transform="pandas")
    assert list(encoder.fit_transform(mixed()))[:2] == ["mass", "mass (missing)"]
    encoder.fit(np.array([[1.0], [np.nan]]))
    assert encoder.get_feature_names_out(["age"]).tolist() == ["age", "age (missing)"]
