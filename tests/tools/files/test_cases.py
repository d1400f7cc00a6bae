"""Files that are easy to misread, and the values that they really hold."""

import datetime as dt
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal

from fastelm._tables import Encoding
from fastelm._tools.files import ReadOptions, learn_columns, parse_table, read_batches, read_table

pytestmark = pytest.mark.filterwarnings("error")

CASES = Path(__file__).resolve().parents[2] / "data" / "cases"


def learn(file, missing=None, **columns):
    return learn_columns(read_table(CASES / file, ReadOptions(missing=missing)), **columns)


def of_text(text, missing=None, **columns):
    return learn_columns(
        parse_table("data", text.encode(), ReadOptions(missing=missing)), **columns
    )


def of_cells(cells, **arguments):
    return of_text("x\ty\n" + "".join(f"{c}\t{i % 2}\n" for i, c in enumerate(cells)), **arguments)


def in_version_1(examples, style):
    """With the record that version 1 made of their first column, in which `style` is a unit."""
    record = examples.encoding.to_record()
    feature = {"name": record["features"][0]["name"], "kind": "number", "fill": 0.0, "style": style}
    older = Encoding.from_record(record | {"version": 1, "features": [feature]})
    return replace(examples, encoding=older)


def new_rows(examples, file):
    batches = read_batches(CASES / file, ReadOptions(), examples.encoding)
    return np.vstack([examples.encoding.apply(batch) for batch in batches])


@pytest.fixture
def rows_in(tmp_path):
    def rows_in(examples, content):
        (tmp_path / "new").write_bytes(content if isinstance(content, bytes) else content.encode())
        return new_rows(examples, tmp_path / "new")

    return rows_in


