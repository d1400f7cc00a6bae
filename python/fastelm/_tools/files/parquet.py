"""Parquet, whose columns declare their types, units and categories: a file, or a folder of them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np

from fastelm._tables import Column, Encoding, Table
from fastelm._tables.frames import from_arrow
from fastelm._tables.messages import listing, naming
from fastelm._tools.files import limits
from fastelm._tools.files.source import refusing_damage

PARQUET_START = rb"PAR1(?![\w,;|\t\r\n])"  # and not a column of that name
_BATCH_CELLS = 2**19
_NUMBER_OR_GAP = re.compile(r"(-?\d{1,15}(\.\d+)?)?", re.ASCII)

_Parts = dict[str, Path | IO[bytes]]  # by their paths in the folder; a lone file's is empty


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return a folder's Parquet files, part-2 before part-10, and then its other files.

    What starts with _ or . is a writer's bookkeeping, unless it is a key such as _id=1.
    """
    from pyarrow import dataset, schema

    found = dataset.dataset(folder.absolute(), schema([]), ignore_prefixes=["."]).files
    parts: list[Path] = []
    others: list[Path] = []
    for file in sorted(found, key=lambda file: (re.sub(r"\d+", _padded, file), file)):
        path = Path(file).relative_to(folder.absolute())
        if "_delta_log" in path.parts:
            raise ValueError(
                f"{folder} is a Delta table, which keeps deleted rows; export it first"
            )
        if path.suffix != ".crc" and not any(re.fullmatch("_[^=]*", step) for step in path.parts):
            with open(file, "rb") as stream:
                is_part = path.suffix == ".parquet" or re.match(PARQUET_START, stream.read(5))
            (parts if is_part else others).append(path)
    return parts, others


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)


def read_parquet(table: Table, source: Path | IO[bytes], known: Encoding | None) -> Iterator[Table]:
    """Read an open file, or a folder, where a path such as site=north/1.parquet adds a column."""
    parts: _Parts = {"": source}
    if isinstance(source, Path):
        paths, others = files_in(source)
        parts = {path.as_posix(): source / path for path in paths}
        if others:
            table.notes.append(f"skipped what is not Parquet: {listing(list(map(str, others)))}")
    schema, sample = _survey(parts, is_held_whole=known is None)
    keys = list(map(_keys_of, parts))
    with refusing_damage("Parquet"):
        pandas = schema.pandas_metadata or {}
        # Parquet keeps a dictionary of text only, so pandas records the others beside it.
        types = {c.get("field_name"): c for c in pandas.get("columns", [])}
        # The keys and pandas' index come first, so that none is taken for the target.
        first = [*keys[0], *pandas.get("index_columns", [])]

    table = replace(table, format="Parquet", shown_decimal=".", typed=True, missing=())
    fields = sorted(enumerate(schema), key=lambda pair: pair[1].name not in first)
    kept = {at: field for at, field in fields if _is_readable(field, sample, table)}
    added = {
        key: _key_column([cells[key] for cells in keys])
        for key in keys[0]
        if key not in schema.names
    }
    table.names = [*added, *(field.name for field in kept.values())]
    for number, (name, part) in enumerate(parts.items()):
        with naming(name), refusing_damage("Parquet"):
            for batch in _batches_of(part):
                columns = [column.take(np.full(len(batch), number)) for column in added.values()]
                for at, field in kept.items():
                    array = batch[field.name if len(parts) > 1 else at]
                    columns.append(_column(array, field.type, types.get(field.name, {})))
                yield replace(table, columns=columns)


def _keys_of(path: str) -> dict[str, str]:
    pairs = (step.split("=", 1) for step in path.split("/")[:-1] if "=" in step)
    return {unquote(k): "" if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}


def _key_column(cells: list[str]) -> Column:
    """A row for each part. As in a CSV file, 007 is the number 7 unless its text is asked for."""
    text = Column.of_text(cells)
    if not all(map(_NUMBER_OR_GAP.fullmatch, cells)):
        return text
    numbers = np.array([float(cell or "nan") for cell in cells])
    are_codes = len(np.unique(numbers)) < len(set(cells))  # as 3.1 and 3.10 are
    return text if are_codes else Column(numbers, reread=lambda: text)


