"""A partitioned folder of Parquet is one table, and Spark's dates are read as they were written."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from fastelm._tables import Encoding
from fastelm._tools.files import (
    ReadOptions,
    learn_columns,
    limits,
    parquet,
    read_batches,
    read_table,
)

FIXED = "--activation mish --sizes 20 --threads 1"


pytestmark = pytest.mark.usefixtures("command")  # for its folder


def write(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def sales(folder, seed=0):
    table = pd.DataFrame({"site": ["n", "s"] * 50, "x": np.random.default_rng(seed).random(100)})
    table = table.assign(y=table.x + 5 * (table.site == "n"))
    table.to_parquet(folder, partition_cols=["site"])
    return table.sort_values("site", kind="stable")


def cells(folder):
    table = read_table(folder)
    return {name: table.cells(at) for at, name in enumerate(table.names)}


@pytest.mark.parametrize("far", ["9999-12-31", "0001-01-01", "1500-06-01", "2300-01-01"])
@pytest.mark.parametrize("with_schema", [False, True])
def test_sparks_far_dates_do_not_wrap(far, with_schema):
    ends = np.array([far, "2024-01-31T10:00:00.000001", "NaT"], "M8[us]")
    options = {"use_deprecated_int96_timestamps": True, "store_schema": with_schema}
    pq.write_table(pa.table({"end": ends}), "a.parquet", **options)
    assert_array_equal(read_table("a.parquet").column(0).values, ends)


def test_every_command_takes_a_folder(command):
    sales("train")
    new = sales("new", seed=1)
    for name in "_SUCCESS", "site=n/.part.crc", "site=n/part.parquet.crc", "_temporary/a.parquet":
        Path("train", name).parent.mkdir(exist_ok=True)
        Path("train", name).touch()
    fitted = command(f"fit train --test new --out m --json {FIXED}")
    assert json.loads(fitted.out)["score"] > 0.99
    assert "target 'y'" in fitted.err
    assert "skipped" not in fitted.err
    predicted = pd.read_csv(io.StringIO(command("predict m new --keep site").out))
    assert predicted.site.tolist() == new.site.tolist()
    assert predicted.prediction.tolist() == pytest.approx(new.y.tolist(), abs=0.1)
    assert json.loads(command(f"sweep train/ --json --folds 2 {FIXED}").out)["dataset"] == "train"


@pytest.mark.parametrize(
    "keys", [["007", "08", "9"], ["2023", "2024", ""], ["-1.5", "0.5", "2"], ["a b", "c/d", ""]]
)
@pytest.mark.parametrize("categorical", [[], ["k"]])
def test_a_key_reads_as_the_cell_of_a_csv_file(keys, categorical):
    for at, key in enumerate(keys):
        name = key.replace(" ", "%20").replace("/", "%2F") or "__HIVE_DEFAULT_PARTITION__"
        write(f"t/{at}/k={name}/a.parquet", y=[0.5, 1.5] * 5)
    Path("t.csv").write_text("k,y\n" + "".join(f"{key},0.5\n{key},1.5\n" * 5 for key in keys))
    ours, theirs = (learn_columns(read_table(t), categorical=categorical) for t in ("t", "t.csv"))
    assert ours.encoding.output_names == theirs.encoding.output_names
    assert_array_equal(ours.X, theirs.X)
    batches = read_batches("t", ReadOptions(), theirs.encoding)
    assert_array_equal(np.vstack(list(map(theirs.encoding.apply, batches))), theirs.X)


def test_parts_come_in_natural_order_whatever_they_are_called():
    for y, path in enumerate(["_m=2/p-2", "_m=2/p-10", "_m=10/p-1.parquet"]):
        write(f"t/{path}", y=[y])
    Path("t/notes.txt").write_text("hello")
    assert cells("t") == {"_m": ["2", "2", "10"], "y": ["0", "1", "2"]}
    assert "'notes.txt'" in read_table("t").notes[0]


def test_a_key_that_the_files_hold_too_is_one_column_and_not_the_last():
    write("t/k=a/0.parquet", x=[1], y=[2], k=["a"])
    assert list(cells("t")) == ["k", "x", "y"]


def test_parts_may_differ_in_order_width_and_emptiness():
    write("t/0.parquet", a=pa.array([], pa.int8()), b=pa.array([], pa.null()))
    write("t/1.parquet", a=[1], b=[None])
    write("t/2.parquet", b=["x"], a=[0.5], __index_level_0__=[7])
    write("t/3.parquet", a=[None], b=["y"])
    assert cells("t") == {"a": ["1", "0.5", ""], "b": ["", "x", "y"]}
    assert read_table("t").column(0).kind == "number"


@pytest.mark.parametrize(
    ("path", "columns", "told"),
    [
        ("k=2/b.parquet", {"x": [1], "y": [1], "more": [1]}, "'more'"),
        ("k=2/b.parquet", {"y": [1]}, "'x'"),
        ("k=2/b.parquet", {"x": ["one"], "y": [1]}, " x "),
        ("k=2/j=1/b.parquet", {"x": [1], "y": [1]}, "'j='"),
    ],
)
def test_a_part_that_does_not_fit_is_named(path, columns, told):
    write("t/k=1/a.parquet", x=[1], y=[1])
    write(f"t/{path}", **columns)
    with pytest.raises(ValueError, match=f"{path}.*k=1/a.parquet.*{told}"):
        read_table("t")


def test_folders_that_are_no_table(command):
    Path("t").mkdir()
    Path("t/a.csv").write_text("x,y\n1,2\n")
    assert "folder without Parquet" in command("fit t --out m", status=1).err
    Path("t/cut.parquet").touch()
    assert "cut.parquet: it cannot be read as Parquet" in command("fit t --out m", status=1).err
    write("t/_delta_log/0.checkpoint.parquet", x=[1])
    assert "Delta table" in command("fit t --out m", status=1).err


def test_the_limit_is_for_all_parts_together_and_not_for_a_stream(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    for at in range(3):
        write(f"t/{at}.parquet", x=np.zeros(1000))
    with pytest.raises(ValueError, match="limit for one file"):
        read_table("t")
    assert list(map(len, read_batches("t", ReadOptions(), Encoding.of_numbers(1)))) == [1000] * 3


def test_no_output_replaces_a_part_and_no_part_is_a_test(command):
    sales("t")
    command(f"fit t --out m {FIXED}")
    part = max(Path("t").rglob("*.parquet")).rename("t/site=s/scores.csv")
    for line in (
        f"fit t --force --out {part}",
        f"predict m t --out {part}",
        "sweep t --out t/site=s",
    ):
        assert "would destroy" in command(line, status=1).err
    assert "is the training data" in command(f"fit t --test {part} --out m", status=1).err


def test_a_large_dictionary_is_not_copied_more_often_as_the_rows_grow(monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 1000)

    def n_batches(n_rows):
        write("a.parquet", id=pa.array(10**9 + np.arange(n_rows)).cast("string"), x=[0] * n_rows)
        return len(list(read_batches("a.parquet", ReadOptions(), Encoding.of_numbers(1))))

    assert n_batches(30_000) <= n_batches(3000)