def workbook(rows, merged=(), formats=None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, shown in (formats or {}).items():
        book.active[cell].number_format = shown
    book.save(file)
    return file.getvalue()


def days(text):
    return (dt.date.fromisoformat(text) - dt.date(1899, 12, 30)).days


def test_every_row_to_predict_is_answered(rows_in):
    examples = learn("predict-drops-rows/train.csv")
    assert new_rows(examples, "predict-drops-rows/new.csv")[:, -1].tolist() == [0.1, 0.2, 0.3]
    assert new_rows(examples, "predict-drops-rows/gap.csv")[::2, -1].tolist() == [0.1, 0.3]
    for content, n_rows in {
        "Title\n\nquality,size\n,\nGood,\n\nPoor,1\n,\n\n": 4,
        "Good,\nPoor,1\nPoor,2\nPoor,3\n": 4,
        workbook([["quality", "size"], ["Good", 1], [], ["Average", 2], []]): 3,
    }.items():
        assert len(rows_in(examples, content)) == n_rows
    with pytest.warns(UserWarning, match=r"'\(cm\)' in row 1"):
        assert len(rows_in(examples, "quality,size\nGood,(cm)\nPoor,1\nPoor,2\nPoor,3\n")) == 4


def test_rows_to_predict_that_look_like_a_header_or_like_nothing(rows_in):
    words = of_text("low,red,no\nhigh,blue,yes\n" * 4)
    assert len(rows_in(words, "low,red\n" + "high,blue\n" * 5)) == 6
    numbers = of_text("1,5,2,a\n3,0,4,b\n")
    assert len(rows_in(numbers, "0,1,2\n3,3,3\n")) == 2
    assert len(rows_in(numbers, "0,1,2\n3.5,3,3\n")) == 1
    assert rows_in(of_cells([1, 2, 9]), "x\n1\n\n3\n\n").ravel().tolist() == [1, 2, 3]
    assert rows_in(of_cells([1, 2, 9]), 'x\n1\n""\n').ravel().tolist() == [1, 2]


@pytest.mark.parametrize("trained", ["csv", "xlsx"])
@pytest.mark.parametrize("new", ["csv", "xlsx"])
def test_a_percentage_is_a_fraction_in_every_format(trained, new):
    examples = learn(f"percent-xlsx-csv/train.{trained}")
    assert_array_equal(examples.X[:, 0], learn("percent-xlsx-csv/train.csv").X[:, 0])
    assert new_rows(examples, f"percent-xlsx-csv/new.{new}")[:, 0].tolist() == [0.1, 0.8, 0.9]
    older = in_version_1(examples, "%")
    assert new_rows(older, f"percent-xlsx-csv/new.{new}")[:, 0].tolist() == [10, 80, 90]


def test_truth_has_many_spellings(rows_in):
    for cells in ["True", "False"], ["TRUE", "false"], [1, 0]:
        for categorical in [], ["x"]:
            examples = of_cells(cells * 2, categorical=categorical)
            assert_array_equal(rows_in(examples, "x\ntrue\n0\n1.0\nFALSE\n"), examples.X)


def test_durations_in_any_unit_or_spelling(rows_in):
    examples = learn("duration-units/train.parquet")
    assert new_rows(examples, "duration-units/new.parquet").ravel().tolist() == [3600, 28800]
    assert rows_in(examples, "wait\n1:00\n8:00\n").ravel().tolist() == [3600, 28800]
    sheet = workbook([["wait", "z"], [dt.time(1), 0], [dt.timedelta(hours=26), 0]])
    assert rows_in(examples, sheet).ravel().tolist() == [3600, 93600]
    for file in "train.csv", "dur.csv":
        assert learn(f"clock-and-duration/{file}").X[:2, 0].tolist() == [40860, 44220]
    assert of_cells(["1:30", "2:00", "0:45"], target=["x"], task="regression").y[0] == 5400


def test_a_unit_of_time_is_converted(rows_in):
    examples = of_cells(["30 min", "45 min", "2 h", "90 min"])
    assert examples.X.ravel().tolist() == [30, 45, 120, 90]
    assert rows_in(examples, "x\n1h 30m\n0:20:00\n30000ms\n").ravel().tolist() == [90, 20, 0.5]
    assert of_cells(["P1W", "PT1M", "P1DT1H"]).X.ravel().tolist() == [604800, 60, 90000]
    with pytest.warns(UserWarning, match="except for 'P1M'"):  # a month has no fixed length
        of_cells(["P1W", "PT1M", "P1M"])


def test_times_as_people_write_them():
    assert of_cells(["9 AM", "12am", "1:30 pm"]).X.ravel().tolist() == [32400, 0, 48600]
    assert of_cells(["1:23.5", "1:02:03.5"]).X.ravel().tolist() == [83.5, 3723.5]
    arff = "@attribute t date HH:mm\n@attribute y real\n@data\n01:00,1\n14:35,2\n"
    assert of_text(arff).X.ravel().tolist() == [3600, 52500]


def test_a_worksheet_and_the_csv_saved_from_it_agree(rows_in):
    rows = [["price", "day", "y"], [1200, dt.date(2024, 5, 2), 0], [-5.5, dt.date(2024, 5, 3), 1]]
    examples = learn_columns(parse_table("data", workbook(rows)))
    saved = 'price,day\n"$1,200.00","Thursday, May 2, 2024"\n($5.50),"Fri, 03 May 2024"\n\x1a'
    with pytest.warns(UserWarning, match=r"'\$1,200.00' in row 1.*has a currency"):
        assert_array_equal(rows_in(examples, saved), examples.X)
    with pytest.warns(UserWarning, match="except for '€5'"):
        rows_in(of_cells(["$5", "$7"]), "x\n€5\n7\n")


def test_a_code_matches_by_value_unless_another_has_that_value(rows_in):
    examples = learn("code-without-zero/train.csv", categorical=["code"])
    at = examples.encoding.output_names.index("code=02")
    assert new_rows(examples, "code-without-zero/new.csv")[:, at].tolist() == [1, 1, 1]
    with pytest.warns(UserWarning, match="unseen in training, in 1 row: '2'"):
        rows_in(of_cells(["02", "002"], categorical=["x"]), "x\n2\n")


def test_a_suffix_multiplies():
    examples = learn("k-suffix/train.csv")
    assert examples.X[:3, 0].tolist() == [4600, 66500, 483]
    assert new_rows(examples, "k-suffix/new.csv")[:, 0].tolist() == [9500, 9500, 950, 950]
    assert of_cells(["$1.2M", "$300k", "$950"]).X.ravel().tolist() == [1.2e6, 3e5, 950]
    assert "in 'x', read 1B as 1,000,000,000" in of_cells(["2B", "3B"]).table.notes
    assert of_cells(["1 year", "2 years", "3 years"]).X.ravel().tolist() == [1, 2, 3]
    assert of_cells(["300 K", "280 K"]).X.ravel().tolist() == [300, 280]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12 kg", "13 kg", "14"], "'14' in row 3.*lacks a mark"),
        (["1.5m", "2m", "800k"], "except for '800k' in row 3"),
        (["1:02:03", "2:30", "1:10:00"], "'2:30' in row 2.*hours and minutes"),
        ([*(f"{n}.5 kg" for n in range(30)), "500 g"], "except for '500 g' in row 31"),
        ([f"{'$€'[n % 2]}{n}" for n in range(40)], r"'\$0' in row 1.*'€1' in row 2.*one unit"),
        ([f"{n} {'ab'[n % 2]}" for n in range(30)] * 2, "'0 a' in row 1.*one unit"),
    ],
)
def test_cells_with_different_marks_are_named(cells, message):
    rows = "".join(f"{cell}\t{n % 3}\t{n % 2}\n" for n, cell in enumerate(cells))
    with pytest.warns(UserWarning, match=message):
        of_text("x\tz\ty\n" + rows)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12 kg", "13 kg", "500"], "'500' in row 3.*lacks a mark"),
        (["10%", "20%", "30"], "'30' in row 3.*lacks a mark"),
        ([*range(100, 130), *["2 kg"] * 9], "'2 kg' in row 31.*one unit"),
        (["1:02:03", "59:30", "1:10:00"], "'59:30' in row 2.*lacks a mark"),
        ([*(f"{n}.5 kg" for n in range(30)), "500 g", "500 g"], "'500 g' in row 31.*one unit"),
    ],
)
def test_cells_that_must_be_in_another_unit_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        of_cells(cells)


