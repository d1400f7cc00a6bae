"""The four rules of reading, each as a property of generated columns and files."""

import datetime as dt
import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm._tables import Encoding
from fastelm._tools.files import ReadOptions, learn_columns, parse_table, read_table
from fastelm._tools.files.scored_rows import read_scored_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
quick = settings(max_examples=30, deadline=None)
seeds = st.integers(0, 2**16).map(np.random.default_rng)
CASES = Path(__file__).resolve().parents[2] / "data" / "cases"


def frame_of(cells):
    return pd.DataFrame({"x": pd.Series(list(cells), dtype=object)})


def sheet(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(list(row))
    book.save(file)
    return file.getvalue()


def file_of(cells, form="\t"):
    frame = frame_of(cells).assign(y=np.arange(len(cells)) % 2)
    if form == "xlsx":
        return sheet([frame.columns, *frame.to_numpy().tolist()])
    return frame.to_parquet() if form == "parquet" else frame.to_csv(sep=form, index=False).encode()


def learn(cells, form="\t", categorical=(), **options):
    table = parse_table("train", file_of(cells, form), ReadOptions(header=True, **options))
    return learn_columns(table, categorical=categorical)


def model_of(cells, form="\t", **options):
    """The encoding, as it comes back from a model's file."""
    learnt = (
        Encoding.learn(frame_of(cells))
        if form == "frame"
        else learn(cells, form, **options).encoding
    )
    return Encoding.from_record(json.loads(json.dumps(learnt.to_record())))


def encoded(model, cells, form="frame", **options):
    if form == "frame":
        return model.apply(frame_of(cells))
    return model.apply(
        parse_table("new", file_of(cells, form), ReadOptions(header=True, **options))
    )


FORMS = ["frame", ",", ";", "\t", "xlsx", "parquet"]
forms = st.sampled_from(FORMS)
SWAP = str.maketrans(",.", ".,")
DAYS = pd.date_range("2023-01-01", "2024-12-31", freq="11D")

# What training saw, what it was told, and cells that new rows might hold.
NUMERALS = ["4.500", "4,500", "1.5", "2,5", "970", "$12", "8K", "", "oops"]
DATES = [
    "01/02/2024",
    "13/02/2024",
    "02/13/2024",
    "03.04.2024",
    "2024-05-06",
    "Mar-24",
    "45300",
    "",
]
TIMES = ["2024-01-31 09:00", "2024-07-31T09:00Z", "2024-01-31 09:00 PST", "20240131T090000+0530"]
TRAININGS = {
    "points": (["0.5", "9000"], {}, NUMERALS),
    "commas": (["0,5", "9000"], {}, NUMERALS),
    "told commas": (["1", "9.000"], {"decimal": ","}, NUMERALS),
    "told points": (["1", "9,000"], {"decimal": "."}, NUMERALS),
    "minutes": (["5 min", "900 min"], {}, ["2 h", "7", "1h 30m", "5 kg", "6 min"]),
    "day first": (DAYS.strftime("%d/%m/%Y"), {}, DATES),
    "month first": (DAYS.strftime("%m/%d/%y"), {}, DATES),
    "told the order": (DAYS.strftime("%Y-%m-%d"), {"date_order": "mdy"}, DATES),
    "zone": (DAYS.strftime("%Y-%m-%d %H:%M+09:00"), {}, TIMES),
    "ticks": (["TRUE", "", "TRUE"], {}, ["TRUE", "false", "", "0", "1"]),
    "codes": (["3.1", "3.10", "Aa", "aa"] * 6, {}, ["3.1", "3.10", "3.100", "AA", "aa", "new"]),
}


@pytest.mark.parametrize("name", TRAININGS)
@settings(max_examples=12, deadline=None)
@given(st.data(), forms)
def test_a_cell_reads_as_it_does_alone_in_any_batch_and_format(name, data, form):
    cells, told, pool = TRAININGS[name]
    model = model_of(cells, **told)
    batch = [cells[0], *data.draw(st.lists(st.sampled_from(pool), min_size=1, max_size=8))]
    alone = np.vstack([encoded(model, [cell]) for cell in batch])
    assert_array_equal(encoded(model, batch, form), alone)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("name", "cell", "same"),
    [
        ("points", "4,500", "4500"),
        ("commas", "4.500", "4500"),
        ("told commas", "4.500", "4500"),
        ("told commas", "4,500", "4,5"),
        ("month first", "01/02/24", "2024-01-02"),
        ("month first", "01.02.2024", "2024-02-01"),
        ("told the order", "01/02/2024", "2024-01-02"),
        ("zone", "2024-01-31 09:00", "2024-01-31T00:00Z"),
        ("zone", "2024-01-31 09:00 PST", "20240131T170000Z"),
        ("ticks", "FALSE", ""),
    ],
)
def test_a_model_remembers_what_training_settled_or_was_told(name, cell, same, form):
    cells, told, _ = TRAININGS[name]
    model = model_of(cells, **told)
    X = encoded(model, [cell, same, cells[0]], form)
    assert_array_equal(X[0], X[1])
    assert (X[0] != X[2]).any()


