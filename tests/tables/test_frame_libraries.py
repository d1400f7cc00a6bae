"""What a column keeps on its way out of pandas, polars, Arrow and Parquet."""

import datetime as dt
import io
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dateutil.tz import gettz
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fastelm._tables import as_table
from fastelm._tables.frames import from_arrow
from fastelm._tools.files import parse_table


def through_parquet(table):
    pq.write_table(table, file := io.BytesIO(), row_group_size=2)
    return parse_table("data", file.getvalue())


SOURCES = {
    "arrow": as_table,
    "parquet": through_parquet,
    "pandas": lambda t: as_table(t.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)),
    "pandas on arrow": lambda t: as_table(t.to_pandas(types_mapper=pd.ArrowDtype)),
    "polars": lambda t: as_table(pytest.importorskip("polars").from_arrow(t)),
}
WHOLE = st.none() | st.integers(-9, 9) | st.integers(-(2**63), 2**63 - 1)


@pytest.mark.parametrize("source", SOURCES)
@settings(max_examples=15)
@given(st.lists(WHOLE, min_size=1, max_size=7))
@example([2**53 + 1, 2**53 + 2, None, 3])
@example([-(2**63), 0, None, None])
def test_whole_numbers_stay_exact(source, numbers):
    table = SOURCES[source](pa.table({"id": pa.array(numbers, pa.int64())}))
    assert table.cells(0) == ["" if n is None else str(n) for n in numbers]


def test_polars_widest_whole_numbers_stay_exact():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"id": pl.Series([2**64 - 1, None, 2**64 - 2], dtype=pl.UInt64)})
    assert as_table(frame).cells(0) == [str(2**64 - 1), "", str(2**64 - 2)]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_timestamps_name_their_zone(source, zone):
    column = SOURCES[source](pa.table({"t": pa.array([0, None, 5], pa.timestamp("ms", zone))}))
    assert column.column(0).zone == (zone or "")


@pytest.mark.parametrize(
    ("zone", "name"),
    [(dt.timezone(dt.timedelta(hours=5.5)), "+05:30"), (gettz("Asia/Tokyo"), "Asia/Tokyo")],
)
def test_any_kind_of_zone_in_pandas(zone, name):
    times = pd.date_range("2024-01-01", periods=2, tz="UTC").tz_convert(zone)
    assert as_table(pd.DataFrame({"t": times})).column(0).zone == name


def test_a_batch_pays_only_for_the_categories_that_it_has():
    names = pa.array(np.arange(200_000)).cast(pa.string())
    batch = pa.DictionaryArray.from_arrays(pa.array([199_999, None, 7, 7]), names)
    from_arrow(batch)
    tracemalloc.start()
    column = from_arrow(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(map(column.cell, range(4))) == ["199999", "", "7", "7"]
    assert peak < 50_000
