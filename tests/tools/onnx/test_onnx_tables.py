"""The exported table encoder reads raw columns as `Encoding.apply` does."""

import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import fastelm
from fastelm._tables import Encoding
from fastelm._tables.categories import Matcher
from fastelm._tables.column import MISSING, PADDING
from fastelm._tables.features import BEYOND, Date, Number
from fastelm._tools.cli import main
from fastelm._tools.onnx.categories import category_codes
from fastelm._tools.onnx.columns import declared_inputs, encoded
from fastelm._tools.onnx.graph import Graph
from serving import RunFailed, Served, assert_serves_alike

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def orders(seed, n=200):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "price": random.lognormal(size=n),
            "town": random.choice(["Zürich", "New York", "St. Ives", None], n),
            "when": pd.Timestamp("2023") + pd.to_timedelta(random.integers(6e7, size=n), "s"),
            "age": np.where(random.random(n) < 0.2, np.nan, random.integers(18, 80, n)),
            "rooms": random.choice([*map(str, range(1, 40)), "40+", "40+", "none", "none"], n),
            "note": [f"order {seed} {at}" for at in range(n)],
            "shop": pd.Categorical(np.minimum(random.geometric(0.3, n), 15)),
            "member": random.random(n) < 0.5,
            "wait": pd.to_timedelta(random.integers(900, size=n), "s"),
            "colour": random.choice(["red", "green"], n),
        }
    )
    frame.loc[::17, "when"] = pd.NaT
    return frame


def untidy_orders():
    frame = orders(1).astype({"shop": object})
    frame.loc[:5, "price"] = [np.nan, 1e300, -1e300, 0, 1e-300, 50]
    frame.loc[:5, "town"] = ["ZÜRICH", " new  york ", "Paris", "", "NA", "st. ives."]
    frame.loc[:5, "colour"] = [None, "blue", "Red", "?", "green\n", "GREEN."]
    frame.loc[:5, "rooms"] = ["1e3", " 7 ", "None.", "", "many", "-2.5"]
    frame.loc[:3, "shop"] = [99, 2.0, "02", None]
    frame.loc[1:3, "when"] = pd.to_datetime(["1899-01-01", "2200-02-28", "2024-02-29"])
    return frame


def encoder_of(encoding):
    x = encoded(declared_inputs(encoding, ["matrix"]), encoding).matrix()
    x.graph.output("matrix", x, ["N", encoding.n_outputs])
    return Served(x.graph.serialized())


@pytest.mark.parametrize("version", [1, 3])
def test_the_matrix_is_that_of_the_encoding(version):
    learnt = Encoding.learn(orders(0).drop(columns=["wait"] * (version == 1)))
    encoding = Encoding.from_record(replace(learnt, version=version).to_record())
    kinds = {feature.name: feature for feature in encoding.features}
    new = untidy_orders()
    if version == 3:
        assert kinds["rooms"].words
        assert kinds["shop"].pooled
        assert kinds["when"].cycles == ["day", "year"]
    else:  # no words are kept, so the column's input takes numbers
        new["rooms"] = pd.to_numeric(new["rooms"], errors="coerce")
    served = encoder_of(encoding)
    assert list(served.inputs) == list(kinds)
    assert "note" not in kinds
    np.testing.assert_allclose(served(new)["matrix"], encoding.apply(new), rtol=0, atol=1e-14)


