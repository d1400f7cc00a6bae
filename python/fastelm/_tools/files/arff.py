"""ARFF, as the Weka manual describes it. No maintained library reads all of that."""

import contextlib
import datetime
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastelm._tables import Column, Table
from fastelm._tables.messages import quote
from fastelm._tables.numbers import looks_numeric
from fastelm._tools.files import limits
from fastelm._tools.files.source import lines_of

# A quoted value, a brace, a comment, a bare value (which may be 80%), or an empty one.
_TOKEN = re.compile(
    r"""'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*"|[{}]|%.*"""
    r"|(?:[^\s,{}%]|(?<=\d)%(?=[,}]|\s*$))+|(?<![^,])(?=,)"
)
_NEEDS_TOKENS = re.compile(r"""[\s'"{%]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = ("numeric", "real", "integer", "string", "date", "relational", "{")
# The letters of Java's SimpleDateFormat, as strptime spells them.
_DATE_FIELDS = (
    {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"}
    | {"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"}
    | {"k": "%H", "K": "%I", "Z": "%z", "X": "%z", "z": "%Z"}
)
_BATCH_CELLS = 200_000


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
    kept = [j for j, attribute in enumerate(attributes) if attribute.kind != "relational"]
    table = replace(table, format="ARFF", names=[attributes[j].name for j in kept], decimal=".")
    if version > 1:
        table.missing, table.typed = (), True
    for attribute in attributes:
        if attribute.kind == "relational":
            table.leave_out(attribute.name, "holds tables")

    zeros = [a.details[0] if a.kind == "{" and a.details else "0" for a in attributes]
    while batch := list(islice(lines, max(64, _BATCH_CELLS // max(1, len(attributes))))):
        numbers = np.array([number for number, _ in batch])
        rows, weights = zip(
            *(_read_row(number, line, zeros) for number, line in batch), strict=True
        )
        cells = list(zip(*rows, strict=True))
        columns = [_column(attributes[j], cells[j], numbers, version) for j in kept]
        yield replace(table, columns=columns, lines=numbers, weights=np.array(weights))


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


def _read_row(number: int, line: str, zeros: list[str]) -> tuple[list[str], float]:
    """Return a line's values and its weight. A sparse line leaves out the `zeros`."""
    tokens = _tokens(line) if _NEEDS_TOKENS.search(line) else line.removesuffix(",").split(",")
    weight = 1.0
    try:
        if tokens[-3::2] == ["{", "}"]:
            tokens, weight = tokens[:-3], float(tokens[-2])
        if tokens[0] == "{" and tokens[-1] == "}":
            row = zeros.copy()
            for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
                row[int(index) if index.isdecimal() else len(row)] = _value(token)
        else:
            row = [_value(token) for token in tokens]
            row += [""] * (line.endswith(",") and len(row) < len(zeros))
    except (ValueError, IndexError):
        row = []
    if len(row) != len(zeros):
        raise _invalid(number, "it does not have one value for each @attribute")
    if not 0 <= weight < np.inf:
        raise _invalid(number, "its weight must be a number of at least 0")
    return row, weight


def _column(attribute: _Attribute, cells: Sequence[str], lines: np.ndarray, version: int) -> Column:
    if attribute.kind in ("numeric", "real", "integer"):
        with contextlib.suppress(ValueError):
            numbers = np.array([float(cell or "nan") for cell in cells])
            return Column(numbers, reread=lambda: Column.of_text(cells))
    column = Column.of_text(cells)
    distinct, codes = column.text()

    def refuse(cell: str, reason: str) -> ValueError:
        line = lines[np.argmax(codes == distinct.index(cell))]
        return _invalid(line, f"the value {cell} of {quote(attribute.name)} {reason}")

    if attribute.kind == "{":
        if strangers := set(distinct) - {value.strip() for value in attribute.details}:
            raise refuse(min(strangers, key=distinct.index), "is not among those declared")
        return replace(column, declared=True)
    if attribute.kind == "string" and version > 1:
        return replace(column, declared=not any(map(looks_numeric, distinct)))
    if attribute.kind != "date" or not attribute.details or version == 1:
        return column
    pattern = " ".join(attribute.details)
    layout = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", _date_field, pattern)
    # A year of two digits stays so, for its century to be chosen as in any other file.
    plain = "%d %b %y %H:%M:%S.%f%z" if "%y" in layout else "%Y-%m-%d %H:%M:%S.%f%z"
    if not re.search("%[YymdBbj]", layout):  # a time of day
        plain = "%H:%M:%S.%f"
    dates = []
    for cell in distinct:
        try:
            dates.append(datetime.datetime.strptime(cell, layout).strftime(plain))
        except (ValueError, re.error):
            raise refuse(cell, f"does not fit the date format {pattern}") from None
    return Column.of_text(dates, codes)


def _date_field(found: re.Match[str]) -> str:
    if not found[2]:
        return (found[1] or found[0][0]).replace("%", "%%")
    return _DATE_FIELDS.get(found[0]) or _DATE_FIELDS.get(found[2], found[0])
