"""CSV, TSV and their relatives. The csv module tokenises; this chooses the separator."""

import contextlib
import csv
import re
from collections.abc import Collection, Iterator
from itertools import islice

from fastelm._files import limits
from fastelm._files.grid import Row, fill_table
from fastelm._files.layout import usual_width
from fastelm._files.source import lines_of
from fastelm._files.table import ReadOptions
from fastelm._tables.messages import quote
from fastelm._tables.table import Table, name_key

# In order of preference: a comma or a space is the likeliest to be part of a value.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_DECLARED = re.compile(r'"?sep=(.)"?\s*[\r\n]', re.IGNORECASE)  # a first line that Excel obeys
_QUANTITY = re.compile(r"\W?\d+([\s.]\d{3})*([.,]\d+)?([eE][+-]?\d+)?( ?[^\d,;|\s]{1,3})?")
_SAMPLE_CHARACTERS = 2**16


def read_delimited(
    source: str, text: str, options: ReadOptions, known: Collection[str] | None
) -> Table:
    declared = _DECLARED.match(text)
    separator = options.separator or (declared[1] if declared else _choose_separator(text, known))
    table = Table(source, f"{SEPARATORS.get(separator, quote(separator))}-separated", [], [])
    rows = _rows(lines_of(text), separator)
    if separator != " ":  # refuse early: every cell will take at least 16 bytes
        limits.check_memory(16 * text.count(separator))
    fill_table(table, islice(rows, 1 if declared else 0, None), options, known)

    if table.decimal is None and separator == ",":
        table.decimal = "."
    if table.decimal == ",":
        table.format += ", decimal commas"
    if table.decimal is None and separator == ";":
        sample = text[:_SAMPLE_CHARACTERS]
        if found := re.search(r"(?<![\d.])[1-9]\d{0,2}\.\d{3}(?![\d.])", sample):
            table.warn(
                f"the point in {found[0]} is read as a decimal point; "
                "if it groups thousands, add --decimal comma"
            )
    return table


def _rows(lines: Iterator[str], separator: str) -> Iterator[Row]:
    ended = False

    def prepared() -> Iterator[str]:
        nonlocal ended
        for line in lines:
            yield line.replace("\t", " ").strip() + "\n" if separator == " " else line
        ended = True

    reader = csv.reader(prepared(), delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            if ended:  # the reader had to look past the last line to finish this row
                raise csv.Error
            if first == 1 and cells and cells[0].startswith("#"):
                cells = _without_hash(cells, separator)
            if cells:
                yield first, cells
            first = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"line {first} opens a quote that is never closed, or holds a cell of over "
            f"{csv.field_size_limit():,} characters; mend or remove that line"
        ) from None


def _without_hash(cells: list[str], separator: str) -> list[str]:
    """Undo the `# ` that numpy.savetxt puts before a header."""
    if separator == " " and cells[0] == "#":
        return cells[1:]
    return [cells[0].removeprefix("# "), *cells[1:]]


def _choose_separator(text: str, known: Collection[str] | None) -> str:
    """Return the separator that gives rows of one length, and explains the other marks too.

    In `1,5;2,5` both the comma and the semicolon give even rows. The semicolon wins because it
    leaves the commas inside numbers, whereas the comma leaves a semicolon inside `5;2`.
    """
    sample, size = [], 0
    for line in filter(str.strip, lines_of(text)):
        sample.append(line[: 4 * _SAMPLE_CHARACTERS])
        size += len(line)
        if len(sample) >= 400 or (size > _SAMPLE_CHARACTERS and len(sample) >= 5):
            break
    if sample and name_key(sample[0].replace('"', "")) in map(name_key, known or ()):
        return "\t"  # one column, which nothing should split
    splits = {separator: _split(sample, separator) for separator in SEPARATORS}
    # Titles come first, so the later rows tell whether a separator is possible at all.
    even = {s: _evenness(rows[len(rows) // 2 :]) for s, rows in splits.items()}
    least = max(even.values()) - max(0.1, 2 / max(len(sample), 1))
    possible = [s for s in SEPARATORS if even[s] > 0 and even[s] >= least]

    def merit(separator: str) -> tuple[bool, float, int]:
        rows = splits[separator][-20:]
        cells = [cell.strip() for row in rows for cell in row[:200]]
        words = "".join(cell for cell in cells if not _QUANTITY.fullmatch(cell))
        unexplained = any(2 * words.count(s) >= len(rows) for s in possible if s != " ")
        return not unexplained, _evenness(splits[separator]), -sum(map(str.isdigit, words))

    return max(possible, key=merit, default=",")


def _split(sample: list[str], separator: str) -> list[list[str]]:
    rows = []
    with contextlib.suppress(ValueError):  # the sample can end inside a quoted cell
        for _, cells in _rows(iter(sample), separator):
            rows.append(cells)
    return [row for row in rows if not row[0].startswith("#")] or rows


def _evenness(rows: list[list[str]]) -> float:
    """Return the share of rows that have the usual length, or 0 if most are not split at all."""
    lengths = [len(row) for row in rows]
    if not rows or lengths.count(1) > max(2, len(rows) / 2) or (width := usual_width(rows)) == 1:
        return 0.0
    return lengths.count(width) / len(rows)
