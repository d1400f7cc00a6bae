"""Wide ARFF files, which stay sparse, and the date formats of Java."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastelm._backend.validation import dense
from fastelm._tools.files import ReadOptions, arff, learn_columns, parse_table, read_batches
from fastelm._tools.files.scored_rows import read_scored_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N_ROWS = 150
KINDS = {"y": "{0,1}", "topic": "{a,b,c}", "day": "date yyyy-MM-dd", "note": "string"}


def words(seed):
    """A bag of words, with a column for each thing that learning a column can come upon."""
    rng = np.random.default_rng(seed)
    counts = rng.geometric(0.5, (N_ROWS, 40)) * (rng.random((N_ROWS, 40)) < 0.08)
    counts[:, 1::2] = counts[:, 1::2] > 0
    counts[:, 30:] *= seed  # in the first file, these words never occur
    frame = pd.DataFrame(counts.astype(str)).add_prefix("w")
    frame = frame.assign(
        y=rng.choice(["0", "1"], N_ROWS),
        topic=rng.choice([*"abc"], N_ROWS),
        day=rng.choice(["2024-01-31", "2024-03-01", "?"], N_ROWS),
        note=rng.choice(["new", "old"], N_ROWS),
        size=rng.normal(100, 1, N_ROWS).round(2).astype(str),
        share=rng.choice(["0", "0.5", "1"], N_ROWS, p=[0.8, 0.1, 0.1]),
    )
    frame.loc[:12, "w0"] = ["1", "2"] * 6 + ["9000"]
    frame.loc[[3 + seed, 90], ["w2", "w3", "w30", "w31"]] = "?"
    frame.loc[[100, 140], "w4"] = "many"
    frame.loc[120, ["w6", "w8"]] = "inf", "-999"
    frame.loc[7, "size"] = "0" if seed else "100"
    return frame


def spelled(frame, dense_every):
    kinds = {f"w{j}": "{0,1}" for j in range(1, 40, 2)} | KINDS
    lines = [f"@attribute {name} {kinds.get(name, 'numeric')}" for name in frame] + ["@data"]
    for at, row in enumerate(frame.to_numpy()):
        pairs = ",".join(f"{j} {cell}" for j, cell in enumerate(row) if cell not in ("0", "a"))
        lines.append((f"{{{pairs}}}" if at % dense_every else ",".join(row)) + f",{{{at % 7}}}")
    return "\n".join(lines).encode()


def make_it_wide(monkeypatch):
    for name in "_MANY_ATTRIBUTES", "_BATCH_CELLS", "DENSE_CELLS":
        monkeypatch.setattr(arff, name, 0)


@pytest.mark.parametrize(
    ("missing", "columns"),
    [
        (None, {"target": ["y"]}),
        (["-999"], {"target": ["w10"], "drop": ["w12"], "categorical": ["w14"], "groups": "w5"}),
        (["0"], {"target": ["topic"]}),
    ],
)
def test_a_sparse_table_is_encoded_as_the_dense_one(missing, columns, monkeypatch, tmp_path):
    options = ReadOptions(missing=missing)
    expected = learn_columns(parse_table("a", spelled(words(0), 1), options), **columns)
    new = expected.encoding.apply(parse_table("b", spelled(words(1), 1), options))
    make_it_wide(monkeypatch)
    monkeypatch.setattr("fastelm._tools.files.columns.DENSE_CELLS", 0)
    found = learn_columns(parse_table("a", spelled(words(0), 40), options), **columns)
    assert found.table.sparse is not None
    assert sparse.issparse(found.X) == (missing != ["0"])
    assert found.encoding == expected.encoding
    assert_array_equal(dense(found.X), expected.X)
    for part in "y", "weights", "groups", "task":
        assert_array_equal(getattr(found, part), getattr(expected, part))

    (tmp_path / "b").write_bytes(spelled(words(1), 40))
    batches = list(read_batches(tmp_path / "b", options, found.encoding))
    assert len(batches) == 3
    assert_array_equal(np.vstack([dense(found.encoding.apply(each)) for each in batches]), new)
    text = words(1).iloc[:, ::-1].to_csv(index=False).encode()
    options = ReadOptions(missing=["?", *(missing or ())])
    assert_array_equal(found.encoding.apply(parse_table("c", text, options)), new)


def test_sparse_rows_are_scored_by_their_named_target(monkeypatch):
    make_it_wide(monkeypatch)
    training = learn_columns(parse_table("a", spelled(words(0), 40)), ["w1"])
    table = parse_table("b", spelled(words(1), 40))
    rows, targets = read_scored_rows(table, training, np.array([0, 1]))
    assert_array_equal(targets.values, words(1).w1.astype(int)[rows.row_numbers])


@pytest.mark.parametrize(("n_rows", "stays"), [(3, False), (4000, True)])
def test_only_a_large_file_stays_sparse(n_rows, stays):
    header = "".join(f"@attribute w{j} numeric\n" for j in range(5000))
    rows = "".join(f"{{{at} 2, 4999 {at % 2}}}\n" for at in range(n_rows))
    X = learn_columns(parse_table("a", f"{header}@data\n{rows}".encode())).X
    assert (sparse.issparse(X), X.shape, X.sum()) == (stays, (n_rows, 4999), 2 * n_rows)


@pytest.mark.parametrize(
    ("row", "fault"),
    [("{1 2}", "declared"), ("{0 1, 0 2}", "one value"), ("{-1 1}", "one"), ("{2 1}", "one")],
)
def test_a_fault_in_a_sparse_row_has_its_line(row, fault, monkeypatch):
    make_it_wide(monkeypatch)
    with pytest.raises(ValueError, match=f"line 5 .*{fault}"):
        parse_table("a", f"@attribute x real\n@attribute y {{0,1}}\n@data\n{{}}\n{row}".encode())


def date_cell(pattern, cell):
    text = f'@attribute t date "{pattern}"\n@attribute y real\n@data\n"{cell}",1\n'
    return parse_table("a", text.encode()).cells(0)[0].replace(".000000", "")


@pytest.mark.parametrize(
    ("pattern", "cell", "plain"),
    [
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Wed Jan 31 12:00:00 PST 2024", "2024-01-31 12:00:00 PST"),
        ("yyyy-MM-dd HH:mm z", "2024-01-31 12:00 GMT+01:00", "2024-01-31 12:00:00 GMT+01:00"),
        ("yyyy-MM-dd'T'HH:mmXXX", "2024-01-31T12:00-08:00", "2024-01-31 12:00:00-08:00"),
        ("yyyy-MM-dd'T'HHX", "2024-01-31T12Z", "2024-01-31 12:00:00Z"),
        ("yyyy-MM-dd kk:mm", "2024-01-31 24:30", "2024-01-31 00:30:00"),
        ("yyyyMMddkkmmssSSS", "20240131130203004", "2024-01-31 13:02:03.004000"),
        ("d MMMM yyyy K:mm a", "1 January 2024 0:15 pm", "2024-01-01 12:15:00"),
        ("d MMM ''yy h 'o''clock' a", "1 Feb '98 12 o'clock AM", "01 Feb 98 00:00:00"),
        ("yyyy.DDD G", "2024.060 AD", "2024-02-29 00:00:00"),
        ("YYYY-'W'ww-u", "2025-W01-1", "2024-12-30 00:00:00"),
        ("HH:mm:ss.S", "01:02:03.5", "01:02:03.005000"),
        ("Hmm", "930", "09:30:00"),
    ],
)
def test_javas_date_formats(pattern, cell, plain):
    assert date_cell(pattern, cell) == plain


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [("kk", "25"), ("HH", "24"), ("yyyy-MM-dd", "2023-02-29"), ("yyyy G", "44 BC"), ("Q", "1")],
)
def test_a_date_that_does_not_fit_its_format_is_refused(pattern, cell):
    with pytest.raises(ValueError, match=r"line 4 .*date format"):
        date_cell(pattern, cell)