def test_years_of_two_digits_form_one_span(rows_in):
    examples = learn("two-digit-years/train.csv")
    assert days("1950-01-01") < examples.X[:, 0].min() < examples.X[:, 0].max() < days("2000-01-01")
    assert "in 'born', read years of two digits as 1950 to 1999" in examples.table.notes
    assert rows_in(examples, "born,z\n15/03/55,0\n")[0, 0] == days("1955-03-15")
    across = of_cells(["31/12/98", "01/01/03"]).X[:, 0].tolist()
    assert of_cells(["31/12/30", "01/01/55"]).X[0, 0] == days("1930-12-31")
    assert across == [days("1998-12-31"), days("2003-01-01")]


def test_a_recurring_word_among_numbers_stays_distinct(rows_in):
    examples = learn("top-coded-count/train.csv")
    assert examples.encoding.output_names == ["kids", "kids=4+", "z"]
    assert rows_in(examples, "kids,z\n4+,0\n2,0\n").tolist() == [[4, 1, 0], [2, 0, 0]]
    X = of_cells([*(n / 2 for n in range(41)), "<0.1", "refused", "<0.1", "refused"]).X
    assert X[-2:].tolist() == [[0.1, 1, 0], [10, 0, 1]]


def test_what_is_missing(rows_in):
    declared = learn("na-category/declared.arff")
    assert sorted(set(declared.y)) == ["AS", "EU", "NA"]
    assert "region (missing)" in learn("na-category/train.csv").encoding.output_names
    kept = learn("na-category/train.csv", missing=[""])
    assert rows_in(kept, "x,region\n0.5,NA\n").tolist() == [[0.5, 0, 0, 1]]
    assert kept.encoding.output_names[-1] == "region=NA"
    coded = of_cells([1, -999, 3, "NA"], missing=["-999"])
    assert coded.X.tolist() == [[1, 0], [2, 1], [3, 0], [2, 1]]
    assert rows_in(coded, "x\n-999.0\n").tolist() == [[2, 1]]


def test_what_parquet_declares_wins():
    assert learn("parquet-category-target/train.parquet").task == "classification"
    frame = pd.DataFrame({"a": pd.Categorical([5, 7, 9]), "b": ["01", "02", "NA"], "y": [0, 1, 0]})
    names = learn_columns(parse_table("data", frame.to_parquet())).encoding.output_names
    assert names == ["a=5", "a=7", "a=9", "b=01", "b=02", "b=NA"]


def test_periods_in_parquet_are_dates():
    frame = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M"), "y": [0, 1]})
    X = learn_columns(parse_table("data", frame.to_parquet())).X
    assert X[:, 0].tolist() == [days("2024-01-01"), days("2024-02-01")]


