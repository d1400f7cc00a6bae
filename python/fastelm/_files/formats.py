"""Recognise a file's format by its content, and hand it to the reader of that format."""

import codecs
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from fastelm._files.binary import read_parquet, read_xlsx
from fastelm._files.delimited import read_delimited
from fastelm._files.research import read_arff, read_libsvm
from fastelm._files.source import decode, decompress, lines_of, read_bytes
from fastelm._files.table import ReadOptions
from fastelm._tables.messages import naming
from fastelm._tables.table import Table

_PAIRS = r"(?:(?:qid|\d+):[^\s:,;]+(?:\s+|$))"
_LIBSVM_LINE = re.compile(rf"\s*(?:[^\s:,;]+(?:\s+|$))?{_PAIRS}*(?:#.*\s*)?")
_NOT_TABLES = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    rb"%PDF": "a PDF document",
    rb"\x93NUMPY": "a NumPy array",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(\?xml|!doctype|html)": "a web page or XML",
    rb'(?s).{8}\{"': "a saved model",
}


def read_table(
    path: str | Path, options: ReadOptions | None = None, known: Collection[str] | None = None
) -> Table:
    """Read the table in a file. `known` holds the column names that a model expects, if any."""
    return parse_table(str(path), _content(path), options, known)


def _content(path: str | Path) -> bytes:
    with naming(str(path)):
        return read_bytes(Path(path))


def parse_table(
    source: str,
    data: bytes,
    options: ReadOptions | None = None,
    known: Collection[str] | None = None,
) -> Table:
    """Read the table in `data`, which messages call `source`."""
    options = options or ReadOptions()
    with naming(source):
        data = decompress(data)
        if data in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE):
            raise ValueError("the file is empty")
        if data.startswith(b"PAR1"):
            table = read_parquet(source, data)
        elif data.startswith(b"PK\x03\x04"):
            table = read_xlsx(source, data, options, known)
        else:
            for magic, what in _NOT_TABLES.items():
                if re.match(magic, data[:1024]):
                    raise ValueError(f"this is {what}; give a table saved as CSV, xlsx or Parquet")
            text, encoding = decode(data, options.encoding)
            del data
            table = _read_text(source, text, options, known)
            if encoding != "utf-8":
                table.format += f", {encoding}"
        if not table.columns or not table.n_rows:
            raise ValueError("it has no rows of data")
    table.decimal = options.decimal or table.decimal
    table.date_order = options.date_order
    if options.missing is not None:
        table.missing = options.missing
    return table


def _read_text(
    source: str, text: str, options: ReadOptions, known: Collection[str] | None
) -> Table:
    start = text[:4096]
    if 4 * len(re.findall(r"[\x00-\x08\x0e-\x1a]", start)) > len(start) / 4:
        raise ValueError(
            "this is not text, or not in the encoding expected; give a table saved as CSV, xlsx "
            "or Parquet, or name the encoding, as in --encoding utf-16-le"
        )
    content = (line for line in lines_of(text) if line.strip() and line.lstrip()[0] not in "%#")
    first = [line[:4096].rsplit(" ", len(line) > 4096)[0] for line in islice(content, 20)]
    if first and first[0].lstrip().lower().startswith("@relation"):
        return read_arff(source, text)
    sparse_lines = [line for line in first if ":" in line and _LIBSVM_LINE.fullmatch(line)]
    if sparse_lines and 2 * len(sparse_lines) >= sum(len(line.split()) > 1 for line in first):
        return read_libsvm(source, text)
    return read_delimited(source, text, options, known)
