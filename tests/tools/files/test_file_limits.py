"""Input past a limit is refused before it fills memory."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastelm._tools.files import learn_columns, limits, parse_table, read_table


def test_a_file_past_the_size_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    (tmp_path / "big.csv").write_text("1,2\n" * 26)
    with pytest.raises(ValueError, match="limit for one file"):
        read_table(tmp_path / "big.csv")


def workbook_of_spaces():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as parts:
        parts.writestr("xl/sharedStrings.xml", b" " * 2_000_000)
    return archive.getvalue()


def parquet_of(column):
    file = io.BytesIO()
    pq.write_table(pa.table({"x": column}), file)
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"1,2\n" * 500_000),
        workbook_of_spaces,
        lambda: parquet_of(np.zeros(200_000)),
    ],
    ids=["gzip", "xlsx", "parquet numbers"],
)
def test_the_limit_holds_for_what_a_small_file_expands_to(make, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    data = make()
    assert len(data) < 100_000
    with pytest.raises(ValueError, match="limit for one file"):
        parse_table("data", data)


def test_text_that_parquet_repeats_is_never_expanded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    (column,) = parse_table("data", parquet_of(["long " * 200] * 2000)).columns
    assert (len(column), len(column.cells)) == (2000, 1)


@pytest.mark.parametrize(
    "data", [b"0," * 300_000, b"0 " * 300_000, b"1 2000000000:1\n"], ids=["csv", "spaces", "libsvm"]
)
def test_too_many_columns(data):
    with pytest.raises(ValueError, match="limit is 200,000"):
        parse_table("data", data)


def test_too_long_a_line():
    with pytest.raises(ValueError, match="line of over 16,777,216 characters"):
        parse_table("data", b"a,b\n" + b"1," * 9_000_000)


def test_too_many_classes():
    rows = "".join(f"town{i // 2},{i % 2}\n" for i in range(20_002))
    with pytest.raises(ValueError, match=r"'town' has 10,001 categories.*--target"):
        learn_columns(parse_table("data", f"town,y\n{rows}".encode()), target=["town"])


def test_a_large_libsvm_file_stays_sparse():
    rows = "".join(f"{i % 2} {i + 1}:1 50000:2\n" for i in range(1000))
    X = learn_columns(parse_table("data", rows.encode())).X
    assert (X.shape, X.nnz) == ((1000, 50_000), 2000)


UNDER_A_CAP = """
import gzip, resource, psutil
from fastelm._tools.files import learn_columns, parse_table

def outcome(data):
    try:
        return learn_columns(parse_table("data", data)).X.shape
    except MemoryError as error:
        return error

outcome(b"a,b,y\\n1,x,0\\n2,z,1\\n")  # loads the libraries, and lets them reserve their pools
cap = psutil.Process().memory_info().vms + 300 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(outcome(b"a,b,y\\n" + b"1.5,x,0\\n2.5,z,1\\n" * 25_000))
print(outcome(gzip.compress(b"1,2\\n" * 2**20) * 500))
cells = (b"c%d," % (i % 200) * 45 + b"%d\\n" % (i % 2) for i in range(27_000))
print(outcome(b",".join(b"a%d" % j for j in range(46)) + b"\\n" + b"".join(cells)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_under_a_memory_cap_what_fits_is_read_and_the_rest_is_refused():
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    fits, expands, one_hot = run.stdout.splitlines()
    assert fits == "(50000, 3)"
    assert "Reading this table needs about" in expands
    assert "27,000 rows by 9,000 features needs about 1.9 GB" in one_hot
