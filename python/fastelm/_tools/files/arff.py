"""ARFF, as the Weka manual describes it. No maintained library reads all of that."""

import contextlib
import datetime
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastelm._backend.types import Sparse
from fastelm._tables import Column, Table
from fastelm._tables.messages import quote
from fastelm._tables.numerals import looks_numeric
from fastelm._tables.table import distinct_names
from fastelm._tools.files import limits
from fastelm._tools.files.source import lines_of

# A quoted value, a brace, a comment, a bare value (which may be 80%), or an empty one.
_TOKEN = re.compile(
    r"""'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*"|[{}]|%.*"""
    r"|(?:[^\s,{}%]|(?<=\d)%(?=[,}]|\s*$))+|(?<![^,])(?=,)"
)
_NEEDS_TOKENS = re.compile(r"""[\s'"{%]""")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
_KINDS = (*_NUMERIC, "string", "date", "relational", "{")
# The letters of Java's SimpleDateFormat, and strptime's for each.
_DATE_CODES = dict(zip("yYMdDwuEaHkhKmsS", "YYmdjVuapHHIIMSf", strict=True))
_MOST_DIGITS = {"y": 4, "Y": 4, "D": 3, "S": 9}
_BATCH_CELLS, _LEAST_BATCH_ROWS = 400_000, 64
_MANY_ATTRIBUTES = 500  # of more, numbers that are mostly zero are read into a sparse matrix
DENSE_CELLS = 2**24  # only a larger table stays sparse

_Row = tuple[int, dict[int, str], float]  # its line, its cells that are not zero, and its weight


class _Attribute(NamedTuple):
    name: str
    kind: str  # one of _KINDS; "{" is nominal
    details: list[str]  # the nominal values, or the date format


def read_arff(table: Table, blocks: Iterable[str], version: int) -> Iterator[Table]:
    """`version` is that of the column record of the model that the rows are for."""
    numbered = enumerate((line.strip() for block in blocks for line in lines_of(block)), 1)
    lines = ((number, line) for number, line in numbered if line and line[0] != "%")
    attributes = _read_header(lines)
    limits.check_columns(len(attributes))
    kept = {j: each for j, each in enumerate(attributes) if each.kind != "relational"}
    names = distinct_names([attribute.name for attribute in kept.values()])
    table = replace(table, format="ARFF", names=names, shown_decimal=".")
    if version > 1:
        table.missing, table.typed = (), True
    for attribute in attributes:
        if attribute.kind == "relational":
            table.leave_out(attribute.name, "holds tables")

    zeros = [a.details[0] if a.kind == "{" and a.details else "0" for a in attributes]
    binary = np.array([a.details == ["0", "1"] for a in attributes], bool)
    table.binary = frozenset(np.flatnonzero(binary[list(kept)]).tolist())
    first = [_read_row(number, line, zeros) for number, line in islice(lines, _LEAST_BATCH_ROWS)]
    rows = chain(first, (_read_row(number, line, zeros) for number, line in lines))
    has_zeros = any(4 * len(cells) < len(kept) for _, cells, _ in first)
    is_sparse = len(kept) > _MANY_ATTRIBUTES and has_zeros and version > 1
    full = ~(is_sparse & (binary | [a.kind in _NUMERIC for a in attributes]))
    while batch := list(_some_rows(rows, int(full.sum()))):
        numbers, cells, weights = zip(*batch, strict=True)
        places, columns = np.array(numbers), dict.fromkeys(kept)
        matrix, odd = _stored_numbers(cells, binary) if is_sparse else (None, [])
        for j in sorted({*np.flatnonzero(full).tolist(), *odd} & kept.keys()):
            columns[j] = _column(kept[j], [row.get(j, zeros[j]) for row in cells], places, version)
        part = replace(table, columns=[*columns.values()], lines=places, weights=np.array(weights))
        part.sparse = None if matrix is None else matrix[:, list(kept)]
        yield part


def _some_rows(rows: Iterator[_Row], n_full_columns: int) -> Iterator[_Row]:
    n_cells = 0
    for n_rows, row in enumerate(rows, 1):
        yield row
        n_cells += n_full_columns + len(row[1])
        if n_cells > _BATCH_CELLS and n_rows >= _LEAST_BATCH_ROWS:
            return


