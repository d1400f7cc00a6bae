"""xlsx workbooks and Parquet files."""

import io
import warnings
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastelm._files import limits
from fastelm._files.grid import Row, fill_table
from fastelm._files.layout import filled_width
from fastelm._files.table import ReadOptions, refusing_damage
from fastelm._tables.frames import from_arrow
from fastelm._tables.messages import listing, quote
from fastelm._tables.table import Table, distinct_names, name_key

_WORKBOOK = "an xlsx workbook"
_SHEET_ROWS = 1_048_576  # the format's own limit


def read_xlsx(
    source: str, data: bytes, options: ReadOptions, known: Collection[str] | None
) -> Table:
    import openpyxl

    with refusing_damage(_WORKBOOK):
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise ValueError("this is a zip archive and no xlsx workbook; unpack it, or save as xlsx")
    limits.check_bytes(sum(part.file_size for part in parts))

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # styles and extensions hold no data
        with refusing_damage(_WORKBOOK):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        title = _choose_sheet(sheets, options.sheet)
        table = Table(source, f"xlsx, sheet {quote(title)}", [], [], line_word="sheet row")
        if len(sheets) > 1 and options.sheet is None:
            others = [name for name in sheets if name != title]
            table.notes.append(f"other sheets, which --sheet selects: {listing(others)}")
        width = _sheet_width(sheets[title])
        rows = ((n, cells + [""] * (width - len(cells))) for n, cells in _rows(sheets[title]))
        fill_table(table, rows, options, known)
    table.decimal = options.decimal or "."
    return table


def _choose_sheet(sheets: dict[str, Any], wanted: str | None) -> str:
    """Return the title of the sheet asked for, or of the first visible one that holds a table."""
    titles = list(sheets)
    if not titles:
        raise ValueError("the workbook has no worksheets")
    if wanted is None:
        visible = (title for title in titles if sheets[title].sheet_state == "visible")
        return next((title for title in visible if _sheet_width(sheets[title]) > 1), titles[0])
    by_position = {str(position): title for position, title in enumerate(titles, 1)}
    choices = by_position | {name_key(title): title for title in titles}
    if name_key(wanted) not in choices:
        raise ValueError(f"there is no sheet {quote(wanted)}; it has {listing(titles, 12)}")
    return choices[name_key(wanted)]


def _sheet_width(sheet: Any) -> int:
    return max((len(cells) for _, cells in islice(_rows(sheet), 100)), default=0)


def _rows(sheet: Any) -> Iterator[Row]:
    """Yield the rows that hold something, as text, without their trailing empty cells."""
    with refusing_damage(_WORKBOOK):
        sheet.reset_dimensions()  # some programs record wrong ones
        for number, values in enumerate(islice(sheet.values, _SHEET_ROWS), 1):
            cells = ["" if value is None else str(value) for value in values]
            if width := filled_width(cells):
                yield number, cells[:width]


def read_parquet(source: str, data: bytes) -> Table:
    import pyarrow.parquet as pq

    with refusing_damage("Parquet"):
        file = pq.ParquetFile(pa.BufferReader(data))
        schema, about = file.schema_arrow, file.metadata
        stored = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        # pandas writes its index last, where it would be taken for the target.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
    limits.check_columns(len(schema))
    limits.check_bytes(max(stored, 8 * about.num_rows * len(schema)))

    table = Table(source, "Parquet", [], [], decimal=".")
    with refusing_damage("Parquet"):
        # Text stays in its dictionary until the size that it expands to has been checked.
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=flat)
        content = file.read(use_threads=False)
    order = sorted(range(len(schema)), key=lambda j: schema.names[j] not in index)
    names, expanded = [], 0
    for j in order:
        name, column = schema.names[j], content.column(j)
        if name.startswith("__index_level_"):
            continue
        if pa.types.is_nested(column.type):
            table.notes.append(f"left out {quote(name)}, which holds lists or records")
            continue
        expanded += sum(map(_expanded_bytes, column.chunks))
        limits.check_bytes(expanded)
        with refusing_damage(f"Parquet (column {quote(name)})"):
            table.columns.append(replace(from_arrow(column), declared=False))
        names.append(name)
    table.names = distinct_names(names)
    return table


def _expanded_bytes(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type) or pa.types.is_primitive(chunk.type.value_type):
        return 0
    lengths = pc.binary_length(chunk.dictionary)
    return pc.sum(lengths.take(chunk.indices)).as_py() or 0