@pytest.mark.parametrize("form", ["frame", "xlsx"])
def test_a_typed_number_is_never_read_by_a_models_decimal_comma(form):
    X = encoded(model_of(["0,5", "9000"]), [4.125, "8.125", "n/a"], form)
    assert X[:2, 0].tolist() == [4.125, 8125]


def test_times_without_a_zone_follow_trainings_clock_through_the_year():
    local = pd.Series(pd.date_range("2024-01-01 09:00", periods=50, freq="7D"))
    zoned = pd.DataFrame({"x": local.dt.tz_localize("Europe/Berlin")})
    model, X = Encoding.learn_and_apply(zoned)
    for new in local.to_frame("x"), frame_of(local.astype(str)), local.to_numpy(object)[:, None]:
        assert_array_equal(model.apply(new), X)
    with pytest.raises(ValueError, match=r"'2024-01-01 09:00:00'.*no time zone"):
        encoded(model_of(zoned.x.astype(str)), local.astype(str))


@pytest.mark.parametrize(
    ("name", "odd"), [("points", "2,5"), ("commas", "1.5"), ("day first", "02/13/2024")]
)
def test_a_cell_that_contradicts_the_model_is_named(name, odd):
    cells = TRAININGS[name][0]
    with pytest.warns(UserWarning, match=f"'{odd}' in row 2"):
        encoded(model_of(cells), [cells[0], odd], "\t")


def test_a_file_that_is_written_the_other_way_is_refused_until_a_flag_says_so():
    model, cells = model_of(DAYS.strftime("%d/%m/%Y")), DAYS.strftime("%m/%d/%Y")
    with pytest.raises(ValueError, match=r"'01/12/2023' in row 2.*--date-order"):
        encoded(model, cells, ",")
    assert_array_equal(encoded(model, cells, ",", date_order="mdy"), encoded(model, DAYS))


def test_a_stored_model_keeps_its_reading():
    stored = replace(model_of(["0.5", "9000"]), version=2)
    assert encoded(stored, ["4,500", "2,5"], ";").ravel().tolist() == [4.5, 2.5]
    stored = replace(model_of(DAYS.astype(str)), version=2)
    assert_array_equal(*encoded(stored, ["2024-01-31 09:00 PST", "2024-01-31 09:00"]))


