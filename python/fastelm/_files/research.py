"""ARFF and LIBSVM, the text formats of machine-learning research."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._files import limits
from fastelm._files.grid import Row, to_columns
from fastelm._files.source import lines_of
from fastelm._files.table import refusing_damage
from fastelm._tables.table import Table, distinct_names

_ARFF_TYPE = re.compile(r"(?i)^(\s*@attribute\s.*\s)(numeric|real|integer|date(?:\s+\S.*)?)\s*$")


def read_arff(source: str, text: str) -> Table:
    import arff

    line_number = 0

    def lines() -> Iterator[str]:
        nonlocal line_number
        for line_number, line in enumerate(lines_of(text), 1):  # noqa: B007
            # liac-arff wants a space after a keyword, has no dates and truncates "integer"
            # values, so it hands those columns over as text, like any other reader.
            if line.lstrip().startswith("@"):
                line = _ARFF_TYPE.sub(r"\1string", line.replace("\t", " "))
            yield line.strip()

    def rows(values: Iterator[list[Any]]) -> Iterator[Row]:
        try:
            for row in values:
                yield line_number, ["" if value is None else str(value) for value in row]
        except arff.ArffException as error:
            reason = type(error).__name__
            if isinstance(error, arff.BadNominalValue):
                reason = error.message.partition(", at line")[0]
            elif isinstance(error, arff.BadDataFormat | arff.BadLayout):
                reason = "it does not have one value for each @attribute"
            raise ValueError(f"line {line_number} is not valid ARFF: {reason}") from None

    with refusing_damage("ARFF"):
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
    attributes = content["attributes"]
    limits.check_columns(len(attributes))
    numbers, columns = to_columns(rows(content["data"]), max(1, len(attributes)))
    table = Table(source, "ARFF", distinct_names([name for name, _ in attributes]), columns)
    table.lines, table.decimal = numbers, "."
    table.columns = [
        replace(column, declared=isinstance(kind, list))
        for column, (_, kind) in zip(columns, attributes, strict=False)
    ]
    return table


def read_libsvm(source: str, text: str) -> Table:
    from sklearn.datasets import load_svmlight_file

    # Rows to predict may come without labels, which the format has no way to say.
    labelled = (
        re.sub(r"^(?=\s*\d+:)", "nan ", line).rstrip().encode() + b"\n" for line in lines_of(text)
    )
    data = b"".join(labelled)
    try:
        # Guessing the base would shift the features of a file that happens to lack index 0.
        matrix, labels = load_svmlight_file(io.BytesIO(data), zero_based=True)
        if not np.isfinite(matrix.data).all():
            raise ValueError("a value is NaN or infinite")
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"it cannot be read as LIBSVM{_first_bad_line(data)}: {error}. A line is a numeric "
            "label, then index:value pairs in rising order"
        ) from None
    limits.check_columns(matrix.shape[1] - 1)
    first = 0 if (matrix.indices == 0).any() else 1
    names = [*map(str, range(first, matrix.shape[1])), "label"]
    columns = [*[None] * (len(names) - 1), labels]
    return Table(source, "LIBSVM", names, columns, sparse=matrix[:, first:])


def _first_bad_line(data: bytes) -> str:
    for number, line in enumerate(io.BytesIO(data), 1):
        label, *pairs = line.partition(b"#")[0].split() or [b"0"]
        try:
            float(label)
            entries = np.array([pair.split(b":") for pair in pairs if b"qid" not in pair], float)
            if entries.size and not (
                np.isfinite(entries[:, 1]).all() and (np.diff(entries[:, 0]) > 0).all()
            ):
                raise ValueError
        except (ValueError, IndexError):
            return f" at line {number}"
    return ""