def _stored_numbers(rows: Sequence[dict[int, str]], binary: np.ndarray) -> tuple[Sparse, list[int]]:
    """Return the rows as a matrix, and the attributes that have a cell which it cannot hold."""
    cells, codes = Column.of_text(chain.from_iterable(map(dict.values, rows))).text()
    values = np.array([*(float(c) if _NUMBER.fullmatch(c) else np.inf for c in cells), np.nan])
    is_flag = np.array([*(cell in ("0", "1") for cell in cells), True])
    places = np.fromiter(chain.from_iterable(rows), int)
    odd = np.where(binary[places], ~is_flag[codes], np.isinf(values)[codes])
    arrays = np.where(odd, 0, values[codes]), places, np.cumsum([0, *map(len, rows)])
    return sparse.csr_array(arrays, (len(rows), len(binary))).tocsc(), places[odd].tolist()


def stacked(batches: list[Table]) -> Table:
    """Join the sparse batches of a wide file. It stays sparse if it is large and mostly zeros."""
    matrix = sparse.vstack([batch.sparse for batch in batches], "csc")
    matrix.eliminate_zeros()
    stays = matrix.shape[0] * matrix.shape[1] > max(DENSE_CELLS, 4 * matrix.nnz)
    full = (2 * np.diff(matrix.indptr) > matrix.shape[0]) | (not stays)
    limits.check_memory(16 * matrix.shape[0] * np.count_nonzero(full))
    lines = np.concatenate([batch.lines for batch in batches])
    weights = np.concatenate([batch.weights for batch in batches])
    table = replace(batches[-1], sparse=matrix, lines=lines, weights=weights)
    for j, parts in enumerate(zip(*(batch.columns for batch in batches), strict=True)):
        if any(parts):
            table.columns[j] = Column.joined([batch.column(j) for batch in batches])
        elif full[j]:
            table.columns[j] = table.column(j)
    return table if stays else table.dense()


def _invalid(line: int, reason: str) -> ValueError:
    return ValueError(f"line {line} is not valid ARFF: {reason}")


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if not token.startswith("%")]


def _value(token: str) -> str:
    """Return a token without its quotes and escapes; a missing value is empty."""
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
    return "" if token == "?" else token