@pytest.mark.parametrize("days_later", [-900, -200, 200, 900])
def test_several_dates_move_together(days_later):
    old = orders(0)[["when", "price"]]
    old = old.assign(sent=old.when + orders(1).wait * 2000, paid=orders(2).when.dt.floor("D"))
    new = old.apply(lambda c: c + pd.Timedelta(days=days_later) if c.dtype.kind == "M" else c)
    encoding = Encoding.learn(old)
    assert len(encoding.linked_dates) == 3
    found = encoder_of(encoding)(new)["matrix"]
    np.testing.assert_allclose(found, encoding.apply(new), rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", ["AutoELMClassifier", "ELMRegressor"])
def test_a_model_of_a_raw_table(kind, tmp_path):
    X = orders(0)
    y = X["price"] * (X["town"] == "Zürich") + X["member"]
    model = getattr(fastelm, kind)(random_state=0, n_threads=1)
    model.fit(X, y > 1 if "Classifier" in kind else y)
    served = Served.of(model, tmp_path)
    assert_serves_alike(model, served, untidy_orders())
    assert_serves_alike(model, served, orders(2, 1))
    nothing = {k: np.empty((0, 1), "O" if "string" in t else "d") for k, t in served.inputs.items()}
    assert len(served(nothing)["prediction"]) == 0


NAMES = [
    *("Aa", "aa", "NA", "No", "Straße", "élan vital", "Ærø", "東京", "a.b*(c", "x\\y", "Inc."),
    *("0", "02", "007", "7", "1.50", "-3", "25%", "True", "12345678901234567890"),
    *("İzmir", "Izmir", "GROSS"),
]


def codes_in_onnx(names, cells, missing):
    graph = Graph()
    codes = category_codes(graph.input("cells", object, ["N", 1]), names, missing)
    graph.output("codes", codes, ["N", 1])
    served = Served(graph.serialized())
    return served({"cells": np.array(cells, object)[:, None]})["codes"].ravel().tolist()


@pytest.mark.parametrize("missing", [(), MISSING, ("-3.0", "no")])
@pytest.mark.parametrize("n_more", [0, 400])
def test_spellings_are_matched_as_in_python(missing, n_more):
    """Among many names, all but the longest are read by their letters."""
    names = NAMES + [f"a name that is long {k}" for k in range(n_more)] + ["very " * 20 + "long"]
    others = ["", "1", "false", "-0", "+2.00", "200%", "0.25", "1.5", "-03", "7.0", "07", "aXb"]
    others += ["12345678901234567891", "Inc", "élanvital", "2.5", "groß", *MISSING]
    changes = [
        *(str, str.upper, str.lower, str.title, "{}.".format, "{}.0".format, "x{}".format),
        lambda cell: unicodedata.normalize("NFD", cell),
        lambda cell: "\ufeff " + cell.replace(" ", "\u00a0\t") + "\r\n",
    ]
    cells = [change(cell) for cell in names[:30] + names[-1:] + others for change in changes]
    matcher = Matcher(names)
    expected = [matcher.code(cell.strip(PADDING), missing) for cell in cells]
    actual = codes_in_onnx(names, cells, missing)
    assert dict(zip(cells, actual, strict=True)) == dict(zip(cells, expected, strict=True))


def test_many_numeric_codes_are_found_by_value():
    names = [f"{k * 7:05}" for k in range(2000)] + ["2.5", "-14", "123456789012345678"]
    forms = ["{}", "{:05}", "{:030}", "+{}", "-{}", "{}.0", " {}.000\n", "{}.5", "{} 0", "1{:018}"]
    cells = [form.format(k) for form in forms for k in (0, 2, 14, 15, 13993, 123456789012345678)]
    matcher = Matcher(names)
    expected = [matcher.code(cell.strip(), ()) for cell in cells]
    assert codes_in_onnx(names, cells, ()) == expected


def test_more_categories_than_one_expression_holds(monkeypatch):
    monkeypatch.setattr("fastelm._tools.onnx.categories._MOST_CHARACTERS", 500)
    names = [f"p{at}" for at in range(50)]
    assert codes_in_onnx(names, [name.upper() for name in names], ()) == list(range(50))


def dates(style):
    return Encoding(["on"], [Date("on", "date", 45000.0, style, -1e6, 1.09e6, gaps=True)])


@pytest.mark.parametrize("style", ["dmy", "mdy"])
def test_dates_are_read_as_in_python(style):
    cells = ["2024-02-29", "2023-02-29", "1900-03-01", "2000/2/29", "0001-01-01", "2024-13-01"]
    cells += ["2024-12-31T23:59", "2024-12-31 23:59:58.25", "2024-01-01T00:30:00Z", "2024-04-00"]
    cells += [f"2024-06-01T01:02:03{zone}" for zone in ("+05:30", "-0800", "+02", "-00:45")]
    cells += ["01/02/2024", "13/02/2024", "02/13/2024 7:05", "1.2.2024", "3-4-99", "3/4/05"]
    cells += ["45000.5", "", "NaT", "unknown", " 2024-05-06 ", "13/13/2024", "0000-01-01"]
    encoding = dates(style)
    actual = encoder_of(encoding)(pd.DataFrame({"on": cells}))["matrix"]
    expected = [encoding.apply(pd.DataFrame({"on": [cell]}))[0] for cell in cells]
    np.testing.assert_allclose(actual, expected, rtol=1e-15)


def test_fractions_of_a_second_are_read_to_the_last_bit():
    ticks = np.random.default_rng(0).integers(2e18, size=300)
    frame = pd.DataFrame({"on": pd.to_datetime([*ticks, *(ticks // 1000 * 1000)])})
    encoding = dates("")
    np.testing.assert_array_equal(encoder_of(encoding)(frame)["matrix"], encoding.apply(frame))


@pytest.mark.parametrize(
    ("cell", "message"), [("5 March 2024", "not written like"), ("01/02/2024", "in two ways")]
)
def test_a_date_that_the_graph_cannot_read_fails_the_run(cell, message):
    with pytest.raises(RunFailed, match=f"'on' .*{message}"):
        encoder_of(dates(""))(pd.DataFrame({"on": ["2024-01-01", cell]}))


def test_an_array_with_gaps_an_empty_column_and_a_code_for_missing():
    X = np.array([[1, np.nan, 5], [np.nan, np.nan, 6], [3, np.nan, 9]])
    encoding = replace(Encoding.learn(X), missing=["-999"])
    new = np.array([[-999, 1, np.nan], [2, 2, 1e9]])
    np.testing.assert_array_equal(encoder_of(encoding)(new)["matrix"], encoding.apply(new))


def test_no_columns_name_clashes_with_one_of_the_graphs():
    names = ["matrix", "matrix_input", "", "Concat_0", "constant_1", "größe (m²)"]
    served = encoder_of(Encoding(names, [Number(name, "number", 0.0) for name in names]))
    assert list(served.inputs) == ["matrix_input_input", "matrix_input", "_input", *names[3:]]
    feed = {name: np.array([[at]], float) for at, name in enumerate(served.inputs)}
    assert served(feed)["matrix"].tolist() == [list(range(6))]


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code or 0


@pytest.mark.parametrize("first", [0, 1])
def test_a_model_of_a_libsvm_file_takes_one_matrix(first, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(40, 3))
    dump_svmlight_file(X, X[:, 0] > 0, "rows.svm", zero_based=first == 0)
    fixed = ["--activation", "mish", "--sizes", "10", "--holdout", "0"]
    assert run("fit", "rows.svm", "--out", "m.elm", *fixed) == 0
    model = fastelm.load("m.elm")
    assert_serves_alike(model, Served.of(model, tmp_path), X)


def test_the_command_serves_what_predict_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    orders(0).drop(columns="wait").to_csv("orders.csv", index=False)
    untidy_orders().to_csv("new.csv", index=False)
    fixed = ["--activation", "mish", "--sizes", "30", "--threads", "1"]
    assert run("fit", "orders.csv", "--target", "colour", "--out", "m.elm", *fixed) == 0
    assert run("predict", "m.elm", "new.csv", "--proba", "--out", "answers.csv") == 0
    assert run("export", "m.elm", "--out", "m.onnx") == 0
    new = pd.read_csv("new.csv", dtype={"rooms": str})
    served, answers = Served((tmp_path / "m.onnx").read_bytes())(new), pd.read_csv("answers.csv")
    assert served["prediction"].tolist() == answers["prediction"].tolist()
    np.testing.assert_allclose(served["probabilities"], answers.iloc[:, 1:], atol=1e-9)

    saved = (tmp_path / "m.elm").read_bytes()
    assert run("export", "m.elm", "--out", "./m.elm") == 1
    assert "would destroy" in capsys.readouterr().err
    assert (tmp_path / "m.elm").read_bytes() == saved


def test_hourly_times_agree_alone_and_in_a_batch(tmp_path):
    """The sines of two hours can be equal but for rounding, which differs in the runtime."""
    random, times = np.random.default_rng(0), pd.date_range("2023-01-01", periods=400, freq="h")
    X = pd.DataFrame({"time": times.strftime("%Y-%m-%d %H:%M:%S"), "x": random.normal(size=400)})
    y = (abs(times.hour - 13) < 5) + 0.3 * X.x + 0.2 * random.normal(size=400)
    model = fastelm.AutoELMRegressor(effort=0.2, random_state=0, n_threads=1).fit(X, y)
    served = Served.of(model, tmp_path)
    for rows in (X, X[7:8], X.astype({"x": np.float32})):
        assert_serves_alike(model, served, rows)


def test_a_difference_of_close_columns_is_saved_and_served(tmp_path):
    start, duration = np.random.default_rng(0).random((2, 100)) * [[1e7], [60]]
    X = 1.7e9 + np.c_[start, start + duration]
    model = fastelm.AutoELMRegressor(effort=0.1, random_state=0).fit(X, duration)
    fastelm.save(model, tmp_path / "model.elm")
    assert fastelm.load(tmp_path / "model.elm").score(X, duration) > 0.99
    assert_serves_alike(model, Served.of(model, tmp_path), X)


@pytest.mark.parametrize("known", [["red", "green", None], ["red", "none", "nat"]])
def test_the_gaps_of_python_are_gaps(known):
    encoding = Encoding.learn(pd.DataFrame({"c": [*known * 20, *(f"rare {k}" for k in range(4))]}))
    new = pd.DataFrame({"c": pd.Series([None, np.nan, pd.NA, pd.NaT, *known], dtype=object)})
    np.testing.assert_array_equal(encoder_of(encoding)(new)["matrix"], encoding.apply(new))


def test_a_category_that_is_spelt_like_a_gap_stays_a_category():
    encoding = Encoding.learn(pd.DataFrame({"garage": ["None", "double", None] * 20}))
    with pytest.warns(UserWarning, match="'garage' has the value 'None'.*empty string"):
        served = encoder_of(encoding)
    new = pd.DataFrame({"garage": ["None", "", "double"]})
    np.testing.assert_array_equal(served(new)["matrix"], encoding.apply(new))


@pytest.mark.parametrize("beyond", BEYOND)
def test_wild_cells_become_what_they_do_in_predict(beyond):
    number = Number("x", "number", 0.25, "", 0.0, 1.0, below=beyond, above=beyond)
    encoding = Encoding(["x"], [number])
    new = pd.DataFrame({"x": [-1e300, -9999, -5.01, -5, 0.5, 6, 6.01, 1e30, np.nan]})
    np.testing.assert_array_equal(encoder_of(encoding)(new)["matrix"], encoding.apply(new))