def _survey(parts: _Parts, is_held_whole: bool) -> tuple[Any, Any]:
    """Check the parts' columns and size. Return the types that suit all, and the longest part."""
    import pyarrow as pa

    schema, longest, n_bytes, first = None, None, 0, next(iter(parts))
    for name, part in parts.items():
        with naming(name):
            with refusing_damage("Parquet"):
                file = _opened(part)
                own, about, keys = file.schema_arrow, file.metadata, _keys_of(name)
                sizes = [about.row_group(n).total_byte_size for n in range(about.num_row_groups)]
            limits.check_columns(width := len(own) + len(keys))
            n_bytes += max(sum(sizes), 8 * about.num_rows * width)
            names = {n for n in own.names if not _is_index(n)} | {f"{key}=" for key in keys}
            if name == first:
                schema, longest, expected = own, file, names
            elif differing := sorted(names ^ expected):
                raise ValueError(
                    f"only one of this part and {first} has {listing(differing)}; "
                    "give a folder whose parts all have the same columns"
                )
            else:
                with refusing_damage(f"a part of the same table as {first}"):
                    schema = pa.unify_schemas([schema, own], promote_options="permissive")
            longest = max(longest, file, key=lambda each: each.metadata.num_rows)
    if is_held_whole:
        limits.check_bytes(n_bytes)
    return schema, longest


def _opened(part: Path | IO[bytes], **options: Any) -> Any:
    """Spark's INT96 stamps would otherwise be read in nanoseconds, which wrap round in 2262."""
    import pyarrow.parquet as pq

    return pq.ParquetFile(part, coerce_int96_timestamp_unit="us", pre_buffer=False, **options)


def _batches_of(part: Path | IO[bytes]) -> Iterator[Any]:
    """Text stays in its dictionary, and pages are read as they are needed."""
    schema = _opened(part).schema_arrow
    texts = [field.name for field in schema if str(field.type) in ("string", "large_string")]
    coded = {field.name for field in schema if "string" in str(field.type)}
    file = _opened(part, read_dictionary=texts, buffer_size=2**16)
    for at in range(file.num_row_groups):
        group = file.metadata.row_group(at)
        chunks = map(group.column, range(group.num_columns))
        text_bytes = sum(c.total_uncompressed_size for c in chunks if c.path_in_schema in coded)
        # Arrow copies the dictionaries into every batch, so a batch has to be as large as they are.
        n_rows = max(256, max(_BATCH_CELLS, text_bytes // 8) // max(1, len(schema)))
        yield from file.iter_batches(n_rows, [at], use_threads=False)


def _column(array: Any, kind: Any, in_pandas: dict[str, Any]) -> Column:
    import pyarrow as pa

    if "period[" in str(in_pandas.get("numpy_type")):  # counts, which only pandas makes dates of
        from pandas.api.types import pandas_dtype

        periods = pandas_dtype(in_pandas["numpy_type"]).__from_arrow__(array)
        return Column(periods.to_timestamp().to_numpy())
    if array.type != kind and not pa.types.is_dictionary(array.type):
        array = array.cast(kind)
    declared = pa.types.is_dictionary(kind) or in_pandas.get("pandas_type") == "categorical"
    return replace(from_arrow(array, declared), declared=declared)


def _is_readable(field: Any, sample: Any, table: Table) -> bool:
    import pyarrow as pa

    kind = str(field.type)
    is_bytes = ("binary" in kind or "extension" in kind) and "string" not in kind
    if pa.types.is_nested(getattr(field.type, "storage_type", field.type)):
        table.leave_out(field.name, "holds lists or records")
    elif is_bytes and not _is_utf8(sample, field.name):
        table.leave_out(field.name, "holds binary data")
    else:
        return not _is_index(field.name)
    return False


def _is_index(name: str) -> bool:
    return name.startswith("__index_level_")


def _is_utf8(file: Any, name: str) -> bool:
    """Some programs store text as bytes. The first rows tell."""
    with suppress(ValueError, NotImplementedError, OSError):
        for batch in file.iter_batches(1000, columns=[name], use_threads=False):
            cells = batch[0].cast("string").to_pylist()
            return all(cell is None or "\0" not in cell for cell in cells)
    return False
