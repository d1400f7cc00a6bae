"""xlsx workbooks. openpyxl reads the cells; this finds the sheet, and what its formats mean."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import IO, Any, TypeAlias

from fastelm._tables import Encoding, Table
from fastelm._tables.column import Numeral
from fastelm._tables.messages import listing, quote
from fastelm._tables.table import name_key
from fastelm._tools.files import limits
from fastelm._tools.files.grid import Grid, Row
from fastelm._tools.files.layout import filled_width
from fastelm._tools.files.options import ReadOptions
from fastelm._tools.files.source import refusing_damage

# For each row, the first column, last column and last row of the merged ranges that start in it.
_Merged: TypeAlias = dict[int, list[tuple[int, int, int]]]

_WORKBOOK = "an xlsx workbook"
_SHEET_ROWS = 1_048_576  # the format's own limit
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
# A formula's cell: its column and row, whether its result is text, and the value that was saved.
_FORMULA = re.compile(
    rb"""<(?:\w+:)?c\b(?=[^>]*\br=["']([A-Z]+)(\d+))(?:(?=[^>]*\bt=["'](str)))?[^>/]*>\s*"""
    rb"<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)
_TO_BE_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)|calcOnSave=["'](0|false)""")
_UNCALCULATED = "=formula without a value"
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format


def read_xlsx(
    table: Table, file: IO[bytes], options: ReadOptions, known: Encoding | None
) -> Iterator[Table]:
    from openpyxl.reader.excel import ExcelReader

    with refusing_damage(_WORKBOOK):
        parts = zipfile.ZipFile(file).infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise ValueError("this is a zip archive and no xlsx workbook; unpack it, or save as xlsx")
    limits.check_bytes(sum(part.file_size for part in parts))

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # styles and extensions hold no data
        with refusing_damage(_WORKBOOK):
            reader = ExcelReader(file, read_only=True, data_only=True)
            reader.read()
            paths = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        sheets = {sheet.title: sheet for sheet in reader.wb.worksheets}
        title = _choose_sheet(sheets, options.sheet)
        table.format, table.line_word = f"xlsx, sheet {quote(title)}", "sheet row"
        table.shown_decimal = "."
        if len(sheets) > 1 and options.sheet is None:
            others = [name for name in sheets if name != title]
            table.notes.append(f"other sheets, which --sheet selects: {listing(others)}")
        width = _sheet_width(sheets[title])
        with refusing_damage(_WORKBOOK):
            merged = _merged_ranges(xml := reader.archive.read(paths[title]))
            workbook = reader.archive.read(reader.parser.workbook_part_name)
        pending = _uncalculated(xml, bool(_TO_BE_CALCULATED.search(workbook)))
        # A version 1 model learnt 7 from a 7 that is merely shown with a percent sign.
        text = partial(_text, pending=pending, shown_percent=not known or known.version > 1)
        rows = _rows(sheets[title], text, merged)
        padded = ((n, cells + [""] * (width - len(cells))) for n, cells in rows)
        return iter(list(Grid(padded, options, known).batches(table)))


def refuse_uncalculated(table: Table, indices: Iterable[int]) -> None:
    """Refuse formulas without a value in the columns that are needed."""
    for index in indices if table.format.startswith("xlsx") else ():
        if _UNCALCULATED in (table.column(index).cells or ()):
            row = table.cells(index).index(_UNCALCULATED)
            raise ValueError(
                f"{quote(table.names[index])} has a formula that was never calculated, in "
                f"{table.place(row)}; open the workbook in a spreadsheet, "
                "recalculate and save it"
            )


def _uncalculated(xml: bytes, to_be_calculated: bool) -> set[str]:
    """Programs that cannot calculate save no value, or save 0 throughout and ask for it."""
    formulas = _FORMULA.findall(xml)
    calculated = {column for column, _, _, value in formulas if value not in (b"", b"0")}
    return {
        (column + row).decode()
        for column, row, is_text, value in formulas
        if not (value or is_text) or (to_be_calculated and column not in calculated)
    }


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
    filled = (cells for _, cells in _rows(sheet, _value, {}) if cells)
    return max(map(len, islice(filled, 100)), default=0)


def _rows(sheet: Any, text: Callable[[Any], str], starting: _Merged) -> Iterator[Row]:
    """Yield the rows from the first to the last that holds something, without empty last cells.

    Each cell of a merged range has its value.
    """
    with refusing_damage(_WORKBOOK):
        sheet.reset_dimensions()  # some programs record wrong ones
        merged: list[tuple[int, int, int, str]] = []  # first and last column, last row, value
        last_filled = 0
        for number, row in enumerate(islice(sheet.rows, _SHEET_ROWS), 1):
            cells = [text(cell) for cell in row]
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


def _merged_ranges(xml: bytes) -> _Merged:
    """openpyxl reports them only if it loads every cell at once, at fifty times the file's size."""
    from openpyxl.utils import range_boundaries

    starting: _Merged = {}
    for cells in _MERGED.findall(xml):
        left, top, right, bottom = range_boundaries(cells.decode())
        starting.setdefault(top, []).append((left, right, bottom))
    return starting


def _value(cell: Any) -> str:
    if type(cell.value) in (int, float):
        return Numeral(cell.value)
    return "" if cell.value is None else str(cell.value)


def _text(cell: Any, pending: set[str], shown_percent: bool) -> str:
    """Return a cell's value, with the sign of a percentage."""
    if pending and getattr(cell, "coordinate", "") in pending:  # an empty cell has none
        return _UNCALCULATED
    if type(cell.value) in (int, float) and "%" in (shown := cell.number_format or ""):
        scaled = "%" in _LITERAL.sub("", shown)
        if scaled or shown_percent:
            return Numeral(f"{Decimal(repr(cell.value)).scaleb(2 * scaled):f}%")
    return _value(cell)
