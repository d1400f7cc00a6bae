"""A large file is parsed a block at a time, and reads exactly as it would row by row."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastelm._tools.files import (
    ReadOptions,
    blocks,
    learn_columns,
    parse_table,
    read_batches,
    source,
)

N = 2403
ROWS = [
    f"{np.sin(i):.4f},{i % 7:02},{['red', 'café', 'NA'][i % 3]},{i * 37 % 1000}.5,{'ab'[i % 2]}"
    for i in range(N)
]
HEADER = "a,code,colour,b,y"


def with_rows(*extra, at=900):
    return "\n".join([HEADER, *ROWS[:at], *extra, *ROWS[at:], ""])


FILES = {
    "clean": with_rows(),
    "windows": with_rows().replace("\n", "\r\n"),
    "decimal commas": with_rows("1.234,5;01;red;2;a").replace(",", ";").replace(".", ","),
    "spaces": with_rows("1  01 red 2 a").replace(",", " "),
    "gaps and strays": with_rows(
        "NA,01,,oops,a", "-,01,red,inf,b", '"1,234",01,red, 4+,a', "1,01,red,4+,a"
    ),
    "quotes": with_rows('1,01,"two\nlines",2,a', '1,01, "b,c",2,a', '1,01,5" nail,2,a'),
    "empty rows": with_rows("", ",,,,", "  "),
    "short row": with_rows("1,01", "# remark"),
    "header again": with_rows(HEADER),
    "no label": with_rows("1,01,red,2,"),
    "total": with_rows("Total,,,12,", "Source: here", at=N),
    "turns to words": with_rows(*["1,01,red,many,a", "1,01,red,few,a"] * 1000, at=N),
    "a few percentages": with_rows("1,01,red,5%,a"),
    "mostly gaps": with_rows().replace(".5,", ".5x,").replace(".5x,", ".5,", 300),
    "late windows-1252": with_rows().replace("é", "e", 400).encode("cp1252"),
    "utf-16": with_rows().encode("utf-16"),
}
FILES["decimal commas"] = FILES["decimal commas"].replace("1,234;5", "1.234,5")


@pytest.fixture
def n_parsed(monkeypatch):
    """Makes every file a large one, and counts the lines that Arrow parses."""
    counts, parse = [], blocks.BlockParser.parse

    def counting(self, block):
        columns = parse(self, block)
        counts.append(len(columns[0]) if columns else 0)
        return columns

    def start():
        monkeypatch.setattr(source, "_FIRST_BLOCK", 6000)
        monkeypatch.setattr(source, "_LARGEST_BLOCK", 6000)
        monkeypatch.setattr(blocks.BlockParser, "parse", counting)
        return counts

    return start


def outcome(content):
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = parse_table("data", content if isinstance(content, bytes) else content.encode())
        examples = learn_columns(table, categorical=["code"])
    said = [str(warning.message) for warning in caught], table.notes
    record = examples.encoding.to_record()
    return examples.X, (examples.y.tolist(), record, table.lines.tolist(), said)


@pytest.mark.parametrize("name", FILES)
def test_blocks_read_as_rows_do(name, n_parsed):
    X, facts = outcome(FILES[name])
    counts = n_parsed()
    found = outcome(FILES[name])
    assert_array_equal(found[0], X)
    assert found[1] == facts
    assert sum(counts) > N / 2 or name == "utf-16"  # which is decoded in one piece


def test_a_file_of_plain_numbers_is_held_once(n_parsed):
    n_parsed()
    values = np.random.default_rng(0).normal(size=(N, 4))
    content = pd.DataFrame(values, columns=[*"abcy"]).to_csv(index=False).encode()
    examples = learn_columns(parse_table("data", content))
    assert_array_equal(examples.X, values[:, :3])
    assert np.shares_memory(examples.X, examples.table.columns[0].values)
    without_b = learn_columns(parse_table("data", content), drop=["b"])
    assert_array_equal(without_b.X, values[:, [0, 2]])


def test_a_fault_far_down_has_its_line(n_parsed):
    n_parsed()
    with pytest.raises(ValueError, match="line 1402 has 6 cells"):
        parse_table("data", with_rows("1,01,red,2,a,b", at=1400).encode())


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_rows_to_predict_come_in_batches(kind, n_parsed, tmp_path):
    examples = learn_columns(parse_table("data", with_rows().encode()), categorical=["code"])
    path = tmp_path / "new"
    path.write_text(with_rows(",,,,"), "utf-8")
    if kind == "parquet":
        pd.read_csv(path, dtype={"code": str}).to_parquet(path, row_group_size=400)
    n_parsed()
    batches = list(read_batches(path, ReadOptions(), examples.encoding))
    assert len(batches) > 3
    X = np.vstack([examples.encoding.apply(batch) for batch in batches])
    assert_array_equal(np.delete(X, 900, axis=0), examples.X)
    assert [cell for batch in batches for cell in batch.cells(1)][-2:] == ["00", "01"]
    assert batches[-1].place(len(batches[-1]) - 1).startswith(f"row {N + 1}")


def test_a_change_of_encoding_is_reported(n_parsed):
    n_parsed()
    with pytest.warns(UserWarning, match="'1,01,caf.' has a damaged letter"):
        parse_table("data", with_rows().encode() + "1,01,café,2,a\n".encode("cp1252"))


@pytest.mark.parametrize(("version", "order"), [(2, None), (3, "dmy")])
def test_later_batches_are_read_as_the_first_was(version, order, n_parsed, tmp_path):
    """An order that training left open is settled by the file in version 2, and by a flag now."""
    examples = learn_columns(parse_table("data", b"day,x,y\n2024-01-01,1,a\n2024-12-30,2,b\n"))
    encoding = replace(examples.encoding, version=version)
    lines = ["day,x", "13/02/2024,1", *["01/02/2024,1"] * N, *["01/02/2024,unknown"] * N]
    (tmp_path / "new").write_text("\n".join(lines))
    n_parsed()
    batches = read_batches(tmp_path / "new", ReadOptions(date_order=order), encoding)
    with pytest.warns(UserWarning, match="except for 'unknown'"):
        X = np.vstack([encoding.apply(batch) for batch in batches])
    assert (X[1:, 0] == X[0, 0] - 12).all()
