"""LIBSVM files: on each line a label, then index:value for the features that are not zero."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from fastelm._tables import Table
from fastelm._tools.files import limits
from fastelm._tools.files.source import lines_of

_PAIRS = r"(?:(?:qid|\d+):[^\s:,;]+(?:\s+|$))"
_LABELS = r"[+-]?\d+(?:\.0)?(?:, ?[+-]?\d+(?:\.0)?)+"
_LINE = re.compile(rf"\s*(?:(?:[^\s:,;]+|{_LABELS})(?:\s+|$))?{_PAIRS}*(?:#.*\s*)?")
_SEVERAL_LABELS = re.compile(rf"(?m)^[ \t]*{_LABELS}".encode())
_ROW_START = re.compile(rb"(?m)^[ \t]*[^\s#]+(?:[ \t]+qid:([^\s#]+))?")


@dataclass
class QueryTable(Table):
    """A table whose rows belong to queries. `queries` has a number for each row of the file."""

    queries: np.ndarray = field(kw_only=True)


def is_libsvm(lines: list[str]) -> bool:
    """Judge by a file's first lines. Under a header, 14:35 is a time and no pair."""
    if not lines or (lines[0].strip()[:1].isalpha() and ":" not in lines[0]):
        return False
    n_sparse = sum(":" in line and bool(_LINE.fullmatch(line)) for line in lines)
    return n_sparse > 0 and 2 * n_sparse >= sum(len(line.split()) > 1 for line in lines)


def read_libsvm(table: Table, blocks: Iterable[str]) -> Table:
    from sklearn.datasets import load_svmlight_file

    # Rows to predict may come without labels, which the format has no way to say.
    lines = (
        re.sub(r"^(?=\s*(?:\d+|qid):)", "nan ", line)
        for block in blocks
        for line in lines_of(block)
    )
    data = b"".join(line.rstrip().encode() + b"\n" for line in lines)
    if found := _SEVERAL_LABELS.search(data):
        line = data.count(b"\n", 0, found.start()) + 1
        raise ValueError(
            f"this is a multilabel LIBSVM file (line {line} has the labels {found[0].decode()}), "
            "and a model takes one label a row; write a file for each label"
        )
    file = io.BytesIO(data)
    try:
        # Guessing the base would shift the features of a file that happens to lack index 0.
        matrix, labels = load_svmlight_file(file, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise _invalid(data, file.tell() - 1, str(error).rstrip(".")) from None
    if not (finite := np.isfinite(matrix.data)).all():
        row = matrix.indptr.searchsorted(finite.argmin(), "right") - 1
        starts = [found.start() for found in _ROW_START.finditer(data)]
        raise _invalid(data, starts[row], "a value is NaN or infinite")
    limits.check_columns(matrix.shape[1] - 1)
    first = 0 if (matrix.indices == 0).any() else 1
    names = [*map(str, range(first, matrix.shape[1])), "label"]
    columns = [*[None] * (len(names) - 1), labels]
    features = sparse.csr_matrix(matrix)[:, first:]
    table = replace(table, format="LIBSVM", names=names, columns=columns, sparse=features)
    return QueryTable(**vars(table), queries=_queries(data)) if b"qid:" in data else table


def _queries(data: bytes) -> np.ndarray:
    """A number for each row's qid. A row without one is its own query."""
    names = [found[1] or row for row, found in enumerate(_ROW_START.finditer(data))]
    numbers: dict[bytes | int, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def _invalid(data: bytes, offset: int, reason: str) -> ValueError:
    line = data.count(b"\n", 0, offset) + 1
    return ValueError(
        f"it cannot be read as LIBSVM at line {line}: {reason}. "
        "A line is a numeric label, then index:value pairs in rising order"
    )