CODES = [
    [f"{a}.{b}" for a in (1, 2, 3) for b in range(1, 13)],
    ["1.1", "1.10", "1.2", "1.20"],
    ["7", "07", "007", "8"],
    ["250", "250.01", "250.1", "250.10"],
    [str(2**62 + n) for n in range(30)],
    [str(10**24 + n) for n in range(3)],
    ["AABB", "AaBb", "aabb", "AAbb", "aaBB"],
    [f"{a}.{b}" for a in (1, 2, 3, 4) for b in (1, 10)],
    ["250", "250.0", "250.00", "401.9"],
    ["1E1", "10", "2E1"],
    ["RRYY", "rryy", "dQw4w9", "DQW4W9"],
    ["mPa", "MPa", "Pa"],
    ["AAA", "Aaa", "aaa", "B1", "b1"],
]


@quick
@given(st.sampled_from(CODES), seeds, forms)
def test_different_values_stay_different(codes, rng, form):
    cells = rng.permutation(np.repeat(codes, rng.integers(5, 60, len(codes)))).tolist()
    assert len(np.unique(encoded(model_of(cells, form), codes), axis=0)) == len(codes)
    if form != "frame":
        rows = file_of(cells, form)
        labels = learn_columns(parse_table("a", rows), ["x"], task="classification").y
        assert labels.tolist() == cells


@quick
@given(
    st.sets(st.sampled_from(["red", "Red", "red.", "a b", "a  b", "1", "1.0", "01"]), min_size=2)
)
def test_what_is_declared_is_never_merged(names):
    names = sorted(names)
    declared = Encoding.learn(pd.DataFrame({"x": pd.Categorical(names * 5)}))
    for model in declared, learn(names * 5, categorical=["x"]).encoding:
        assert len(np.unique(encoded(model, names), axis=0)) == len(names)


@quick
@given(seeds, st.sampled_from([100, 3000]), st.sampled_from([0.03, 0.5]))
def test_one_value_in_two_formats_is_one_value(rng, n_rows, share):
    values = rng.uniform(0, 10, n_rows).round(1)
    cells = [f"{value:.{1 + (rng.random() < share)}f}" for value in values]
    assert_array_equal(learn(cells).X[:, 0], values)
    assert learn(["New York", "NEW YORK", "new york", "Rome"] * 9).X.shape[1] == 2


@pytest.mark.parametrize(
    "cells",
    [
        [f"{value:.1f}" for value in np.random.default_rng(0).normal(size=500)] + ["-0.0"] * 9,
        ["3.99", "4.75", "2.25", "1.50", "1.5"] * 9,
        [f"{cents / 100:.2f}" for cents in range(200, 300)] * 9 + ["2.5"] * 9,
    ],
)
def test_a_few_amounts_in_another_format_make_no_codes(cells):
    assert learn(cells).X[:, 0].tolist() == list(map(float, cells))


def test_long_whole_numbers_stay_apart_as_features_and_as_labels():
    codes = pd.Series(2**60 + np.arange(30) % 3)
    X = codes.to_frame("product")
    model = fastelm.ELMClassifier(n_hidden=20, random_state=0).fit(X, codes.astype("Int64"))
    assert model.predict(X).tolist() == codes.tolist()


def test_padding_tells_declared_categories_apart_in_any_batch():
    model = Encoding.learn(pd.DataFrame({"x": pd.Categorical(["a", "a "] * 5)}))
    assert model.apply(pd.DataFrame({"x": pd.Categorical(["a "])})).tolist() == [[0, 1]]


def test_some_rows_are_read_in_the_orders_that_all_rows_showed():
    rows = "".join(f"0{n}/02/2024\t03/0{n}/2024\t{n % 2}\n" for n in range(1, 9))
    examples = learn_columns(
        parse_table("a", f"a\tb\ty\n{rows}13/02/2024\t03/13/2024\t1\n".encode())
    )
    features = Encoding.learn(examples.take(np.arange(8)).table).features
    assert [feature.style for feature in features] == ["dmy", "mdy"]


def test_some_rows_are_read_with_the_decimal_mark_that_all_rows_showed():
    examples = learn(["4.500", "970", "8.200", "1.000.000"], ";")
    assert Encoding.learn(examples.take(np.arange(3)).table).features[0].high == 8200


