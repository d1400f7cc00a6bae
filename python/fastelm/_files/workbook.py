"""xlsx workbooks. openpyxl reads the cells; this finds the sheet, and what its formats mean."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from fastelm._files import limits
from fastelm._files.grid import Grid, Row
from fastelm._files.layout import filled_width
from fastelm._files.options import ReadOptions
from fastelm._files.source import refusing_damage
from fastelm._tables import Encoding, Table
from fastelm._tables.messages import listing, quote
from fastelm._tables.table import name_key

_WORKBOOK = "an xlsx workbook"
_SHEET_ROWS = 1_048_576  # the format's own limit
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_ELAPSED = re.compile(r"(?i)\[(h+|m+|s+)\]")  # the start of a duration's number format
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format


def read_xlsx(
    table: Table, file: IO[bytes], options: ReadOptions, known: Encoding | None
) -> Iterator[Table]:
    import openpyxl

    with refusing_damage(_WORKBOOK):
        parts = zipfile.ZipFile(file).infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise ValueError("this is a zip archive and no xlsx workbook; unpack it, or save as xlsx")
    limits.check_bytes(sum(part.file_size for part in parts))

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # styles and extensions hold no data
        with refusing_damage(_WORKBOOK):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        title = _choose_sheet(sheets, options.sheet)
        table.format, table.line_word, table.decimal = (
            f"xlsx, sheet {quote(title)}",
            "sheet row",
            ".",
        )
        if len(sheets) > 1 and options.sheet is None:
            others = [name for name in sheets if name != title]
            table.notes.append(f"other sheets, which --sheet selects: {listing(others)}")
        width = _sheet_width(sheets[title])
        rows = _rows(sheets[title], formats=options.version > 1)
        padded = ((n, cells + [""] * (width - len(cells))) for n, cells in rows)
        return iter(list(Grid(padded, options, known).batches(table)))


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
    filled = (cells for _, cells in _rows(sheet, formats=False) if cells)
    return max(map(len, islice(filled, 100)), default=0)


def _rows(sheet: Any, formats: bool) -> Iterator[Row]:
    """Yield the rows from the first to the last that holds something, without empty last cells.

    With `formats`, a percentage has its sign, and each cell of a merged range has its value.
    """
    with refusing_damage(_WORKBOOK):
        sheet.reset_dimensions()  # some programs record wrong ones
        starting = _merged_ranges(sheet) if formats else {}
        merged: list[tuple[int, int, int, str]] = []  # first and last column, last row, value
        last_filled = 0
        for number, row in enumerate(islice(sheet.rows, _SHEET_ROWS), 1):
            cells = [_text(cell, formats) for cell in row]
            merged = [span for span in merged if number <= span[2]]
            for left, right, bottom in starting.get(number, ()):
                merged.append((left, right, bottom, "".join(cells[left - 1 : left])))
            for left, right, _, value in merged:
                # A title or a name over several columns is still only one.
                is_data = any(isinstance(cell.value, int | float) for cell in row)
                stop = right if is_data else left
                cells += [""] * (stop - len(cells))
                cells[left - 1 : stop] = [value] * (stop - left + 1)
            if width := filled_width(cells):
                yield from ((empty, []) for empty in range((last_filled or number) + 1, number))
                yield number, cells[:width]
                last_filled = number


def _merged_ranges(sheet: Any) -> dict[int, list[tuple[int, int, int]]]:
    """Return the first column, last column and last row of the ranges that start in each row."""
    from openpyxl.utils import range_boundaries

    # openpyxl reports them only if it loads every cell at once, at fifty times the file's size.
    with sheet._get_source() as source:
        found = _MERGED.findall(source.read())
    starting: dict[int, list[tuple[int, int, int]]] = {}
    for left, top, right, bottom in (range_boundaries(text.decode()) for text in found):
        starting.setdefault(top, []).append((left, right, bottom))
    return starting


def _text(cell: Any, formats: bool) -> str:
    if cell.value is None:
        return ""
    if formats and type(cell.value) in (int, float) and "%" in (shown := cell.number_format or ""):
        power = 2 if "%" in _LITERAL.sub("", shown) else 0
        return f"{Decimal(repr(cell.value)).scaleb(power):f}%"
    if formats and isinstance(cell.value, datetime) and _ELAPSED.match(cell.number_format):
        from openpyxl.utils.datetime import to_excel

        # openpyxl 3.1.0 makes a date in 1900 of a duration of a day or more.
        return str(timedelta(seconds=round(86400 * to_excel(cell.value), 3)))
    return str(cell.value)
