"""The target column: numbers or class names, and the rows that have none."""

import re

import numpy as np

from fastelm._tables import Column, Table
from fastelm._tables.categories import learn_categories
from fastelm._tables.dates import read_amounts, read_durations
from fastelm._tables.features import check_reading
from fastelm._tables.learning import FEW_VALUES, is_mostly_read, note_spellings
from fastelm._tables.messages import quote
from fastelm._tables.numbers import Reading

_MOST_CLASSES = 10_000
_NO_CLASSES_SHARE = 0.9  # of the rows with a value of their own, where a target is ids or amounts


def read_target(table: Table, index: int, task: str) -> tuple[np.ndarray, np.ndarray]:
    """Return column `index` as integers, floats or strings, and which rows have a value."""
    name, column = quote(table.names[index]), table.columns[index]
    kind, reading = "number", read_amounts(column, table.decimal, None, table.missing)
    if np.isnan(reading.values).all() and column.kind != "number":
        times = read_durations(column, table.missing)
        kind, reading = ("duration", times) if is_mostly_read(column, times) else (kind, reading)
    if _is_numeric(column, reading, task):
        check_reading(table, index, kind, reading, "left out for want of a label")
        present = ~np.isnan(reading.values)
        values = np.where(present, reading.values, 0.0)
        if unit := "seconds" if kind == "duration" else reading.style:
            table.notes.append(f"read {name} as numbers, in the unit {quote(unit)}")
        if (values == np.round(values)).all() and np.abs(values).max() < 2**53:
            return values.astype(np.int64), present
        if task != "classification":
            return values, present

    categories = learn_categories(column, table.missing)
    present = categories.codes >= 0
    if not present.any():
        raise ValueError(f"the target {name} is empty; choose another column with --target")
    if task == "regression":
        raise ValueError(
            f"regression needs numbers, but the target {name} has "
            f"{table.cell(index, int(reading.unread.argmax()))}; choose another with --target"
        )
    if present.sum() >= FEW_VALUES and len(categories.names) > _NO_CLASSES_SHARE * present.sum():
        raise ValueError(
            f"the target {name} has a different value in nearly every row, such as "
            f"{table.cell(index, int(present.argmax()))}, so it holds no classes; write its "
            "numbers in one form, or choose another column with --target"
        )
    if len(categories.names) > _MOST_CLASSES:
        raise ValueError(
            f"{name} has {len(categories.names):,} categories and the limit is {_MOST_CLASSES:,}; "
            "choose another column with --target"
        )
    note_spellings(table, index, categories)
    return np.array(categories.names)[categories.codes], present


def _is_numeric(column: Column, reading: Reading, task: str) -> bool:
    if not is_mostly_read(column, reading):
        return False
    if task == "regression":
        return True
    if len(np.unique(reading.values)) > FEW_VALUES and task != "classification":
        return True
    if column.cells is None and not column.reread:
        return True
    # Among a few numbers, a word that recurs is a class too, and labels like 007, 2a, 10% or
    # True keep their spelling.
    cells, codes = column.text()
    words = codes[reading.unread]
    read = (cells[code] for code in np.unique(codes[~np.isnan(reading.values)]))
    spelled = any(re.fullmatch(r"0\d+|.*([A-Za-z%]|:.*)", cell) for cell in read)
    lone_words = len(set(words)) == len(words) and not (column.declared and len(words))
    return lone_words and not spelled and not reading.style