def test_a_column_of_codes_does_not_outvote_a_files_decimal_commas():
    rows = "".join(f"2.{1 + 9 * (n % 2)};4.{500 + n % 3};{n},5\n" for n in range(30))
    assert learn_columns(parse_table("a", f"version;km;y\n{rows}".encode())).X[0, -1] == 4500


def test_a_scored_target_is_read_as_it_was_in_training():
    training = learn_columns(parse_table("a", b"x\ty\n1\t4.500,5\n2\t8.200,5\n"))
    new = parse_table("b", b"x\ty\n1\t4.500\n2\t8.200\n")
    assert read_scored_rows(new, training, None)[1].values.ravel().tolist() == [4500, 8200]


SCALES = [
    {"": 1, "K": 1e3, "M": 1e6},
    {"k": 1e3, "m": 1e6},
    {" g": 1, " kg": 1e3},
    {"m": 1, "km": 1e3},
    {"KB": 1, "MB": 1e3, "GB": 1e6},
    {"m": 1, "h": 60},
    {"M": 30, "Y": 365},
    {"": 1, "A": 1.001, "B": 1.002},
    {"": 1, "B": 1.001},
    {"M": 1, "F": 1.001},
]


@settings(max_examples=80, deadline=None)
@given(st.sampled_from(SCALES), seeds, st.sampled_from([9, 90]), st.sampled_from([0.05, 0.5]))
def test_letters_keep_the_cells_in_order_or_make_codes_or_are_refused(scale, rng, most, share):
    usual, *others = rng.permutation(list(scale))
    letters = np.where(rng.random(400) < share, rng.choice(others, 400), usual)
    numbers = rng.integers(1, most, 400)
    try:
        examples = learn([f"{n}{letter}" for n, letter in zip(numbers, letters, strict=True)])
    except ValueError as error:
        assert "--categorical" in str(error) or "lacks a mark" in str(error)  # noqa: PT017
        return
    [feature], X = examples.encoding.features, examples.X
    if feature.kind != "text":
        read = X[:, -1] == 0 if feature.gaps else slice(None)  # the others were named
        true = numbers * np.array([scale[letter] for letter in letters])
        assert (np.diff(X[read, 0][np.argsort(true[read])]) >= 0).all()


@pytest.mark.parametrize("mask", ["xx", "XX", "x", "zzz"])
def test_a_masked_code_is_no_quantity(mask):
    assert learn([f"{n}{mask}" for n in (860, 100, 432)] * 9).X.max() == 1


@quick
@given(st.sampled_from("\t,;"), st.integers(0, 30), st.none() | st.integers(1, 30), st.booleans())
def test_a_stray_quote_swallows_no_rows(separator, opens, later, is_last):
    notes = {opens: '"best buy', opens + (later or 99): 'screen 15"'}
    rows = [[f"{i / 7:.2f}", str(i % 2)] for i in range(70)]
    for i, row in enumerate(rows):
        row.insert(1 + is_last, notes.get(i, "ok"))
    data = "\n".join(map(separator.join, [["a", "b", "c"], *rows])).encode()
    if separator == "\t":
        assert parse_table("a", data).cells(1 + is_last) == [row[1 + is_last] for row in rows]
    else:
        with pytest.raises(ValueError, match=f"line {opens + 2} opens a quote"):
            parse_table("a", data)


@quick
@given(
    st.lists(st.text('ab ,"\n', min_size=1, max_size=20).map("<{}>".format), min_size=9, max_size=9)
)
def test_quoted_cells_of_several_lines_are_whole(texts):
    frame = pd.DataFrame({"x": np.arange(9) / 4, "note": texts, "y": 1})
    assert parse_table("a", frame.to_csv(index=False).encode()).cells(1) == texts


def with_sheet_xml(content, old, new):
    source, file = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


