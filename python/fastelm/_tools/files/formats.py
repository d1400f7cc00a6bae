"""Recognise a file's format by its content, and hand it to the reader of that format.

Every reader yields its table in batches of rows, which share one list of notes.
"""

import codecs
import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from fastelm._runtime.resources import resolve_threads
from fastelm._tables import Encoding, Table
from fastelm._tables.matching import match_columns
from fastelm._tables.messages import naming, quote
from fastelm._tables.record import VERSION
from fastelm._tables.table import distinct_names
from fastelm._tools.files import limits
from fastelm._tools.files.arff import read_arff, stacked
from fastelm._tools.files.delimited import read_delimited
from fastelm._tools.files.joining import joined
from fastelm._tools.files.libsvm import is_libsvm, read_libsvm
from fastelm._tools.files.options import ReadOptions
from fastelm._tools.files.parquet import PARQUET_START, read_parquet
from fastelm._tools.files.source import (
    bounded_chunks,
    decompressed,
    lines_of,
    seekable,
    text_blocks,
)
from fastelm._tools.files.totals import without_totals
from fastelm._tools.files.workbook import read_xlsx, refuse_uncalculated

_NOT_TABLES = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    rb"%PDF": "a PDF document",
    rb"\x93NUMPY": "a NumPy array",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(\?xml|!doctype|html)": "a web page or XML",
    rb'(?s).{4}\0{4}\{"': "a saved model",
}


def read_table(
    path: str | Path, options: ReadOptions | None = None, known: Encoding | None = None
) -> Table:
    """Read the whole table in a file, a folder or a pipe; with `known`, as `read_batches`."""
    with naming(str(path)):
        file = Path(path)
        limits.check_bytes(file.stat().st_size)
        if file.is_file() or file.is_dir():
            return _whole(str(path), file, options, known)
        with file.open("rb") as pipe:  # which cannot be read twice
            return _whole(str(path), b"".join(bounded_chunks(pipe)), options, known)


def parse_table(source: str, data: bytes, options: ReadOptions | None = None) -> Table:
    """Read the whole table in `data`, which messages call `source`."""
    with naming(source):
        return _whole(source, data, options, None)


def read_batches(path: str | Path, options: ReadOptions, known: Encoding) -> Iterator[Table]:
    """Yield the rows to predict, some at a time. `known` describes the model's columns."""
    with naming(str(path)), _opened(Path(path)) as stream:
        start = 0
        for batch in _batches(str(path), stream, options, known):
            yield _named(replace(batch, row_numbers=np.arange(start, start + len(batch))), known)
            start += len(batch)


def _opened(content: Path | bytes) -> Any:
    """A context that gives a stream of the content, or the path of a folder."""
    if isinstance(content, bytes):
        return io.BufferedReader(io.BytesIO(content))
    return nullcontext(content) if content.is_dir() else content.open("rb")


def _whole(
    source: str, content: Path | bytes, options: ReadOptions | None, known: Encoding | None
) -> Table:
    options = options or ReadOptions()

    def again() -> Iterator[Table]:
        with _opened(content) as stream, warnings.catch_warnings(action="ignore"):
            yield from _batches(source, stream, options, known)

    with _opened(content) as stream:
        batches = _batches(source, stream, options, known)
        if (first := next(batches)).sparse is not None:
            return first if first.lines is None else stacked([first, *batches])
        table = joined(chain([first], batches), partial(_share_read, stream), again)
    return _named(table if known or table.typed else without_totals(table), known)


def _share_read(stream: Any) -> float:
    """A folder and bytes in memory cannot tell, so half is a guess."""
    with suppress(AttributeError, OSError):
        return min(1.0, stream.tell() / os.fstat(stream.fileno()).st_size)
    return 0.5


def _named(table: Table, known: Encoding | None) -> Table:
    """Name every column, and drop those that separators at the ends of each row make."""
    if table.sparse is not None:
        return table
    kept = range(len(table.names))
    if table.has_header or known is None:
        used = [j for j in kept if table.names[j] or not table.columns[j].gaps().all()]
        kept = range(used[0], used[-1] + 1) if used else kept
    names = distinct_names([table.names[j] for j in kept])
    table = replace(table, names=names, columns=[table.columns[j] for j in kept])
    if known and table.format.startswith("xlsx"):
        needed = match_columns(
            replace(table, notes=[]), known.names, known.targets, known.features, known.header
        )
        refuse_uncalculated(table, needed)
    return table


def _batches(
    source: str, stream: Any, options: ReadOptions, known: Encoding | None
) -> Iterator[Table]:
    table = Table(source, "", [], [], decimal=options.decimal, date_order=options.date_order)
    table.n_threads = resolve_threads(options.threads)
    found = False
    if isinstance(stream, Path):
        batches = read_parquet(table, stream, known)
    else:
        batches = _read_file(table, stream, options, known)
    for batch in batches:
        batch.missing = batch.missing if options.missing is None else options.missing
        if batch.columns and len(batch):
            found = True
            yield batch
    if not found:
        raise ValueError("it has no rows of data")


def _read_file(
    table: Table, stream: Any, options: ReadOptions, known: Encoding | None
) -> Iterator[Table]:
    with decompressed(stream, measure=known is None) as content:
        start = content.peek(1024)[:1024]
        if start in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE):
            raise ValueError("the file is empty")
        for magic, what in _NOT_TABLES.items():
            if re.match(magic, start):
                raise ValueError(f"this is {what}; give a table saved as CSV, xlsx or Parquet")
        if re.match(PARQUET_START, start):
            yield from read_parquet(table, seekable(content), known)
        elif start.startswith(b"PK\x03\x04"):
            yield from read_xlsx(table, seekable(content), options, known)
        else:
            yield from _read_text(table, content, options, known)


def _read_text(
    table: Table, content: Any, options: ReadOptions, known: Encoding | None
) -> Iterator[Table]:
    encoding = "utf-8"

    def decoded() -> Iterator[str]:
        nonlocal encoding
        for block, encoding in text_blocks(content, options.encoding):
            if (at := block.find("\ufffd")) >= 0:
                near = re.split("[\r\n]", block[max(0, at - 30) : at])[-1] + block[at]
                table.warn(
                    f"{quote(near)} has a damaged letter, or one that is not {encoding} as the "
                    "others are; mend that cell, or save the whole file as UTF-8"
                )
            yield block

    rest = decoded()
    start = next(rest)
    if 16 * len(re.findall(r"[\x00-\x08\x0e-\x1a]", start[:4096])) > len(start[:4096]):
        raise ValueError(
            "this is not text, or not in the encoding expected; give a table saved as CSV, xlsx "
            "or Parquet, or name the encoding, as in --encoding utf-16-le"
        )
    blocks = chain([start], rest)
    lines = (line for line in lines_of(start) if line.strip() and line.lstrip()[0] not in "%#")
    first = [line[:4096].rsplit(" ", len(line) > 4096)[0] for line in islice(lines, 20)]
    if first and first[0].lstrip().lower().startswith(("@relation", "@attribute")):
        batches = read_arff(table, blocks, known.version if known else VERSION)
    elif is_libsvm(first):
        batches = iter([read_libsvm(table, blocks)])
    else:
        batches = read_delimited(table, blocks, options, known)
    for batch in batches:
        yield batch if encoding == "utf-8" else replace(batch, format=f"{batch.format}, {encoding}")
