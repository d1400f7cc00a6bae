"""CSV, TSV and their relatives. The csv module tokenises; this chooses the separator."""

import contextlib
import csv
import re
from collections.abc import Collection, Iterator
from itertools import islice

from fastelm._files import limits
from fastelm._files.grid import Row, fill_table
from fastelm._files.layout import usual_width
from fastelm._files.numbers import is_number
from fastelm._files.source import lines_of
from fastelm._files.table import ReadOptions, Table, quote

# In order of preference: a comma or a space is the likeliest to be part of a value.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_DECLARED = re.compile(r'"?sep=(.)"?\s*[\r\n]', re.IGNORECASE)  # a first line that Excel obeys
_SAMPLE_CHARACTERS = 2**16


def read_delimited(
    source: str, text: str, options: ReadOptions, known: Collection[str] | None
) -> Table:
    declared = _DECLARED.match(text)
    separator = options.separator or (declared[1] if declared else _choose_separator(text))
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
            if len(line) > limits.MAX_COLUMNS and separator != " ":
                limits.check_columns(line.count(separator) + 1)
            if separator == " ":
                line = line.replace("\t", " ").strip() + "\n"
                if len(line) > limits.MAX_COLUMNS:
                    limits.check_memory(32 * len(line))
            yield line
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
                limits.check_columns(len(cells))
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


def _choose_separator(text: str) -> str:
    """Return the separator that gives rows of one length and, among those, the most numbers."""
    sample, size = [], 0
    for line in filter(str.strip, lines_of(text)):
        sample.append(line[: 4 * _SAMPLE_CHARACTERS])
        size += len(line)
        if len(sample) >= 400 or (size > _SAMPLE_CHARACTERS and len(sample) >= 5):
            break
    scores = {separator: _score(sample, separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0 else ","


def _score(sample: list[str], separator: str) -> float:
    rows = []
    with contextlib.suppress(ValueError):  # the sample can end inside a quoted cell
        for _, cells in _rows(iter(sample), separator):
            rows.append(cells)
    rows = [row for row in rows if not row[0].startswith("#")] or rows
    if not rows or (width := usual_width(rows)) == 1:
        return 0.0
    usual = [row for row in rows if len(row) == width]
    cells = [cell.strip() for row in usual[-40:] for cell in row[:100]]
    agreement = len(usual) / len(rows)
    if 2 * sum(len(row) == 1 for row in rows) > len(rows) + 4:
        return 0.0
    # Spaces are everywhere in text, so they have to earn their place with numbers.
    handicap = 0.4 if separator == " " and not any(map(is_number, cells)) else 0.0
    return max(0.01, agreement + sum(map(is_number, cells)) / len(cells) - handicap)