def test_a_formula_that_was_never_calculated_is_refused_where_it_is_needed():
    unsaved = sheet([["a", "b", "y"], [1, 2, 0], [3, "=A3*2", 1], [4, "=A4*2", 0]])
    for content in unsaved, (CASES / "uncalculated.xlsx").read_bytes():
        with pytest.raises(ValueError, match=r"formula that was never calculated.*sheet row"):
            learn_columns(parse_table("a", content))
    assert learn_columns(parse_table("a", unsaved), drop=["b"]).X.shape == (3, 1)
    mixed = with_sheet_xml(
        with_sheet_xml(unsaved, b"<v />", b"<v></v>"), b"A3*2</f><v>", b"A3*2</f><v>6"
    )
    calculated = with_sheet_xml(mixed, b"<v></v>", b"<v>0</v>")
    assert parse_table("a", calculated).cells(1) == ["2", "6", "0"]
    model = learn_columns(parse_table("a", b"qty,total,y\n1,2,0\n3,4,1\n")).encoding
    with pytest.raises(ValueError, match="'total' has a formula"):
        read_table(CASES / "uncalculated.xlsx", known=model)


@quick
@given(
    seeds,
    st.sampled_from(["{} Total", "Subtotal", "Summe {}", "{} Ergebnis", "{}", "", "{} Average"]),
    *[st.booleans()] * 3,
)
def test_subtotals_are_not_data(rng, label, has_grand_total, is_text, are_above):
    def summary(name, rows):
        add = np.mean if "Average" in label else np.sum
        return [label.format(name), add([r[1] for r in rows]), None, add([r[3] for r in rows])]

    rows, data = [["shop", "count", "price", "paid"]], []
    for shop in "North", "Total Wine", "South":
        prices = rng.uniform(1, 50, rng.integers(3, 12)).round(2)
        group = [[shop, int(n := rng.integers(1, 20)), p, round(n * p, 2)] for p in prices]
        data += group
        rows += [summary(shop, group), *group] if are_above else [*group, summary(shop, group)]
    rows += [summary("Grand", data)] * has_grand_total * (not are_above)
    text = pd.DataFrame(rows).to_csv(header=False, index=False).encode()
    table = parse_table("a", text if is_text else sheet(rows))
    assert table.cells(0) == [row[0] for row in data]


@quick
@given(seeds, st.sampled_from(["Total", "Average", "Total Wine"]), st.sampled_from([4, 400]))
def test_rows_that_only_sound_like_totals_are_data(rng, name, most):
    frame = pd.DataFrame(rng.integers(1, most, (60, 2)), columns=["a", "b"]).assign(year=2024)
    frame.insert(0, "brand", [name, "Shell", "Aral"] * 20)
    frame = frame.sample(frac=1, random_state=rng).mask(rng.random((60, 4)) < [0, 0.1, 0, 0])
    assert len(parse_table("a", frame.to_csv(index=False).encode())) == 60


def test_a_label_and_an_empty_cell_do_not_make_a_total():
    rows = "".join(f"{'Total loss,' if n % 3 else f'Dent,{n}'},{n % 7}\n" for n in range(30))
    assert len(parse_table("a", f"damage,repair,age\n{rows}".encode())) == 30


@pytest.mark.parametrize("word", ["total", "average", "average total"])
def test_rows_that_repeat_the_one_above_are_no_totals(word):
    rows = "".join(f"{word} {n},2024,{1 + 9 * (n == 3)}\n" for n in range(60))
    assert len(parse_table("a", f"note,year,y\n{rows}".encode())) == 60


@pytest.mark.parametrize(("label", "every"), [("Total", 3), ("", 1)])
def test_a_total_is_found_below_many_rows_with_gaps(label, every):
    rows = "".join(
        f"a,{n % 9},{n % 7},{'x' * (n % every > 0 or n % 5 == 0)}\n" for n in range(2520)
    )
    content = "k,u,v,w\n" + f"{rows}{label},10080,7560,\n" * 2
    assert len(parse_table("a", content.encode())) == 5040


