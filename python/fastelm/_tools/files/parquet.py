"""Parquet files, whose columns declare their types, units and categories."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from fastelm._tables import Column, Encoding, Table
from fastelm._tables.frames import from_arrow
from fastelm._tools.files import limits
from fastelm._tools.files.source import refusing_damage

_BATCH_CELLS = 2**19


def read_parquet(table: Table, file: IO[bytes], known: Encoding | None) -> Iterator[Table]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with refusing_damage("Parquet"):
        plain = pq.ParquetFile(file)
        schema, about = plain.schema_arrow, plain.metadata
        stored = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        pandas = schema.pandas_metadata or {}
        # Parquet keeps a dictionary of text only, so pandas records the others beside it.
        types = {c.get("field_name"): c for c in pandas.get("columns", [])}
        coded = [name for name, c in types.items() if c.get("pandas_type") == "categorical"]
        periods = {
            n: c["numpy_type"] for n, c in types.items() if "period[" in str(c.get("numpy_type"))
        }
        index = pandas.get("index_columns", [])
    limits.check_columns(len(schema))
    if known is None:
        limits.check_bytes(max(stored, 8 * about.num_rows * len(schema)))

    table = replace(table, format="Parquet", decimal=".", typed=True, missing=())
    kept = {}
    # pandas writes its index last, where it would be taken for the target.
    for at, field in sorted(enumerate(schema), key=lambda pair: pair[1].name not in index):
        kind = field.type
        is_text = any(word in str(kind) for word in ("string", "binary", "extension"))
        if pa.types.is_nested(getattr(kind, "storage_type", kind)):
            table.leave_out(field.name, "holds lists or records")
        elif is_text and "string" not in str(kind) and not _is_utf8(plain, field.name):
            table.leave_out(field.name, "holds binary data")
        elif not field.name.startswith("__index_level_"):
            kept[at] = pa.types.is_dictionary(kind) or field.name in coded
    table.names = [schema.names[at] for at in kept]

    with refusing_damage("Parquet"):
        # Text stays in its dictionary, and pages are read as they are needed.
        flat = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
        reader = pq.ParquetFile(file, read_dictionary=flat, buffer_size=2**16, pre_buffer=False)
        n_rows = max(256, _BATCH_CELLS // max(1, len(schema)))
        for group in range(about.num_row_groups):
            for batch in reader.iter_batches(n_rows, [group], use_threads=False):
                columns = [replace(from_arrow(batch[at]), declared=kept[at]) for at in kept]
                for j, (at, name) in enumerate(zip(kept, table.names, strict=True)):
                    if name in periods:
                        columns[j] = _dates_of(batch[at], periods[name])
                yield replace(table, columns=columns)


def _dates_of(periods: Any, kind: str) -> Column:
    """pandas stores its periods as counts, which only it can turn into dates."""
    from pandas.api.types import pandas_dtype

    return Column(pandas_dtype(kind).__from_arrow__(periods).to_timestamp().to_numpy())


def _is_utf8(file: Any, name: str) -> bool:
    """Some programs store text as bytes. The first rows tell."""
    try:
        for batch in file.iter_batches(1000, columns=[name], use_threads=False):
            return all(
                cell is None or "\0" not in cell for cell in batch[0].cast("string").to_pylist()
            )
    except (ValueError, NotImplementedError, OSError):
        pass
    return False