def _read_header(lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    depth = 0  # the attributes inside a relational one are not columns
    for number, line in lines:
        keyword, *rest = _tokens(line) or [""]
        if (keyword := keyword.lower()) == "@data":
            return attributes
        if keyword == "@attribute":
            kind = rest[1].lower() if len(rest) > 1 else ""
            if kind not in _KINDS or (kind == "{" and rest[-1] != "}"):
                raise _invalid(number, "give a name, then numeric, string, date or {values}")
            details = [_value(token) for token in rest[2 : -1 if kind == "{" else None]]
            attributes += [_Attribute(_value(rest[0]), kind, details)] * (depth == 0)
            depth += kind == "relational"
        elif keyword == "@end":
            depth -= 1
        elif keyword != "@relation":
            raise _invalid(number, "@attribute or @data should come here")
    raise ValueError("it has no @data line, so it has no rows of data")


def _read_row(number: int, line: str, zeros: list[str]) -> _Row:
    tokens = _tokens(line) if _NEEDS_TOKENS.search(line) else line.removesuffix(",").split(",")
    weight = 1.0
    try:
        if tokens[-3::2] == ["{", "}"]:
            tokens, weight = tokens[:-3], float(tokens[-2])
        places: Sequence[int] = range(len(zeros))
        if tokens[0] == "{" and tokens[-1] == "}":
            places, tokens = list(map(int, tokens[1:-1:2])), tokens[2:-1:2]
            if len(set(places)) < len(places) or min(places, default=0) < 0:
                raise IndexError
        elif line.endswith(",") and len(tokens) < len(zeros):
            tokens.append("")
        row = {
            j: _value(t) for j, t in zip(places, tokens, strict=True) if t != zeros[j] or t == "?"
        }
    except (ValueError, IndexError):
        raise _invalid(number, "it does not have one value for each @attribute") from None
    if not 0 <= weight < np.inf:
        raise _invalid(number, "its weight must be a number of at least 0")
    return number, row, weight


def _column(attribute: _Attribute, cells: Sequence[str], lines: np.ndarray, version: int) -> Column:
    if attribute.kind in _NUMERIC:
        with contextlib.suppress(ValueError):
            numbers = np.array([float(cell or "nan") for cell in cells])
            return Column(numbers, reread=lambda: Column.of_text(cells))

    def refuse(cell: str, reason: str) -> ValueError:
        line = lines[cells.index(cell)]
        return _invalid(line, f"the value {cell} of {quote(attribute.name)} {reason}")

    distinct = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    codes = np.array([distinct[cell] for cell in cells])
    if attribute.kind == "{":
        declared = {"": ""} | {value.strip(): value for value in attribute.details}
        declared |= {value: value for value in attribute.details}
        values = [declared.get(cell, declared.get(cell.strip())) for cell in distinct]
        if None in values:
            raise refuse(list(distinct)[values.index(None)], "is not among those declared")
        return Column.of_categories(values, codes)
    if attribute.kind != "date" or not attribute.details or version == 1:
        column = Column.of_text(distinct, codes)
        is_words = attribute.kind == "string" and not any(map(looks_numeric, column.text()[0]))
        return replace(column, declared=is_words and version > 1)
    pattern, dates = " ".join(attribute.details), []
    layout = re.sub(r"'((?:[^']|'')+)'|''|([A-Za-z])\2*|.", _date_field, pattern)
    for cell in distinct:
        try:
            dates.append(cell and _plain_date(re.fullmatch(layout, cell.strip(), re.IGNORECASE)))
        except (ValueError, KeyError, re.error):
            raise refuse(cell, f"does not fit the date format {pattern}") from None
    return Column.of_text(dates, codes)


def _date_field(found: re.Match[str]) -> str:
    """A regular expression for one part of a date format, with a group named by its letter."""
    letter, width = found[2], len(found[0])
    if not letter:
        return re.escape((found[1] or found[0]).replace("''", "'")).replace("\\ ", r"\s+")
    if letter in "zZX":
        return r"(?P<zone>[+-][\d:]+|[a-z][\w /:+-]*)"
    if letter in "Ea" or (letter in "ML" and width > 2):
        return f"(?P<{letter.replace('L', 'M')}>[a-z]+)"
    # The count of letters matters only where nothing else parts two numbers.
    digits = rf"\d{{{width}}}|\d{{1,{_MOST_DIGITS.get(letter, 2)}}}"
    return "AD" if letter == "G" else f"(?P<{letter.replace('L', 'M')}>{digits})"


def _plain_date(found: re.Match[str] | None) -> str:
    """Spell a date, or a time of day, as the reader of any other file's dates expects it."""
    if not found:
        raise ValueError
    fields, parts = found.groupdict(), {}
    zone = fields.pop("zone", "")
    for letter, value in fields.items():
        code = _DATE_CODES[letter]
        if letter in "ME" and value.isalpha():
            code = {"M": "bB", "E": "aA"}[letter][len(value) > 3]
        elif code == "Y":
            code = "G" if "w" in fields else "y" if len(value) == 2 else code
        elif letter == "S":  # a count of milliseconds, unless it has more digits
            value = value.zfill(3)[:6]
        elif letter in "kK":  # one calls the hour 0 24, and the other calls the hour 12 0
            value = {("k", 24): "0", ("K", 0): "12"}.get((letter, int(value)), value)
        parts[f"%{code}"] = value
    moment = datetime.datetime.strptime(" ".join(parts.values()), " ".join(parts))
    if fields.keys().isdisjoint("yYMdD"):
        return f"{moment:%H:%M:%S.%f}"
    # A year of two digits stays so, for its century to be chosen as in any other file.
    day = f"{moment:%d %b %y}" if "%y" in parts else moment.date().isoformat()
    return f"{day} {moment:%H:%M:%S.%f}{' ' * zone[:2].isalpha() * (zone != 'Z')}{zone}"