def test_the_subtotals_of_a_spreadsheet_are_listed():
    table = read_table(CASES / "subtotals.xlsx")
    assert len(table) == 120
    assert "North Total" in table.notes[0]


@quick
@given(seeds, st.sampled_from(["\t", ";", "|", ",", "xlsx"]), st.sampled_from([100, 1000]))
def test_points_that_may_mark_thousands_are_refused_until_a_flag_settles_them(rng, form, least):
    values = np.append(rng.integers(least, 5000, 40), [1353, least])
    cells = [f"{value:,}".translate(SWAP) for value in values]
    if least < 1000 or form == ";":
        with pytest.raises(ValueError, match=r"'\d\.\d{3}' in row.*--decimal"):
            learn(cells, form)
    assert_array_equal(learn(cells, form, decimal=",").X[:, 0], values)
    assert_array_equal(learn(cells, form, decimal=".").X[:, 0], list(map(float, cells)))


@pytest.mark.parametrize(
    ("cells", "flag"),
    [
        (["1.5", "2,5", "1,234"], "--decimal"),
        (["1,234", "970"], "--decimal"),
        (["13/01/2024", "01/13/2024", "01/02/2024"], "--date-order"),
    ],
)
def test_cells_that_disagree_settle_nothing(cells, flag):
    with pytest.raises(ValueError, match=f"can be read in two ways.*{flag}"):
        learn(cells)


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        ([0.5, 9000.0], ["1,234", "2,5"], "'1,234'.*--decimal"),
        ([0.5, 9000.0], ["1.234", "970"], "'1.234'.*--decimal"),
        ([300, 9000], ["4.500"], "'4.500'.*--decimal"),
        (DAYS, ["13/02/2024", "01/02/2024"], "'01/02/2024'.*--date-order"),
        (["10%", "90%"], ["80"], "'80'.*lacks a mark"),
    ],
)
def test_what_training_left_open_is_not_guessed_from_new_rows(trained, new, message):
    with pytest.raises(ValueError, match=message):
        encoded(model_of(trained, "frame"), new, ";")


MONTHS = pd.date_range("2009-01-01", periods=96, freq="MS")


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m", "%b-%Y", "%b-%y", "%B %Y", "%m/%Y", "%Y %b", "%YM%m", "%m.%Y", "%d%b%Y"),
        *("%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d_%H%M", "%a %b %d %H:%M:%S UTC %Y"),
    ],
)
def test_months_and_compact_stamps_are_dates(form):
    assert_array_equal(learn(list(MONTHS.strftime(form)) * 2).X[:96], learn(MONTHS).X)


@pytest.mark.parametrize(
    "cells",
    [
        pd.date_range("2024-01-01", "2024-12-31", freq="9D").strftime("%b-%d"),
        [f"{year}-{year % 100 + 1:02}" for year in range(2000, 2013)],
        ["Mary-10", "Jane-11", "Market 2021"],
        ["20240131-0001", "20240131-0002"],
    ],
)
def test_what_only_looks_like_a_month_is_not_one(cells):
    assert learn(list(cells) * 5).encoding.features[0].kind == "text"


def test_a_percentage_that_is_empty_in_every_new_row_is_a_gap():
    assert encoded(model_of(["10%", "30%"]), ["", ""]).ravel().tolist() == [0.2, 0.2]


def test_accountants_brackets():
    for cells in ["£(1,200.50)", "£5"], ["$ (1,200.50)", "$5"], ["(1.200,50) €", "5 €"]:
        assert learn(cells).X.ravel().tolist() == [-1200.5, 5]


def test_a_date_in_a_spreadsheets_count_or_in_eight_digits():
    model = model_of(DAYS, "frame")
    assert_allclose(encoded(model, [45322, 20240131]), encoded(model, [dt.date(2024, 1, 31)] * 2))
