"""One table, saved and typed in many ways, reads as one table."""

import bz2
import gzip
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastelm._tools.files import ReadOptions, learn_columns, parse_table, read_table

HEADER = ["size", "höhe", "colour", "label"]
ROWS = [
    [f"{1.25 * i - 3:.2f}", f"{1000 + 37.5 * (i % 5):.1f}", ["red", "café"][i % 2], "ab"[i % 3 > 0]]
    for i in range(12)
]
X = np.array([[float(a), float(b), c == "café", c == "red"] for a, b, c, _ in ROWS])
Y = [row[-1] for row in ROWS]


def text(rows=(HEADER, *ROWS), separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def read(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return parse_table("data", data, ReadOptions(**options))


def assert_is_the_table(table, names=HEADER):
    examples = learn_columns(table)
    assert table.names == names
    assert_array_equal(examples.X, X)
    assert examples.y.tolist() == Y


CLEAN, BODY = text(), text(ROWS)
SPELLINGS = {
    "clean": CLEAN,
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "spaces": text(separator=" "),
    "aligned": "  " + text(separator="   \t", end=" \n  "),
    "space after comma": text(separator=", "),
    "decimal commas": text(separator=";").replace(".", ","),
    "decimal commas and spaces": text(separator=" ").replace(".", ","),
    "quoted decimal commas": text(
        [[f'"{c}"'.replace(".", ",") for c in r] for r in (HEADER, *ROWS)]
    ),
    "thousands points": text(separator=";").replace(".", ",").replace(";1", ";1."),
    "thousands spaces": text(separator=";").replace(".", ",").replace(";1", ";1\u202f"),
    "thousands commas": text(separator="\t").replace("\t1", "\t1,"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "brackets": CLEAN.replace("-3.00", "(3.00)"),
    "windows": text(end="\r\n"),
    "old mac": text(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + text(end="\n\n,,,\n  \n"),
    "trailing separator": text(end=",\n"),
    "leading separator": "," + text(end="\n,"),
    "title": "Plants of the garden, 2024\n\n" + CLEAN,
    "padded title": "Plants,,,\nRows:,12,,\n,,,\n" + CLEAN,
    "comments": "# made today\n# by hand, with care\n" + CLEAN,
    "savetxt": "# " + CLEAN,
    "savetxt with spaces": "# " + text(separator=" "),
    "declared separator": "sep=;\n" + text(separator=";"),
    "group names": "shape,shape,look,kind\n" + CLEAN,
    "units": text([HEADER, ["cm", "mm", "-", "-"], *ROWS]),
    "total": CLEAN + "Total,12862.5,,\n",
    "remark": CLEAN + "Source: the garden\n",
    "repeated header": text([HEADER, *ROWS[:5], HEADER, *ROWS[5:]]),
    "code fence": f"```csv\n{CLEAN}```\n",
    "letter case": CLEAN.replace("red", "Red", 1),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "utf-8 with mark": CLEAN.encode("utf-8-sig"),
    "joined with marks": (CLEAN.split("\n", 1)[0] + "\n" + text(ROWS[:5])).encode("utf-8-sig")
    + text([HEADER, *ROWS[5:]]).encode("utf-8-sig"),
    "utf-16": text(separator="\t", end="\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_a_csv_file(spelling, tmp_path):
    content = SPELLINGS[spelling]
    (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert_is_the_table(read_table(tmp_path / "data"))


@pytest.mark.parametrize("above", ["", "Garden plants\n"])
@pytest.mark.parametrize("separator", [",", ";", " "])
@pytest.mark.parametrize("mark", [".", ","])
def test_no_header(above, separator, mark):
    body = text(ROWS, separator).replace(".", "." if separator == "," else mark)
    assert_is_the_table(read(above + body), [f"column {n}" for n in (1, 2, 3, 4)])


@pytest.mark.parametrize("names", ["0,1,2,3", "2020,2021,colour,label", "1st,2nd,colour,label"])
def test_names_that_look_like_numbers(names):
    assert_is_the_table(read(f"{names}\n{BODY}"), names.split(","))


@pytest.mark.parametrize(
    ("row", "separator"),
    [
        (["1,5", "red", "dark", "a"], ";"),
        (["Smith, John", "3", "a"], ";"),
        (["tall;thin", "3", "a"], ","),
        (["12 High Street", "a"], ","),
        (["12 kg", "3", "a"], "\t"),
        (["2024-01-15 12:00", "1.5", "a"], ","),
    ],
)
def test_values_that_hold_another_separator(row, separator):
    names = list("wxyz"[: len(row)])
    assert read(text([names, *[row] * 30], separator)).names == names
    assert len(read(text([row] * 30, separator)).names) == len(row)


def test_header_can_be_forced_either_way():
    assert read("7,3,9\n1,2,0\n4,5,1\n", header=True).names == ["7", "3", "9"]
    assert len(read("a,b\nc,d\ne,f\n", header=False)) == 3


def test_tables_of_text_only():
    body = "low,red,no\nhigh,red,yes\nlow,blue,no\nhigh,blue,yes\n" * 3
    assert len(read(body)) == 12
    assert read("price,colour,buy\n" + body).names == ["price", "colour", "buy"]


def test_a_stray_word_in_the_first_row_is_no_header():
    table = read("size,label\noops,yes\n" + "1.5,yes\n2.5,no\n" * 3)
    assert (table.names, len(table)) == (["size", "label"], 7)


def test_row_names_as_r_writes_them():
    table = read('"x" "y"\n"1" 0.5 "a"\n"2" 0.7 "b"\n"3" 0.1 "a"\n')
    assert table.names == ["column 1", "x", "y"]


def test_what_is_skipped_is_noted():
    assert read(f"Plants\n{CLEAN}Total,3,,\n").notes == [
        "skipped as not data: line 1 'Plants'",
        "skipped as not data: line 15 'Total 3'",
    ]


def test_another_encoding_can_be_named():
    assert read("вес,вид\n1,а\n2,б\n".encode("cp1251"), encoding="cp1251").names == ["вес", "вид"]  # noqa: RUF001


@pytest.mark.parametrize("names", [["PAR1", "PAR2"], ["my notes", "y"]])
def test_text_that_starts_as_another_format_does(names):
    assert read(text([names, ["1", "a"], ["2", "b"]])).names == names
    assert len(read('x,y\n1,"a{""b"\n2,c\n')) == 2


def test_a_last_category_is_no_total():
    rows = [[f"kind {i % 2}", str(i), "a"] for i in range(450)] + [["Average", "1", "b"]] * 3
    assert len(read(text([["kind", "x", "y"], *rows]))) == 453


def test_a_short_row_is_reported():
    with pytest.warns(UserWarning, match=r"fewer than 4 cells \(line 14\)"):
        assert len(read(CLEAN + "1.5,2\n")) == 13


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        ("\n \n", "empty"),
        ("a,b,c\n", "no rows of data"),
        (CLEAN + "1,2,red,dark,a\n" + BODY, "line 14 has 5 cells"),
        (CLEAN + '1,2,"red,a\n' + BODY, "line 14 opens a quote"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        (bytes(range(256)) * 4, "not text"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"\xd0\xcf\x11\xe0" + bytes(60), "old .xls"),
        ('[{"a": 1}]', "JSON"),
        (b"PK\x03\x04 and no more", "xlsx"),
        (b"PAR1 and no more", "Parquet"),
        ("1 1:1 2:1\n0 1:1\n1 2:1 1:1\n", "LIBSVM at line 3"),
        ("1 1:1\n0 1:nan\n", "LIBSVM at line 2"),
        ("# remark\n1 1:1\n\n0\n1 1:2 2:inf\n0 1:1\n", "LIBSVM at line 5"),
        ("1 1:1\n0 99999999999999999999:1\n1 1:1\n", "LIBSVM at line 2"),
        ("@relation r\n@attribute a real\n@attribute c {x}\n@data\n1,x\n2,z\n", "line 6.* z "),
        ("@relation r\n@attribute a real\n@attribute c {x}\n@data\n1\n", "line 5"),
        ("@relation r\n@attribute a\n@data\n1\n", "line 2"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(ValueError, match=f"^data: .*{message}"):
        read(content)


def test_arff():
    declarations = (
        "% plants\n@RELATION\tplants\n@attribute\tsize integer\n@attribute 'höhe' REAL\n"
        "@attribute colour string\n@attribute label { a, b }\n\n@data\n"
    )
    assert_is_the_table(read(declarations + BODY))


def test_sparse_arff_with_dates_and_codes():
    table = read(
        "@relation r\n@attribute a numeric\n@attribute day date 'yyyy-MM-dd'\n"
        "@attribute code {1,2,3}\n@attribute c {no,yes}\n@data\n"
        "{0 2.5, 1 1900-01-01, 3 yes}\n{1 1900-01-02, 2 2}\n{0 ?, 1 1900-01-03, 2 3}\n"
    )
    examples = learn_columns(table)
    assert_array_equal(
        examples.X, [[2.5, 0, 2, 1, 0, 0], [0, 0, 3, 0, 1, 0], [1.25, 1, 4, 0, 0, 1]]
    )
    assert examples.y.tolist() == ["yes", "no", "no"]


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_counts_from_zero_or_one(first):
    examples = learn_columns(read(f"+1 {first}:0.5 {first + 2}:2 # note\n\n-1 {first + 1}:3\n-1\n"))
    assert_array_equal(examples.X, [[0.5, 0, 2], [0, 3, 0], [0, 0, 0]])
    assert examples.y.tolist() == [1, -1, -1]


def test_xlsx(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Plants")
    for row in ["A title"], [], HEADER, *([float(a), float(b), c, d] for a, b, c, d in ROWS):
        sheet.append([None, *row])
    book.create_sheet("Other").append(["a", "b"])
    book["Other"].append([1, 2])
    book.save(tmp_path / "plants.xlsx")

    assert_is_the_table(read_table(tmp_path / "plants.xlsx"))
    assert read_table(tmp_path / "plants.xlsx", ReadOptions(sheet="other")).names == ["a", "b"]
    with pytest.raises(ValueError, match=r"no sheet 'x'.*'Plants'"):
        read_table(tmp_path / "plants.xlsx", ReadOptions(sheet="x"))


def test_parquet_leaves_out_the_index_of_pandas(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER, index=[7, *range(100, 111)])
    frame = frame.astype({"size": "float32", "höhe": float, "colour": "category"})
    frame.to_parquet(tmp_path / "plants.parquet")
    assert_is_the_table(read_table(tmp_path / "plants.parquet"))


def test_parquet_types(tmp_path):
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None, 3], "Int64"),
            "day": pd.to_datetime(["1900-01-01", "1900-01-02", None], utc=True),
            "lists": [[1], [], [2]],
            "ok": [True, False, True],
        }
    )
    frame.to_parquet(tmp_path / "t")
    examples = learn_columns(read_table(tmp_path / "t"))
    assert_array_equal(examples.X, [[1, 0, 2, 0], [2, 1, 3, 0], [3, 0, 2.5, 1]])
    assert examples.y.tolist() == ["true", "false", "true"]


@pytest.mark.parametrize(
    ("file", "name", "columns"),
    [
        ("australian.dat", "australian", {}),
        ("fertility_Diagnosis.txt", "fertility", {}),
        ("forest_testing.csv", "forest_types", {"target": ["class"]}),
        ("iris.arff", "iris", {}),
        ("sonar.all-data", "sonar", {}),
        ("vehicle.arff", "vehicle", {}),
        ("wdbc.data", "breast_cancer", {"target": ["2"], "drop": ["1"]}),
        ("winequality-red.csv", "wine_red", {}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_publishers_files(shared_data, file, name, columns):
    examples = learn_columns(read_table(shared_data / "raw" / file), **columns)
    expected = pd.read_csv(shared_data / f"{name}.csv.gz", dtype=str)
    assert_array_equal(examples.X, expected.iloc[:, :-1].map(float))
    assert examples.y.astype(str).tolist() == expected["target"].tolist()


def test_the_publishers_libsvm_file(shared_data):
    examples = learn_columns(read_table(shared_data / "raw" / "heart_scale"))
    assert examples.X.shape == (270, 13)
    assert examples.X[0, 9:].tolist() == [-0.225806, 0, 1, -1]


PIECES = [
    *',,,;\t \n\n\n"#-.:?%',
    "1",
    "25",
    "3.5",
    "1,5",
    "a",
    "b",
    "NA",
    "1e999",
    "1/2/2024",
    "é",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_text_gives_finite_features_or_a_refusal(pieces):
    try:
        examples = learn_columns(read("".join(pieces)))
    except ValueError as error:
        assert str(error).startswith("data: ")  # noqa: PT017
    else:
        assert np.isfinite(examples.X).all()
        assert len(examples.X) == len(examples.y)