@pytest.mark.parametrize("drop", [[], ["id"]])
def test_a_binary_column_is_left_out(drop):
    examples = learn("binary-column/train.parquet", drop=drop)
    assert examples.encoding.output_names == ["a"]
    assert "left out 'id', which holds binary data" in examples.table.notes


def test_merged_cells_hold_their_value():
    assert learn("merged-cells/train.xlsx").X[:, :4].sum(axis=0).tolist() == [10] * 4
    rows = [["Title"], ["a", "b", "c"], ["p", 1, None], [None, 2, 3], ["q", 4, 5]]
    table = parse_table("data", workbook(rows, ["A1:C1", "A3:A4", "B3:C3"]))
    assert table.names == ["a", "b", "c"]
    assert [table.cells(0), table.cells(2)] == [["p", "p", "q"], ["1", "3", "5"]]


def test_a_percent_sign_that_is_only_shown_does_not_scale_twice(rows_in):
    sheet = workbook([["a", "y"], [0.07, 0], [7, 1]], formats={"A2": "0.0%", "A3": '0"%"'})
    assert learn_columns(parse_table("data", sheet)).X.ravel().tolist() == [0.07, 0.07]
    older = in_version_1(learn_columns(parse_table("data", sheet)), "")
    assert rows_in(older, sheet).ravel().tolist() == [0.07, 7]


@pytest.mark.parametrize("file", sorted(p.name for p in (CASES / "arff-dialects").iterdir()))
def test_arff_dialects(file):
    examples = learn(f"arff-dialects/{file}")
    first = {
        "date_format.arff": [days("2024-01-02"), days("2024-01-05"), days("2024-02-01")],
        "tabs.arff": [1, 3, 5],
    }
    assert examples.X[:, 0].tolist() == first.get(file, [1, 2, 3])
    weights = [2, 0.5, 1] if file == "row_weights.arff" else None
    assert_array_equal(examples.weights, weights)


def test_arff_quotes_case_weights_and_nested_tables():
    examples = of_text(
        "@relation 'a % b'\n@attribute 'x y'{Red,red,'it\\'s, 5%', \"?\"} % four\n"
        "@attribute bag relational\n @attribute inner real\n@end bag\n"
        "@attribute t DATE \"dd 'of' MMM yy HH:mm\"\n@attribute y real\n@DATA % here\n"
        "red,\"1\\n2\",'02 of Jan 98 12:00',1\n'it\\'s, 5%',?,?,2\n'?' ? '02 of Jan 02 00:00' 3\n"
        "{2 ?, 3 4}, {3}\n"
    )
    assert examples.table.cells(0) == ["red", "it's, 5%", "?", "Red"]
    assert examples.encoding.features[0].categories == ["?", "it's, 5%", "Red", "red"]
    assert examples.X[[0, 2], 4].tolist() == [days("1998-01-02") + 0.5, days("2002-01-02")]
    assert examples.weights.tolist() == [1, 1, 1, 3]


def test_arff_strings_keep_their_zeros():
    examples = of_text("@relation r\n@attribute x string\n@attribute y real\n@data\n07,1\n7,2\n")
    assert examples.encoding.output_names == ["x=07", "x=7"]


@pytest.mark.parametrize(
    ("row", "message"),
    [("2024-01-31,1", "date format"), ("{5 1}", "one value"), ("20240131,1,{-1}", "weight")],
)
def test_arff_faults_have_a_line(row, message):
    with pytest.raises(ValueError, match=f"line 5 .*{message}"):
        of_text(f"@relation r\n@attribute d date yyyyMMdd\n@attribute y real\n@data\n{row}\n")


def test_libsvm():
    with pytest.raises(ValueError, match="multilabel"):
        learn("multilabel-libsvm/train.svm")
    for labels in "1, 2", "1.0,2.0":
        with pytest.raises(ValueError, match="multilabel"):
            of_text(f"{labels} 1:1 2:1\n{labels} 1:3\n")
    assert of_text("y\tat\n1\t14:35\n0\t15:00\n", target=["y"]).X.ravel().tolist() == [52500, 54000]
    settings = {"sparse_interface": "sparray"}.items()
    with sklearn.config_context(**{k: v for k, v in settings if k in sklearn.get_config()}):
        assert of_text("1 1:2 3:1\n0 2:5\n").X.tolist() == [[2, 0, 1], [0, 5, 0]]
