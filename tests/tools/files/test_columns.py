"""What columns mean in training, and how new rows are matched with them."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastelm._tables import Encoding
from fastelm._tools.files import ReadOptions, learn_columns, parse_table, read_batches

pytestmark = pytest.mark.filterwarnings("error")

PLANTS = "size,Leaf colour,kind\n1,red,a\n3,blue,b\n?,red,a\n8,NA,b\n2,green,\n"
PLANTS_IN_VERSION_1 = {
    "version": 1,
    "header": True,
    "names": ["size", "Leaf colour", "kind"],
    "targets": ["kind"],
    "features": [
        {"name": "size", "kind": "number", "fill": 3.0, "style": ""},
        {"name": "Leaf colour", "kind": "text", "fill": "red", "categories": ["blue", "red"]},
    ],
}


def read(text, **options):
    return parse_table("data", text.encode(), ReadOptions(**options))


def column(cells, **options):
    """A table whose first column holds `cells`."""
    return read("x\ty\n" + "".join(f"{c}\t{i % 2}\n" for i, c in enumerate(cells)), **options)


def target(cells, **arguments):
    return learn_columns(column(cells), target=["x"], **arguments).y.tolist()


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict(training, new, **columns):
    record = learn_columns(read(training), **columns).encoding.to_record()
    return encoded_by(json.loads(json.dumps(record)), new)


def encoded_by(record, new):
    encoding = Encoding.from_record(record)
    Path("new").write_text(new)
    (table,) = read_batches("new", ReadOptions(), encoding)
    X = encoding.apply(table)
    return X if isinstance(X, np.ndarray) else X.toarray()


def test_encoding_filling_and_unlabelled_rows_are_all_noted():
    table = read(PLANTS)
    examples = learn_columns(table)
    assert_array_equal(
        examples.X, [[1, 0, 0, 1, 0], [3, 0, 1, 0, 0], [3, 1, 0, 1, 0], [8, 0, 0, 0, 1]]
    )
    assert examples.y.tolist() == ["a", "b", "a", "b"]
    assert table.notes == [
        "left out 1 row without a label: row 5 (line 6)",
        "one-hot encoded: 'Leaf colour' (2 values)",
        "flagged 2 missing values: 1 in 'size', 1 in 'Leaf colour'",
    ]


@pytest.mark.parametrize("given", ["Leaf colour", "leaf_COLOUR", "2", "-2"])
def test_target_by_name_or_position(given):
    examples = learn_columns(read(PLANTS), target=[given], drop=["kind"])
    assert examples.y.tolist() == ["red", "blue", "red", "green"]
    assert examples.encoding.output_names == ["size", "size (missing)"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": ["knid"]}, "did you mean 'kind'"),
        ({"target": ["0"]}, "from 1 to 3"),
        ({"drop": ["size,nothing"]}, "--drop 'nothing'"),
        ({"target": ["kind"], "drop": ["3"]}, "cannot be the target"),
        ({"drop": ["1,2"]}, "no column is left"),
        ({"task": "regression"}, r"has 'a' in row 1 \(line 2\)"),
        ({"groups": "size"}, r"empty in row 3"),
    ],
)
def test_mistaken_columns(arguments, message):
    with pytest.raises(ValueError, match=message):
        learn_columns(read(PLANTS), **arguments)


def test_groups_and_several_targets():
    examples = learn_columns(read("g,x,u,v\np,1,2,3\nq,4,5,\np,7,8,9.5\n"), ["u,v"], groups="g")
    assert_array_equal(examples.y, [[2, 3], [8, 9.5]])
    assert (examples.X.tolist(), examples.groups.tolist()) == ([[1], [7]], [0, 0])


@pytest.mark.parametrize("stray", ["oops", "inf", "#DIV/0!", "10 kg"])
def test_one_stray_word_is_reported_with_its_row(stray):
    with pytest.warns(UserWarning, match=rf"'{stray}' in row 3 \(line 4\)"):
        examples = learn_columns(column([1.5, 2.5, stray, 4.5]))
    assert examples.X.T.tolist() == [[1.5, 2.5, 2.5, 4.5], [0, 0, 1, 0]]


def test_a_word_that_recurs_among_few_numbers_makes_categories():
    assert learn_columns(column([2, 4, "more"] * 5)).X.shape == (15, 3)


def test_codes_can_be_declared_categories():
    assert learn_columns(column([1, 2, 3] * 2), categorical=["x"]).X.shape == (6, 3)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "2,5", "-"], [1.234, 2.5, 1.867]),
        (["1,234", "2.5", "1,000,000"], [1234, 2.5, 1e6]),
        (["1.234", "2,5", "1.000.000"], [1234, 2.5, 1e6]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12 kg", "3.5kg", "7 kg"], [12, 3.5, 7]),
        (["+1", "5-", "1'000.5", "1E3", ".5", "2."], [1, -5, 1000.5, 1000, 0.5, 2]),
        (["2024-01-31", "2024/02/01 12:00", "2 Feb 2024"], [45322, 45323.5, 45324]),
        (["31/01/2024", "01/02/2024", "01/02/24"], [45322, 45323, 45323]),
        (["1/31/2024", "2/1/2024", "2/1/2024 6:00 PM"], [45322, 45323, 45323.75]),
        (["01.02.2024", "02.02.2024"], [45323, 45324]),
    ],
)
def test_numbers_and_dates(cells, values):
    X = learn_columns(column(cells)).X
    assert X[:, 0].tolist() == pytest.approx(values, rel=1e-14)


@pytest.mark.parametrize(
    ("cells", "flag", "option", "values"),
    [
        (["1,234", "5,678"], "--decimal", {"decimal": ","}, [1.234, 5.678]),
        (["1,234", "5,678"], "--decimal", {"decimal": "."}, [1234, 5678]),
        (["01/02/2024", "02/02/2024"], "--date-order", {"date_order": "mdy"}, [45293, 45324]),
    ],
)
def test_ambiguity_is_refused_until_an_option_settles_it(cells, flag, option, values):
    with pytest.raises(ValueError, match=rf"'{cells[0]}' in row 1 \(line 2\).*{flag}"):
        learn_columns(column(cells))
    assert learn_columns(column(cells, **option)).X[:, 0].tolist() == values


def test_row_ids():
    assert learn_columns(column(range(1, 9))).X.shape == (8, 1)
    rows = "".join(f"P{i},{i % 7},{i % 2}\n" for i in range(30))
    with pytest.warns(UserWarning, match="'who' looks like a row id.*left out"):
        assert learn_columns(read("who,x,y\n" + rows)).X.shape == (30, 1)


def test_labels():
    assert target(["1.0", "2", "+1"]) == [1, 2, 1]
    assert target(["007", "010", "007"]) == ["007", "010", "007"]
    assert target(["1", "2", "other"] * 2) == ["1", "2", "other"] * 2
    assert target(["0.5", "1.5"], task="classification") == ["0.5", "1.5"]
    assert target(["yes", "Yes", "yes.", "no", "yes"]) == ["yes", "yes", "yes", "no", "yes"]
    assert target(["AA", "Aa", "aa"] * 2) == ["AA", "Aa", "aa"] * 2
    assert target(["None", "+", "-"] * 2) == ["None", "+", "-"] * 2
    with pytest.warns(UserWarning, match="'oops' in row 3.*left out"):
        assert target([0, 1, "oops", 1]) == [0, 1, 1]


@pytest.mark.parametrize(
    "new",
    [
        "size,Leaf colour,kind\n5,blue,a\n,red,\n",
        "LEAF_COLOUR;note;Size\nBlue;x y;5\nred;z;NA\n",
        "New plants\nsize,Leaf colour\n5,blue\n?,\n",
        "5,blue\n?,red\n",
        "5,blue,a\n,red,b\n",
    ],
)
def test_new_rows_are_matched_by_name_or_else_by_position(new):
    assert_array_equal(encoded_by(PLANTS_IN_VERSION_1, new), [[5, 1, 0], [3, 0, 1]])
    assert_array_equal(predict(PLANTS, new)[:, :3], [[5, 0, 1], [3, 1, 0]])


def test_a_missing_column_is_named():
    with pytest.raises(ValueError, match="missing from this file: 'Leaf colour'"):
        predict(PLANTS, "size,kind\n1,a\n2,b\n")
    with pytest.raises(ValueError, match="matched by position"):
        predict(PLANTS, "1,2,3,4\n5,6,7,8\n")


def test_in_version_1_an_unseen_category_counts_as_missing():
    with pytest.warns(UserWarning, match="unseen in training, in 1 row: 'pink'"):
        assert_array_equal(
            encoded_by(PLANTS_IN_VERSION_1, "size,Leaf colour\n1,pink\n"), [[1, 0, 1]]
        )


def test_new_rows_keep_the_kinds_of_training():
    doors = {"name": "doors", "kind": "text", "fill": "2", "categories": ["2", "more"]}
    mass, day, _ = VERSION_1["features"]
    record = VERSION_1 | {"names": ["doors", "day", "mass", "y"], "features": [doors, day, mass]}
    new = "doors,day,mass\n2.0,03/02/2024,5 kg\n2,45325,6\n"
    assert_array_equal(encoded_by(record, new), [[1, 0, 45325, 5], [1, 0, 45325, 6]])


def test_one_row_without_a_header():
    assert_array_equal(predict("low,red,no\nhigh,red,yes\n" * 4, "low,red\n"), [[0, 1]])
    training = "9,a,1.5,2.5\n7,b,0.5,3.5\n"
    for new in "8,a,1,2\n", "8,1,2\n", "1,2\n":
        assert_array_equal(predict(training, new, target=["2"], drop=["1"]), [[1, 2]])


def test_one_feature():
    training = "x,y\n1.5,a\n2.5,b\n"
    assert predict(training, "x\n1\n2\n3\n").ravel().tolist() == [1, 2, 3]
    with pytest.warns(UserWarning, match="'1,5' in row 1.*--decimal"):
        assert predict(training, "x\n1,5\n2,5\n3\n").ravel().tolist() == [1.5, 2.5, 3]
    towns = "town,y\n" + "New York,a\nSan Jose,b\n" * 2
    assert_array_equal(predict(towns, "town\nSan Jose\nNew York\n"), [[0, 1], [1, 0]])


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("label", ["1 ", ""])
def test_libsvm_rows_that_lack_the_first_and_last_feature(first, label):
    training = f"1 {first}:9 {first + 2}:1\n0 {first + 1}:9\n"
    assert_array_equal(predict(training, f"{label}{first + 1}:7\n"), [[0, 7, 0]])
    with pytest.warns(UserWarning, match="never had: 9"):
        assert_array_equal(predict(training, f"{label}{first}:7 9:1\n"), [[7, 0, 0]])


def test_a_libsvm_feature_that_training_lacked_is_ignored():
    with pytest.warns(UserWarning, match="never had: 1"):
        assert_array_equal(predict("1 2:9\n0 3:1\n", "1 1:5 2:7\n"), [[0, 7, 0]])


VERSION_1 = {
    "version": 1,
    "header": True,
    "names": ["mass", "day", "colour", "y"],
    "targets": ["y"],
    "features": [
        {"name": "mass", "kind": "number", "fill": 2.0, "style": "kg"},
        {"name": "day", "kind": "date", "fill": 45000.0, "style": "dmy"},
        {"name": "colour", "kind": "text", "fill": "red", "categories": ["blue", "red"]},
    ],
}


def test_a_version_1_record_keeps_its_meaning():
    encoding = Encoding.from_record(VERSION_1)
    assert encoding.to_record() == VERSION_1
    X = encoding.apply(read("mass,day,colour\n3 kg,01/02/2024,blue\n?,?,?\n"))
    assert_array_equal(X, [[3, 45323, 1, 0], [2, 45000, 0, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 4}, "upgrade"), ({"features": [{}]}, "damaged"), ({"names": []}, "damaged")],
)
def test_a_record_is_checked(change, message):
    with pytest.raises(ValueError, match=message):
        Encoding.from_record(VERSION_1 | change)


def test_a_model_from_python_takes_numbers_and_fills_nothing():
    encoding = Encoding.of_numbers(["a", "b"])
    assert_array_equal(encoding.apply(read("b,a\n1,2\n")), [[2, 1]])
    with pytest.raises(ValueError, match="'a' has no number in row 2"):
        encoding.apply(read("b,a\n1,2\n3,\n"))
